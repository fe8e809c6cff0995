#if Encryption
  import ArchiveBackendKit

  /// A 256-bit secret key for the layer `encrypted+`.
  ///
  /// Printing or dumping a key shows only its ``id``. To store a key, keep its ``line`` in a safe place.
  ///
  /// The initialisers use the system's cryptography library. With OpenSSL, each can throw a `storage` error if
  /// libcrypto fails, or `closed` if libcrypto has been shut down because the process is exiting.
  public struct EncryptionKey: Sendable, CustomStringConvertible, CustomReflectable {
    /// Matches a key's `line`, and captures its ID and its secret.
    static var pattern: Regex<(Substring, Substring, Substring)> { /ak1-([0-9a-f]{8})-([0-9a-f]{64})/.ignoresCase() }

    /// The key's identifier: eight hexadecimal digits that are derived from the secret, but reveal nothing about it.
    ///
    /// Errors and reports use it to name the key.
    public let id: String
    let secret: Data
    /// The key's fingerprint: the four bytes of `id`. Each encrypted value includes them, to say which key it needs.
    let tag: Data
    /// The first eight bytes of each value that this key encrypts: `EncryptionTransform.mark`, followed by `tag`.
    let label: Data

    /// Creates a new key from a cryptographically secure random number generator.
    ///
    /// - Throws: Only the errors of the cryptography library, which ``EncryptionKey`` lists.
    /// - Complexity: One key derivation, to compute the ID.
    public init() throws { try self.init(bytes: Cipher.using { try $0.randomBytes(32) }) }

    /// Creates a key from 32 random bytes.
    ///
    /// Do not pass a password: the bytes are not stretched, so a guessable input gives a guessable key.
    ///
    /// - Throws: A `configuration` error unless there are exactly 32 bytes.
    /// - Complexity: One key derivation, to compute the ID.
    public init(bytes: Data) throws {
      guard bytes.count == 32 else {
        throw ArchiveError(.configuration, "an encryption key has 32 bytes, not \(bytes.count)")
      }
      secret = Data(Array(bytes))
      tag = try Cipher.using { try $0.fingerprint(of: bytes) }
      id = String(hexadecimalOf: tag)
      label = EncryptionTransform.mark + tag
    }

    /// Creates a key from its text form, as ``line`` returns it and `archivectl keygen` prints it.
    ///
    /// Surrounding white space and the case of letters are ignored.
    ///
    /// - Throws: A `configuration` error if the text does not have that form, or is mistyped so that its ID does not
    ///   match its secret.
    /// - Complexity: Parses the text, and makes one key derivation to check the ID.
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

    /// The key in text form, for a key file or a secrets manager. It contains the secret, so never log it.
    ///
    /// The form is `ak1-`, the ID, `-`, and the secret as 64 hexadecimal digits.
    public var line: String { "ak1-\(id)-\(String(hexadecimalOf: secret))" }

    /// A description that has the key's ID but not its secret, such as `key ea3ca8d3`.
    public var description: String { "key \(id)" }

    /// A mirror that has only the key's ID, so that `dump` and other users of reflection do not show the secret.
    public var customMirror: Mirror { Mirror(self, children: ["id": id]) }
  }
#endif
