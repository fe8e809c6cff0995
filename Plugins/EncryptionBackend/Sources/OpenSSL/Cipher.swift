#if Encryption && !canImport(CryptoKit)
  import ArchiveBackendKit
  import CCrypto

  /// Encrypts values into an ``Envelope`` and decrypts them again, with OpenSSL's libcrypto.
  ///
  /// Apple's platforms have a type with the same name and methods that uses CryptoKit.
  ///
  /// `@unchecked Sendable` is safe because ``CipherPool`` gives each cipher to one thread at a time.
  final class Cipher: @unchecked Sendable {
    private let gcm = EVP_CIPHER_CTX_new()
    private let hkdf: OpaquePointer?
    /// The 32-byte key that `derive` produced last.
    private let subkey = UnsafeMutablePointer<UInt8>.allocate(capacity: 32)

    init() throws {
      let algorithm = EVP_CIPHER_fetch(nil, "AES-256-GCM", nil)
      let derivation = EVP_KDF_fetch(nil, "HKDF", nil)
      defer {
        EVP_CIPHER_free(algorithm)
        EVP_KDF_free(derivation)
      }
      hkdf = EVP_KDF_CTX_new(derivation)
      try Self.check(gcm == nil || hkdf == nil ? 0 : EVP_CipherInit_ex2(gcm, algorithm, nil, nil, 1, nil))
      let digest: StaticString = "SHA256"
      let info = Envelope.purpose
      let parameters = [
        Self.parameter("digest", digest.utf8Start, digest.utf8CodeUnitCount, type: OSSL_PARAM_UTF8_STRING),
        Self.parameter("info", info.utf8Start, info.utf8CodeUnitCount), OSSL_PARAM(),
      ]
      try Self.check(EVP_KDF_CTX_set_params(hkdf, parameters))
    }

    deinit {
      EVP_CIPHER_CTX_free(gcm)
      EVP_KDF_CTX_free(hkdf)
      subkey.deallocate()
    }

    /// Runs `body` with a cipher that no other thread is using.
    static func using<Result>(_ body: (Cipher) throws -> Result) throws -> Result { try CipherPool.using(body) }

    /// Erases the key that was derived last.
    func wipe() { OPENSSL_cleanse(subkey, 32) }

    func randomBytes(_ count: Int32) throws -> Data {
      var bytes = [UInt8](repeating: 0, count: Int(count))
      try Self.check(RAND_priv_bytes(&bytes, count))
      return Data(bytes)
    }

    /// Returns four bytes that identify a secret without revealing anything about it.
    func fingerprint(of secret: Data) throws -> Data {
      let salt = Envelope.fingerprintSalt
      try derive(from: secret, salt: salt.utf8Start, count: salt.utf8CodeUnitCount)
      return Data(bytes: subkey, count: Envelope.fingerprintSize)
    }

    /// Encrypts a value, and returns an envelope that starts with `label` and is valid only for the store key `key`.
    func seal(_ value: Data, label: Data, secret: Data, key: String) throws -> Data {
      let (size, envelope) = try Self.allocate(value.count + Envelope.overhead)
      let sealed = Data(bytesNoCopy: envelope, count: size, deallocator: .free)
      label.copyBytes(to: envelope, count: Envelope.saltStart)
      // The salt and the nonce are adjacent, so one call fills both.
      try Self.check(RAND_bytes(envelope + Envelope.saltStart, Int32(Envelope.textStart - Envelope.saltStart)))
      try begin(label: label, envelope, secret: secret, key: key, encrypts: true)
      try value.withUnsafeBytes { try process($0.baseAddress, count: $0.count, into: envelope + Envelope.textStart) }
      var unused: Int32 = 0
      try Self.check(EVP_CipherFinal_ex(gcm, envelope + size - Envelope.tagSize, &unused))
      try Self.check(
        EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_GET_TAG, Int32(Envelope.tagSize), envelope + size - Envelope.tagSize))
      return sealed
    }

    /// Decrypts an envelope, or returns nil if it is too short or fails authentication.
    ///
    /// `label` is authenticated in place of the stored label, so a value whose stored label is damaged still decrypts.
    func open(_ sealed: Data, label: Data, secret: Data, key: String) throws -> Data? {
      try sealed.withUnsafeBytes { bytes in
        guard bytes.count >= Envelope.overhead,
          let envelope = bytes.baseAddress?.assumingMemoryBound(to: UInt8.self)
        else { return nil }
        let (size, output) = try Self.allocate(bytes.count - Envelope.overhead)
        var isAuthentic = false
        var unused: Int32 = 0
        defer {
          // libcrypto writes the plaintext before it checks the authentication tag, so erase it if that check fails.
          if !isAuthentic { OPENSSL_cleanse(output, size) }
          if !isAuthentic || size == 0 { free(output) }
        }
        try begin(label: label, envelope, secret: secret, key: key, encrypts: false)
        try process(envelope + Envelope.textStart, count: size, into: output)
        let tag = UnsafeMutablePointer(mutating: envelope + Envelope.textStart + size)
        try Self.check(EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_AEAD_SET_TAG, Int32(Envelope.tagSize), tag))
        isAuthentic = EVP_CipherFinal_ex(gcm, output, &unused) == 1
        guard isAuthentic else {
          ERR_clear_error()
          return nil
        }
        return size == 0 ? Data() : Data(bytesNoCopy: output, count: size, deallocator: .free)
      }
    }

    /// Sets up GCM with the key and nonce for one envelope, and passes it the label, salt and store key to
    /// authenticate.
    private func begin(label: Data, _ envelope: UnsafePointer<UInt8>, secret: Data, key: String, encrypts: Bool) throws
    {
      try derive(from: secret, salt: envelope + Envelope.saltStart, count: Envelope.saltSize)
      try Self.check(EVP_CipherInit_ex2(gcm, nil, subkey, envelope + Envelope.nonceStart, encrypts ? 1 : 0, nil))
      try label.withUnsafeBytes { try process($0.baseAddress, count: $0.count, into: nil) }
      try process(envelope + Envelope.saltStart, count: Envelope.saltSize, into: nil)
      var key = key
      try key.withUTF8 { try process($0.baseAddress, count: $0.count, into: nil) }
    }

    /// Encrypts or decrypts some bytes. If `output` is nil, they are only authenticated.
    private func process(_ input: UnsafeRawPointer?, count: Int, into output: UnsafeMutablePointer<UInt8>?) throws {
      var written: Int32 = 0
      if count > 0 {
        try Self.check(
          EVP_CipherUpdate(gcm, output, &written, input?.assumingMemoryBound(to: UInt8.self), Int32(count)))
      }
    }

    /// Derives a key from a secret and a salt with HKDF, and leaves it in `subkey`.
    private func derive(from secret: Data, salt: UnsafePointer<UInt8>, count: Int) throws {
      try secret.withUnsafeBytes { secret in
        let parameters = [
          Self.parameter("key", secret.baseAddress, secret.count), Self.parameter("salt", salt, count), OSSL_PARAM(),
        ]
        try Self.check(EVP_KDF_derive(hkdf, subkey, 32, parameters))
      }
    }

    private static func parameter(
      _ name: StaticString, _ bytes: UnsafeRawPointer?, _ count: Int, type: Int32 = OSSL_PARAM_OCTET_STRING
    ) -> OSSL_PARAM {
      OSSL_PARAM(
        key: UnsafeRawPointer(name.utf8Start).assumingMemoryBound(to: CChar.self), data_type: UInt32(type),
        data: UnsafeMutableRawPointer(mutating: bytes), data_size: count, return_size: -1)
    }

    private static func allocate(_ size: Int) throws -> (Int, UnsafeMutablePointer<UInt8>) {
      try ArchiveLimits(maxSize: .max).checkSize(size)
      guard let memory = malloc(max(size, 1)) else {
        throw ArchiveError(.storage, "there is no memory for \(size) bytes")
      }
      return (size, memory.assumingMemoryBound(to: UInt8.self))
    }

    /// Throws libcrypto's error if a call returned zero or less, which is how libcrypto reports failure.
    private static func check(_ status: Int32) throws {
      guard status <= 0 else { return }
      let reason = ERR_reason_error_string(ERR_get_error()).map { String(cString: $0) }
      ERR_clear_error()
      throw ArchiveError(.storage, "libcrypto failed: \(reason ?? "it gave no reason")")
    }
  }
#endif
