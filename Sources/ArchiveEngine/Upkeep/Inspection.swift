/// A walk over a whole store that collects damage instead of stopping at it, for `verify`, `copy` and statistics.
///
/// It reads one snapshot if the store has snapshots.
final class Inspection {
  let engine: Engine
  /// The state being inspected, including expired values and reserved records.
  let state: any StoreSnapshot
  /// The store's catalog, or an empty one if that is damaged.
  private(set) var catalog = Catalog()
  var damaged: [ArchiveError] = []
  /// The names of other programs' files that the inspection has found in the store's folder.
  private(set) var skipped: [String] = []
  /// The keys that could not be read or have failed their check.
  private var rejectedKeys = Set<String>()
  private var facts: [ObjectIdentifier: Any] = [:]

  /// Creates an inspection for examining individual values. Use `run(on:_:)` for a whole store.
  init(_ state: any StoreSnapshot, engine: Engine) {
    self.state = state
    self.engine = engine
  }

  static func run(on engine: Engine, _ body: (Inspection) throws -> Void) throws -> (
    damaged: [ArchiveError], skipped: [String]
  ) {
    let unlistedDamage = try engine.storage.store.unlistedDamage()
    let unlistedItems = try engine.layers.folder?.unlistedItems() ?? []
    return try engine.storage.withBestState { state in
      let inspection = Inspection(state, engine: engine)
      do {
        inspection.catalog = try engine.catalog(in: state)
      } catch let error as ArchiveError where error.isAboutValue {
        inspection.damaged.append(error)
      }
      try body(inspection)
      return (inspection.damaged + unlistedDamage, (inspection.skipped + unlistedItems).sorted())
    }
  }

  /// Calls `find` once for the whole inspection, and caches its result. The result's type is the cache key.
  func remembering<Fact>(_ find: () throws -> Fact) rethrows -> Fact {
    if let known = facts[ObjectIdentifier(Fact.self)] as? Fact { return known }
    let fact = try find()
    facts[ObjectIdentifier(Fact.self)] = fact
    return fact
  }

  func hasRejected(_ key: String) -> Bool { rejectedKeys.contains(key) }

  /// Calls `body` with the values that can be read and pass `check`, a few megabytes at a time. `progress` counts the
  /// rejected values too.
  func forEachGroup(
    check: (StoredEntry) throws -> Void = { _ in }, progress: (Int) -> Void, _ body: ([StoredEntry]) throws -> Void
  ) throws {
    var cursor = Cursor(KeyScan())
    var doneCount = 0
    while let items = try nextVisible(at: &cursor) {
      try body(items.compactMap { try soundEntry(of: $0, check: check) })
      for _ in items {
        doneCount += 1
        progress(doneCount)
      }
    }
  }

  /// Reads the next few unexpired values. It reads them directly, and not through `Engine.visible`, so that damaged
  /// reserved records cannot prevent the rescue of values.
  func nextVisible(at cursor: inout Cursor) throws -> [Cursor.Item]? {
    guard let items = try cursor.next(in: state) else { return nil }
    let hidden = try engine.hidden(among: items.map(\.key), in: state)
    return items.filter { !hidden.contains($0.key) }
  }

  /// Returns the item's value if it can be read and passes `check`. Otherwise this adds the failure to `damaged` or
  /// `skipped` and returns nil, or throws it if the fault is not the value's. An absent key also gives nil.
  func soundEntry(of item: Cursor.Item, check: (StoredEntry) throws -> Void) throws -> StoredEntry? {
    guard let value = try value(of: item) else { return nil }
    return try tolerating(item.key) { try check((item.key, value)) }.map { (item.key, value) }
  }

  /// Returns the item's value, and reads it again if the first read failed. If it is still unreadable, this adds it to
  /// `damaged` or `skipped` and returns nil, or throws if the fault is not the value's.
  func value(of item: Cursor.Item) throws -> StoredValue? {
    try item.isReadable ? item.soundValue : tolerating(item.key) { try state.read(item.key) } ?? nil
  }

  /// Runs `read`. If that fails because the value is damaged or is another program's file, this adds it to `damaged` or
  /// `skipped` and returns nil. Any other failure is thrown.
  private func tolerating<Result>(_ key: String, _ read: () throws -> Result) throws -> Result? {
    do {
      do {
        return .some(try naming(key, read))
      } catch let error as ArchiveError where error.kind == .storage {
        // Try once more, since a temporary failure says nothing about the value.
        return .some(try naming(key, read))
      }
    } catch let error as ArchiveError
      where ![.closed, .suspended, .conflict, .configuration, .moved].contains(error.kind)
    {
      rejectedKeys.insert(key)
      let isUnreadableDisk = error.isErrno(EIO)
      if !isUnreadableDisk, !ReservedKey.contains(key), try engine.ownership(ofKey: key) == .other {
        skipped.append(key)
        return nil
      }
      guard error.kind != .storage || isUnreadableDisk else { throw error }
      // Tell a bad file from a failed disk, on which this listing throws too.
      if isUnreadableDisk { _ = try state.hasKeys(in: KeyScan()) }
      damaged.append(error)
      return nil
    }
  }
}
