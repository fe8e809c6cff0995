import ArchiveBackendKit

/// A read-only snapshot of the entries that an ``Inspection`` could still find in a damaged file. It bypasses LMDB.
///
/// `@unchecked Sendable` is safe because the pin is only ever touched under its database's lock.
final class Salvage: StoreSnapshot, @unchecked Sendable {
  static var remedy: String { "Copy the store to save what can be saved, or restore a backup." }

  let damage: [ArchiveError]
  private let file: OpenFile
  private let limits: ArchiveLimits
  /// The range of the file that holds each key's value.
  private let places: [String: Range<Int>]
  private let listing: SortedKeys
  private let hold: Hold?

  /// Keeps a read transaction open for as long as it lives, so that writers do not reuse the salvaged pages.
  private final class Hold {
    let (database, pin): (Database, Database.Pin)

    init(_ database: Database, _ pin: Database.Pin) {
      self.database = database
      self.pin = pin
    }

    deinit { database.unpin(pin) }
  }

  /// Inspects the whole data file. Returns nil if it is sound or missing, and also if it has no sound header or is
  /// another program's database, which opening it reports.
  init?(of database: Database, in directory: String, access: Access, limits: ArchiveLimits) throws {
    let path = directory + "/data.mdb"
    guard let file = try OpenFile.reading(path) else { return nil }
    // The shared lock blocks commits, which overwrite a header in place.
    func headers() throws -> [Header] { try file.whileLocked(shared: true) { try Header.all(in: file) } }
    guard case let first = try headers(), let latest = first.first, !latest.isForeign else { return nil }
    var problems =
      first.count == 2 && first[0].commit - first[1].commit <= 1
      ? [] : ["a header is damaged, so the last commit may be lost"]
    var hold: Hold?
    do {
      if problems.isEmpty { hold = try database.pin(access, readsPages: false).map { Hold(database, $0) } }
    } catch let error as ArchiveError where error.kind == .corrupt {
      problems.append("it is truncated or cannot be opened")
    }
    let header = try headers().first ?? latest
    var inspection = try Inspection(path, header: header)
    try inspection.run { _, _ in }
    problems += inspection.problems
    guard !problems.isEmpty else { return nil }
    var places: [String: Range<Int>] = [:]
    inspection = try Inspection(path, header: header)
    try inspection.run { stored, value in
      let start =
        stored.count > StoredKeys.longestVerbatim ? try file.read(min(value.count, 4096), at: value.lowerBound) : Data()
      let key = stored.withUnsafeBytes { stored in start.withUnsafeBytes { StoredKeys.entry(stored, $0)?.key } }
      if let key, places[key] == nil { places[key] = value.dropFirst(StoredKeys.header(for: key)?.count ?? 0) }
    }
    var seen: Set<String> = []
    damage = problems.filter { seen.insert($0).inserted }.map {
      ArchiveError(.corrupt, "\(path): \($0)", remedy: Self.remedy)
    }
    self.limits = limits
    self.places = places
    listing = SortedKeys(places.keys)
    self.hold = hold
    self.file = try OpenFile(existing: path)
  }

  /// Reads a salvaged value. A user's key that is not found throws `corrupt`, since it may have been lost.
  ///
  /// A reserved record that is not found reads as absent, so that its loss does not make the value it describes
  /// unreadable.
  func read(_ key: String) throws -> StoredValue? {
    guard let place = places[key] else {
      if ReservedKey.contains(key) { return nil }
      throw ArchiveError(.corrupt, "the key is not in what is left of the store", remedy: Self.remedy, key: key)
    }
    guard place.count <= limits.forKey(key).maxSize else { throw limits.sizeError(forKey: key) }
    return StoredValue(try file.read(place.count, at: place.lowerBound))
  }

  func keys(in scan: KeyScan) -> [String] { listing.keys(in: scan) }
}
