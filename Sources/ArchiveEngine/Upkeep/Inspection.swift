/// A pass over a whole store that goes on past what is damaged. It sees one state where the store can lend one.
final class Inspection {
  let engine: Engine
  /// With hidden values and reserved records.
  let state: any StoreSnapshot
  /// Empty if it is damaged.
  private(set) var catalog = Catalog()
  var damaged: [ArchiveError] = []
  /// The names of what other programs keep in the store's folder.
  private(set) var skipped: [String] = []
  /// The keys that could not be read or have failed their check.
  private var rejectedKeys = Set<String>()
  private var facts: [ObjectIdentifier: Any] = [:]

  /// For looking at some values. ``run(on:_:)`` is for the whole store.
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

  /// Something that is found once for the whole pass. Its type tells it from other such things.
  func remembering<Fact>(_ find: () throws -> Fact) rethrows -> Fact {
    if let known = facts[ObjectIdentifier(Fact.self)] as? Fact { return known }
    let fact = try find()
    facts[ObjectIdentifier(Fact.self)] = fact
    return fact
  }

  func hasRejected(_ key: String) -> Bool { rejectedKeys.contains(key) }

  /// Passes on the values that can be read and pass `check`, a few megabytes at a time. `progress` counts all keys.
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

  /// The values are read as they are stored, so that damage to their reserved records cannot keep them from a rescue.
  func nextVisible(at cursor: inout Cursor) throws -> [Cursor.Item]? {
    guard let items = try cursor.next(in: state) else { return nil }
    let hidden = try engine.hidden(among: items.map(\.key), in: state)
    return items.filter { !hidden.contains($0.key) }
  }

  /// Nil for a key that has gone, and for a value that cannot be read or fails `check`, which is reported.
  func soundEntry(of item: Cursor.Item, check: (StoredEntry) throws -> Void) throws -> StoredEntry? {
    guard let value = try value(of: item) else { return nil }
    return try tolerating(item.key) { try check((item.key, value)) }.map { (item.key, value) }
  }

  /// Nil if it could not be read, which is reported.
  func value(of item: Cursor.Item) throws -> StoredValue? {
    try item.isReadable ? item.soundValue : tolerating(item.key) { try state.read(item.key) } ?? nil
  }

  /// Nil if a value is damaged, or is another program's file. Any other failure throws.
  private func tolerating<Result>(_ key: String, _ read: () throws -> Result) throws -> Result? {
    do {
      do {
        return .some(try naming(key, read))
      } catch let error as ArchiveError where error.kind == .storage {
        // A failure that passes says nothing about the value.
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
      // If the whole disk has failed, so does this.
      if isUnreadableDisk { _ = try state.hasKeys(in: KeyScan()) }
      damaged.append(error)
      return nil
    }
  }
}
