#if Encryption
  import ArchiveBackendKit

  /// A stored value is a mark, its key's tag, a salt, and AES-GCM's nonce, ciphertext and tag, as CryptoKit joins them.
  struct EncryptionTransform: ConfidentialTransform {
    static let mark = Data("\0AKe".utf8)

    let ring: KeyRing
    let migrates: Bool
    let allowsIndexes: Bool

    var detectsDamage: Bool { !migrates }

    func encode(_ data: Data, forKey key: String) throws -> Data { try seal(data, forKey: key, with: ring.latest()[0]) }

    func encode(_ data: Data, forKey key: String, keyID: String) throws -> Data {
      guard let chosen = ring.known.first(where: { $0.id == keyID }) else {
        throw ArchiveError(.unknownKey, "key \(keyID) left the key file during this write", remedy: "Try again.")
      }
      return try seal(data, forKey: key, with: chosen)
    }

    func decode(_ data: Data, forKey key: String) throws -> Data {
      guard let tag = Self.tag(of: data) else { return try plain(data) }
      func open(with candidate: EncryptionKey) throws -> Data? {
        try Cipher.using { try $0.open(data, label: candidate.label, secret: candidate.secret, key: key) }
      }
      for candidate in try ring.recent() where candidate.tag == tag {
        if let value = try open(with: candidate) { return value }
      }
      let keys = try ring.latest()
      for candidate in keys {
        guard let value = try open(with: candidate) else { continue }
        // Otherwise only the tag is damaged.
        if candidate.tag == tag { return value } else { throw Self.tampering }
      }
      guard !keys.contains(where: { $0.tag == tag }) else { throw Self.tampering }
      throw ArchiveError(
        .unknownKey,
        "the value needs key \(String(hexadecimalOf: tag)), and those at hand are "
          + keys.map(\.id).joined(separator: ", "),
        remedy: "Add that key, or check that these are the store's keys.")
    }

    func keyIDs() throws -> [String] { try ring.latest().map(\.id) }

    func keyID(of stored: Data) -> String? { Self.tag(of: stored).map(String.init(hexadecimalOf:)) }

    private func seal(_ data: Data, forKey key: String, with chosen: EncryptionKey) throws -> Data {
      try Cipher.using { try $0.seal(data, label: chosen.label, secret: chosen.secret, key: key) }
    }

    private func plain(_ data: Data) throws -> Data {
      // A migration must not take a damaged envelope for plaintext.
      let start = data.prefix(Self.mark.count)
      guard zip(start, Self.mark).count(where: ==) < Self.mark.count - 1 else { throw Self.tampering }
      if migrates { return data }
      throw ArchiveError(
        .unprotected, "the value is not encrypted, so anyone may have put it there",
        remedy: "To encrypt a store, copy it, or rewrite it with migrate=true.")
    }

    private static func tag(of stored: Data) -> Data? {
      // Slices of a large `Data` are allocated, and these small values are not.
      stored.withUnsafeBytes { bytes in
        guard bytes.count >= 8, bytes.starts(with: "\0AKe".utf8) else { return nil }
        return Data(UnsafeRawBufferPointer(rebasing: bytes[4..<8]))
      }
    }

    private static var tampering: ArchiveError {
      ArchiveError(
        .corrupt, "the value is damaged, forged, or that of another key", remedy: "Restore it from a backup.")
    }
  }
#endif
