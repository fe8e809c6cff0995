import ArchiveBackendKit

/// Finds the file names that a key can have in the store's top directory, for ``Folder``.
///
/// One key can have several Unicode spellings. Keys are in NFC, and Apple's file APIs write names decomposed (NFD), so
/// those two are the "usual" names. Any other spelling is "unusual", and can only be found by reading the directory.
/// That happens on the first look-up of a key that is not ASCII, and on each listing.
final class FileNames: Sendable {
  private let path: String
  /// Maps each key to the unusual file names in the directory that spell it. Nil until the directory has been read.
  private let unusual = Monitor<[String: [String]]?>(nil)

  init(path: String) { self.path = path }

  /// The file names that may hold the value of `key`, in the order in which a read tries them.
  func candidates(for key: String) throws -> [String] {
    if !key.isASCII, unusual.withLock({ $0 == nil }) { _ = try list() }
    let usual = Self.usualNames(of: key)
    let all = unusual.withLock { $0?[key] }.map { usual + $0 } ?? usual
    return SystemFile(name: key) == nil ? all : try all.filter { try SystemFile(name: $0, in: path) == nil }
  }

  /// Returns the UTF-8 names of the directory's files, except the store's own bookkeeping and a Mac's system files.
  /// This also refreshes `unusual`.
  ///
  /// `skipped` is called for each other item that a user would miss in a copy of the store, such as a subfolder.
  func list(skipped: (String) -> Void = { _ in }) throws -> [String] {
    let files = try Files.names(in: path) { if !Self.isReserved($0) { skipped($0) } }
    let names = try files.filter { name in
      let systemFile = try SystemFile(name: name, in: path)
      if systemFile == .placeholder { skipped(name) }
      return systemFile == nil && !Self.isReserved(name)
    }
    let others = names.filter(Self.isUnusual)
    unusual.withLock {
      $0 = Dictionary(grouping: others.sorted { $0.utf8.lexicographicallyPrecedes($1.utf8) }, by: \.self)
    }
    return names
  }

  /// The normalised key that a file name spells, or nil if the name is not a valid key.
  static func key(of name: String) -> String? { SortedKeys([name]).keys(in: KeyScan()).first }

  /// Whether a name spells its key in neither NFC nor NFD, so that only a listing can find the file.
  static func isUnusual(_ name: String) -> Bool {
    !name.isASCII && key(of: name).map(usualNames)?.contains { $0.utf8.elementsEqual(name.utf8) } == false
  }

  /// Whether a new file can have the key as its name.
  static func isUsable(_ key: String) -> Bool {
    key.utf8.count <= 255 && !key.utf8.contains(UInt8(ascii: "/")) && !isReserved(key)
  }

  private static func isReserved(_ name: String) -> Bool {
    name.utf8.first == UInt8(ascii: ".") && [".", "..", ".archivekit"].contains(name.lowercased())
  }

  private static func usualNames(of key: String) -> [String] {
    guard isUsable(key) else { return [] }
    guard !key.isASCII, case let decomposed = key.decomposedStringWithCanonicalMapping,
      !decomposed.utf8.elementsEqual(key.utf8)
    else { return [key] }
    return [key, decomposed]
  }
}

extension String {
  var isASCII: Bool { utf8.allSatisfy { $0 < 0x80 } }
}
