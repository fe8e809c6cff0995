#if Encryption
  /// The stored form of an encrypted value, which is the same with OpenSSL and with CryptoKit.
  ///
  ///     label (8) | salt (16) | nonce (12) | ciphertext | authentication tag (16)
  ///
  /// The *label* is the mark `\0AKe`, followed by the fingerprint of the ``EncryptionKey`` that was used.
  ///
  /// The cipher is AES-256-GCM. Its key is derived from the secret and the value's random salt with HKDF-SHA-256, so
  /// each value has its own key, and nonces never run out. The label, the salt and the store key (the key under which
  /// the value is saved) are authenticated, in that order, so that a value cannot be moved to another store key.
  enum Envelope {
    static var saltStart: Int { 8 }
    static var nonceStart: Int { 24 }
    static var textStart: Int { 36 }
    static var tagSize: Int { 16 }
    static var saltSize: Int { nonceStart - saltStart }
    /// How much longer an envelope is than its value.
    static var overhead: Int { textStart + tagSize }

    /// The `info` input of HKDF, which ties derived keys to this use of the secret.
    static var purpose: StaticString { "ArchiveKit value" }
    /// The salt from which a key's fingerprint is derived. It is 17 bytes long and a value's salt is 16, so the public
    /// fingerprint is never part of a value's derived key.
    static var fingerprintSalt: StaticString { "ArchiveKit key id" }
    static var fingerprintSize: Int { 4 }
  }
#endif
