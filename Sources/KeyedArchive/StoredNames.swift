/// The keys and class names that ArchiveKit adds to Apple's format. They are stored, so they never change.
enum StoredNames {
  /// The prefix of the key that holds a class's version. The class's name follows, since each class in a hierarchy has
  /// its own version.
  static let versionPrefix = "AK.version."
  static let enumCase = "AK.case"
  /// The key of the value in a wrapper object, which names the type of a value whose own stored form has no type name.
  static let wrappedValue = "AK.value"
  /// The key that holds the type's name when a value passes through Foundation's archiver as a dictionary.
  static let typeName = "AK.type"

  /// The prefix of the key that records a renamed property. The former key follows, and the value is the current key.
  /// The property's value is stored under both the former and the current key.
  static let formerKeyPrefix = "AK.former."
  /// A top-level key that marks an archive in which some values are stored as a hand-written class writes them, and not
  /// as the macro would.
  static let ownForms = "AK.forms"

  /// The key that marks an object written by the macro's code, if its class also has an `init(coder:)` for older
  /// archives.
  static let writtenByMacro = "AK.macro"
  /// The key that marks a time zone, locale or calendar as `.autoupdatingCurrent`.
  static let autoupdating = "AK.autoupdating"

  /// The key that marks a locale as `.current`, which includes the user's preferences.
  static let current = "AK.current"
  /// The key of a full-precision copy of an `NSAffineTransform`. It is added if Apple's form, six `Float`s, would round
  /// the value.
  static let exact = "AK.exact"

  /// The class of a placeholder in a `ScratchArchive`.
  static let externalClass = "AK.external"

  /// Foundation's class for a C array of numbers.
  static let scalarArrayClass = "_NSKeyedCoderOldStyleArray"

  /// Whether `key` is metadata that ArchiveKit adds to a stored object, and not a property.
  static func isBookkeeping(_ key: String) -> Bool {
    key.hasPrefix(versionPrefix) || key.hasPrefix(formerKeyPrefix) || key == typeName || key == writtenByMacro
  }

  /// The stored form of a user's key. Keys that start with `$` belong to the archive format, so such a key gets a
  /// second `$`.
  static func escaped(_ key: String) -> String { key.utf8.first == UInt8(ascii: "$") ? "$" + key : key }

  static func unescaped(_ key: String) -> String {
    key.utf8.starts(with: "$$".utf8) ? String(key.unicodeScalars.dropFirst()) : key
  }
}
