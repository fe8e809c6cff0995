import ArchiveBackendKit

/// What can still be read of a damaged file, without LMDB.
///
/// `@unchecked Sendable` is safe because the pin is only ever touched under its database's lock.
final class Salvage: StoreSnapshot, @unchecked Sendable {
  static var remedy: String { "Copy the store to save what can be saved, or restore a backup." }

  let damage: [ArchiveError]
  private let file: OpenFile
  private let limits: ArchiveLimits
  private let places: [String: Range<Int>]
  private let listing: SortedKeys
  private let hold: Hold?

  /// Keeps the pages from being used again.
  private final class Hold {
    let (database, pin): (Database, Database.Pin)

    init(_ database: Database, _ pin: Database.Pin) {
      self.database = database
      self.pin = pin
    }

    deinit { database.unpin(pin) }
  }

  /// Nil if the file is sound, or is for LMDB itself to refuse.
  init?(of database: Database, in directory: String, access: Access, limits: ArchiveLimits) throws {
    let path = directory + "/data.mdb"
    guard let file = try OpenFile.reading(path) else { return nil }
    // The lock keeps commits out, which write a header in place.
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

  /// A key that is not found may have been lost. A reserved record that is lost must not take its value along.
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
