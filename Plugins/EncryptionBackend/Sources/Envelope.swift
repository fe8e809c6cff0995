#if Encryption
  /// The stored form of an encrypted value, which is the same with OpenSSL and with CryptoKit.
  ///
  ///     label (8) | salt (16) | nonce (12) | ciphertext | authentication tag (16)
  ///
  /// The cipher is AES-256-GCM. Its key is derived from the secret and the value's random salt with HKDF-SHA-256, so each
  /// value has its own key, and nonces never run out. The label, the salt and the store key are authenticated, in that
  /// order, so that a value cannot be moved to another store key.
  enum Envelope {
    static var saltStart: Int { 8 }
    static var nonceStart: Int { 24 }
    static var textStart: Int { 36 }
    static var tagSize: Int { 16 }
    static var saltSize: Int { nonceStart - saltStart }
    /// How much longer an envelope is than its value.
    static var overhead: Int { textStart + tagSize }

    /// HKDF's `info`.
    static var purpose: StaticString { "ArchiveKit value" }
    /// The salt from which a key's fingerprint is derived. No value's salt has this length, so none can repeat it.
    static var fingerprintSalt: StaticString { "ArchiveKit key id" }
    static var fingerprintSize: Int { 4 }
  }
#endif
