#if Encryption && canImport(CryptoKit)
  import ArchiveBackendKit
  import CryptoKit

  /// Seals and opens an ``Envelope`` with Apple's CryptoKit. Other platforms have a type of this name on OpenSSL.
  struct Cipher {
    /// Runs `body` with a cipher. CryptoKit needs no state, so there is nothing to pool.
    static func using<Result>(_ body: (Cipher) throws -> Result) throws -> Result { try body(Cipher()) }

    func randomBytes(_ count: Int32) throws -> Data {
      SymmetricKey(size: SymmetricKeySize(bitCount: Int(count) * 8)).withUnsafeBytes { Data($0) }
    }

    /// A few bytes that identify a secret, and reveal nothing about it.
    func fingerprint(of secret: Data) throws -> Data {
      let derived = derive(from: secret, salt: Data(Envelope.fingerprintSalt.description.utf8))
      return derived.withUnsafeBytes { Data($0.prefix(Envelope.fingerprintSize)) }
    }

    func seal(_ value: Data, label: Data, secret: Data, key: String) throws -> Data {
      try ArchiveLimits(maxSize: .max).checkSize(value.count + Envelope.overhead)
      let salt = try randomBytes(Int32(Envelope.saltSize))
      let header = label + salt
      let box = try AES.GCM.seal(
        value, using: derive(from: secret, salt: salt), authenticating: header + Data(key.utf8))
      // This is the nonce, the ciphertext and the tag. It is nil only for a nonce of an unusual size.
      guard let combined = box.combined else { throw ArchiveError(.storage, "CryptoKit chose an unusual nonce") }
      return header + combined
    }

    /// Decrypts an envelope as if it began with `label`. Returns nil if it is not authentic.
    func open(_ sealed: Data, label: Data, secret: Data, key: String) throws -> Data? {
      guard sealed.count >= Envelope.overhead else { return nil }
      // `sealed` can be a slice, whose indices do not start at zero.
      let salt = Data(sealed.dropFirst(Envelope.saltStart).prefix(Envelope.saltSize))
      let box = try AES.GCM.SealedBox(combined: sealed.dropFirst(Envelope.nonceStart))
      let authenticated = label + salt + Data(key.utf8)
      do {
        return try AES.GCM.open(box, using: derive(from: secret, salt: salt), authenticating: authenticated)
      } catch CryptoKitError.authenticationFailure {
        return nil
      }
    }

    private func derive(from secret: Data, salt: Data) -> SymmetricKey {
      // ArchiveBackendKit has a SHA256 too.
      HKDF<CryptoKit.SHA256>.deriveKey(
        inputKeyMaterial: SymmetricKey(data: secret), salt: salt, info: Data(Envelope.purpose.description.utf8),
        outputByteCount: 32)
    }
  }
#endif
