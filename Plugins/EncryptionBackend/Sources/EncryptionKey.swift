#if Encryption
  import ArchiveBackendKit

  /// A secret of 256 bits. Printing it shows only its name.
  public struct EncryptionKey: Sendable, CustomStringConvertible, CustomReflectable {
    static var pattern: Regex<(Substring, Substring, Substring)> { /ak1-([0-9a-f]{8})-([0-9a-f]{64})/.ignoresCase() }

    /// The key's name, which gives nothing away.
    public let id: String
    let secret: Data
    /// What each value carries, to say which key it needs.
    let tag: Data
    /// The start of each value that it encrypts.
    let label: Data

    /// Makes a new, random key.
    public init() throws { try self.init(bytes: Cipher.using { try $0.randomBytes(32) }) }

    /// Takes 32 random bytes as a key. A password is no such thing.
    public init(bytes: Data) throws {
      guard bytes.count == 32 else {
        throw ArchiveError(.configuration, "an encryption key has 32 bytes, not \(bytes.count)")
      }
      secret = Data(Array(bytes))
      tag = try Cipher.using { try $0.fingerprint(of: bytes) }
      id = String(hexadecimalOf: tag)
      label = EncryptionTransform.mark + tag
    }

    /// Reads a line of a key file.
    public init(line: String) throws {
      let remedy = "Copy the whole line that archivectl keygen printed, or that key.line gave."
      guard
        let (_, id, digits) = line.trimmingCharacters(in: .whitespacesAndNewlines).wholeMatch(of: Self.pattern)?.output
      else {
        throw ArchiveError(.configuration, "this is no encryption key", remedy: remedy)
      }
      try self.init(bytes: Data(digits.matches(of: /../).compactMap { UInt8($0.output, radix: 16) }))
      guard self.id == id.lowercased() else {
        throw ArchiveError(.configuration, "the key is mistyped", remedy: remedy)
      }
    }

    /// The secret itself, as a line for a key file.
    public var line: String { "ak1-\(id)-\(String(hexadecimalOf: secret))" }

    /// The name.
    public var description: String { "key \(id)" }

    /// The same, for `dump` and debuggers.
    public var customMirror: Mirror { Mirror(self, children: ["id": id]) }
  }
#endif
