#if Encryption
  import ArchiveBackendKit

  /// The transform behind `encrypted+`. It picks a key from a ``KeyRing``, and has a ``Cipher`` turn each value into an
  /// ``Envelope`` and back.
  ///
  /// In this type, `key` is the store key under which a value is saved. A `tag` is an encryption key's fingerprint, and
  /// not GCM's authentication tag.
  struct EncryptionTransform: ConfidentialTransform {
    /// The first four bytes of every encrypted value.
    static let mark = Data("\0AKe".utf8)

    let ring: KeyRing
    /// Whether unencrypted values are accepted too, as the option `migrate=true` asks.
    let migrates: Bool
    let allowsIndexes: Bool

    /// Whether decoding detects all damage. It is false with `migrate=true`, because unencrypted values are then
    /// returned without any check.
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
      // Before reporting an error, check the key file for a key that has just been added. Try every key, whatever its
      // tag, to tell a damaged tag from a missing key.
      let keys = try ring.latest()
      for candidate in keys {
        guard let value = try open(with: candidate) else { continue }
        // If a key with another tag decrypts the value, the stored tag is damaged.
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

    /// Handles stored bytes that have no label: returns them during a migration, and otherwise throws.
    private func plain(_ data: Data) throws -> Data {
      // If at least three of the four bytes of `mark` match, this is taken for a damaged envelope. A migration must not
      // return that as plaintext.
      let start = data.prefix(Self.mark.count)
      guard zip(start, Self.mark).count(where: ==) < Self.mark.count - 1 else { throw Self.tampering }
      if migrates { return data }
      throw ArchiveError(
        .unprotected, "the value is not encrypted, so anyone may have put it there",
        remedy: "To encrypt a store, copy it, or rewrite it with migrate=true.")
    }

    /// Returns the tag of the key that encrypted some stored bytes, or nil if they do not start with a label.
    private static func tag(of stored: Data) -> Data? {
      // Copy the four bytes instead of slicing. A slice of a large `Data` needs an allocation, whereas a `Data` this
      // small is stored inline.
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
