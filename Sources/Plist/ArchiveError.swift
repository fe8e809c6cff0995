import Foundation

/// The error that ArchiveKit throws.
///
/// Test ``kind`` to handle a failure, and show ``description`` to a person. The text can name a store key or a
/// property, but quotes no stored values and no passwords.
public struct ArchiveError: Error, Sendable {
  /// A category of failure. Later releases may add kinds, so a `switch` needs a `default`.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// A short name for the kind, such as "corrupt data".
    public let description: String

    /// The bytes are damaged, or are not a property list.
    public static let corrupt = Kind(description: "corrupt data")
    /// The archive names a class that the caller did not allow.
    public static let disallowedClass = Kind(description: "disallowed class")
    /// A stored value is of another type than the one asked for, or does not fit it.
    public static let typeMismatch = Kind(description: "type mismatch")
    /// A value that has no default is absent.
    public static let missingValue = Kind(description: "missing value")
    /// The data was written by a later version of the model or of ArchiveKit.
    public static let tooNew = Kind(description: "too new")
    /// The data is larger or deeper than the ``ArchiveLimits`` allow.
    public static let limit = Kind(description: "limit exceeded")
    /// A type, value or operation cannot be handled.
    public static let unsupported = Kind(description: "unsupported")
    /// Objects refer to each other in a way that cannot be rebuilt.
    public static let cycle = Kind(description: "reference cycle")
    /// The model's own code failed; see ``ArchiveError/underlyingError``.
    public static let model = Kind(description: "model failure")
    /// A store key is empty, too long or holds a control character.
    public static let invalidKey = Kind(description: "invalid key")
    /// A setting is wrong: a store's URL, options or configuration file, or the names that models have in archives.
    public static let configuration = Kind(description: "bad configuration")
    /// A write's condition did not hold. Nothing was written.
    public static let conflict = Kind(description: "conflict")
    /// The store was opened read-only.
    public static let readOnly = Kind(description: "read-only store")
    /// The store was closed.
    public static let closed = Kind(description: "closed store")
    /// The app has suspended the store. Nothing was written, except for the earlier commits of a call that makes many,
    /// such as `updateAll`.
    public static let suspended = Kind(description: "suspended store")
    /// The store has moved to another one, or is still being filled by a move or an import. Nothing was written.
    public static let moved = Kind(description: "moved or unfinished store")
    /// The disk or server failed. Nothing was written.
    public static let storage = Kind(description: "storage failure")
    /// A value was encrypted with a key that the store was not given.
    public static let unknownKey = Kind(description: "unknown encryption key")
    /// A value lacks the encryption or checksum that its store's layer requires.
    public static let unprotected = Kind(description: "unprotected value")
    /// A write either took effect completely or not at all, and it is not known which. Read before repeating it.
    public static let outcomeUnknown = Kind(description: "outcome unknown")
  }

  /// The category of the failure.
  public var kind: Kind
  /// A description of the cause, with the position in the input where there is one.
  public var message: String
  /// Advice on how to fix the problem, if there is any.
  public var remedy: String?
  /// The store key that the failure concerns, if any.
  public var key: String?
  /// The path to the property that the failure concerns, such as `contacts[3].address`. It is empty for the root.
  public var path = ""
  /// The `errno`, LMDB code, zlib code or SQLSTATE behind the failure.
  public var nativeCode: String?
  /// The error that the model's own code threw.
  public var underlyingError: (any Error)?

  /// Creates an error, for use in a backend or a migration.
  ///
  /// - Parameters:
  ///   - kind: The category of the failure.
  ///   - message: The cause. Leave stored values and passwords out of it, since it may be logged.
  ///   - remedy: Advice on how to fix the problem.
  ///   - key: The store key that the failure concerns.
  ///   - nativeCode: The error code of the underlying system or library.
  public init(_ kind: Kind, _ message: String, remedy: String? = nil, key: String? = nil, nativeCode: String? = nil) {
    self.kind = kind
    self.message = message
    self.remedy = remedy
    self.key = key
    self.nativeCode = nativeCode
  }
}

extension ArchiveError: CustomStringConvertible, LocalizedError {
  /// Everything known about the failure, on one line and without control characters.
  public var description: String {
    var text = kind.description
    if let key {
      text += key.utf8.first == 1 ? " for the reserved record \"\(key.dropFirst())\"" : " for key \"\(key)\""
    }
    if !path.isEmpty { text += " at \(path)" }
    text += ": \(message)"
    if let nativeCode { text += " (code \(nativeCode))" }
    if let remedy { text += ". \(remedy)" }
    return text.escapingControlCharacters
  }

  /// The text of ``description``, which `localizedDescription` then returns too.
  public var errorDescription: String? { description }
}

extension String {
  /// The text with each character that could control a terminal escaped as `\u{…}`.
  package var escapingControlCharacters: String {
    guard unicodeScalars.contains(where: \.steersTerminal) else { return self }
    return unicodeScalars.map { $0.steersTerminal ? "\\u{\(String($0.value, radix: 16))}" : String($0) }.joined()
  }

  /// Whether both strings have the same UTF-8 bytes. `==` also accepts other Unicode normalisations of the same text,
  /// which a plist treats as different.
  package func hasSameBytes(as other: String) -> Bool {
    if let own = ShortText(self), let others = ShortText(other) {
      return own.low == others.low && own.high == others.high && own.count == others.count
    }
    return utf8.count == other.utf8.count && self == other && utf8.elementsEqual(other.utf8)
  }

  package func precedesInBytes(_ other: String) -> Bool {
    ByteView.lending(self) { own in ByteView.lending(other) { own.buffer.lexicographicallyPrecedes($0.buffer) } }
  }
}

extension Unicode.Scalar {
  /// Whether printing this scalar could control a terminal: the C0 and C1 controls, the line and paragraph separators,
  /// and the bidirectional controls that reorder text.
  package var steersTerminal: Bool {
    switch value {
    case 0..<0x20, 0x7F...0x9F, 0x2028...0x202E, 0x2066...0x2069: true
    default: false
    }
  }
}
