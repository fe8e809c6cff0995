#if Encryption && canImport(CryptoKit)
  import ArchiveBackendKit
  import CryptoKit

  /// Encrypts values into an ``Envelope`` and decrypts them again, with Apple's CryptoKit.
  ///
  /// Other platforms have a type with the same name and methods that uses OpenSSL.
  struct Cipher {
    /// Runs `body` with a cipher. CryptoKit needs no state, so there is nothing to pool.
    static func using<Result>(_ body: (Cipher) throws -> Result) throws -> Result { try body(Cipher()) }

    func randomBytes(_ count: Int32) throws -> Data {
      SymmetricKey(size: SymmetricKeySize(bitCount: Int(count) * 8)).withUnsafeBytes { Data($0) }
    }

    /// Returns four bytes that identify a secret without revealing anything about it.
    func fingerprint(of secret: Data) throws -> Data {
      let derived = derive(from: secret, salt: Data(Envelope.fingerprintSalt.description.utf8))
      return derived.withUnsafeBytes { Data($0.prefix(Envelope.fingerprintSize)) }
    }

    /// Encrypts a value, and returns an envelope that starts with `label` and is valid only for the store key `key`.
    func seal(_ value: Data, label: Data, secret: Data, key: String) throws -> Data {
      try ArchiveLimits(maxSize: .max).checkSize(value.count + Envelope.overhead)
      let salt = try randomBytes(Int32(Envelope.saltSize))
      let header = label + salt
      let box = try AES.GCM.seal(
        value, using: derive(from: secret, salt: salt), authenticating: header + Data(key.utf8))
      // `combined` is the nonce, the ciphertext and the tag. It is nil only if the nonce is not 12 bytes long.
      guard let combined = box.combined else { throw ArchiveError(.storage, "CryptoKit chose an unusual nonce") }
      return header + combined
    }

    /// Decrypts an envelope, or returns nil if it is too short or fails authentication.
    ///
    /// `label` is authenticated in place of the stored label, so a value whose stored label is damaged still decrypts.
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
      // The module name is needed because ArchiveBackendKit also exports a `SHA256`.
      HKDF<CryptoKit.SHA256>.deriveKey(
        inputKeyMaterial: SymmetricKey(data: secret), salt: salt, info: Data(Envelope.purpose.description.utf8),
        outputByteCount: 32)
    }
  }
#endif
