/// The keys and class names that ArchiveKit adds to Apple's format. They are stored, so they never change.
enum StoredNames {
  /// Followed by the name of the class level whose version it holds.
  static let versionPrefix = "AK.version."
  static let enumCase = "AK.case"
  /// Holds a value whose stored form does not name its type.
  static let wrappedValue = "AK.value"
  /// Names the type of a value that passed through Foundation's archiver as a dictionary.
  static let typeName = "AK.type"

  /// Followed by a property's former key, under which its value stands too. It holds the current key.
  static let formerKeyPrefix = "AK.former."
  /// A top-level key. It marks an archive in which some values stand as a hand-written class has them, not as the macro would.
  static let ownForms = "AK.forms"

  /// Marks what the macro wrote for a class that also has an `init(coder:)` for its earlier archives.
  static let writtenByMacro = "AK.macro"
  /// Marks a time zone or locale that follows the system's.
  static let autoupdating = "AK.autoupdating"

  /// Marks a locale that was the current one, with the user's preferences.
  static let current = "AK.current"
  /// Holds a value that Apple's own keys can only round.
  static let exact = "AK.exact"

  /// The class of a placeholder in a scratch archive.
  static let externalClass = "AK.external"

  /// Foundation's class for a C array of numbers.
  static let scalarArrayClass = "_NSKeyedCoderOldStyleArray"

  static func isBookkeeping(_ key: String) -> Bool {
    key.hasPrefix(versionPrefix) || key.hasPrefix(formerKeyPrefix) || key == typeName || key == writtenByMacro
  }

  /// Keys that start with `$` belong to the archive format, so a user's gets a second one.
  static func escaped(_ key: String) -> String { key.utf8.first == UInt8(ascii: "$") ? "$" + key : key }

  static func unescaped(_ key: String) -> String {
    key.utf8.starts(with: "$$".utf8) ? String(key.unicodeScalars.dropFirst()) : key
  }
}
