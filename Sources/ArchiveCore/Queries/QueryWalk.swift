/// A cursor with the records of its current step. Those that are left after a change to the store are read again.
struct QueryWalk<Value> {
  /// How far a walk has come. A storage thread works on a copy, which it can throw away to start again.
  struct Place: Sendable {
    fileprivate var cursor: QueryCursor
    /// The keys that were visited just before a change to the store. That change may have moved them.
    fileprivate var possiblyMoved: [String] = []
    /// The visited keys that the cursor could meet again.
    fileprivate var skipped = Set<String>()
  }

  typealias Progress = (place: Place, step: QueryCursor.Step)

  private let query: ArchiveQuery<Value>
  private let isInTransaction: Bool
  private var place: Place
  private var current: (step: QueryCursor.Step, hasChanged: () -> Bool)?
  private var visitedCount = 0

  /// A transaction remembers all that it reads anyway, so there the walk can remember each key that it has visited.
  init(_ query: ArchiveQuery<Value>, isInTransaction: Bool = false) throws {
    self.query = query
    self.isInTransaction = isInTransaction
    place = Place(cursor: QueryCursor(try query.checked()))
  }

  var isAtEnd: Bool { place.cursor.isAtEnd }

  /// Reads what ``begin(_:hasChanged:)`` takes. It changes nothing, so it can run again.
  var nextStep: @Sendable (QueryReader) throws -> Progress {
    { [place] reader in
      var place = place
      if place.cursor.needsListing { try place.list(with: reader) }
      return (place, try place.cursor.read(with: reader))
    }
  }

  mutating func begin(_ progress: Progress, hasChanged: @escaping () -> Bool) {
    place = progress.place
    current = (progress.step, hasChanged)
    visitedCount = 0
  }

  /// Nil once the step is over.
  mutating func next() -> (key: String, value: Value)? {
    guard let (step, hasChanged) = current else { return nil }
    // The first record is visited in any case, so that a busy writer cannot hold the walk up.
    if visitedCount > 0, hasChanged() {
      if !isInTransaction { place.possiblyMoved.append(step.matches[visitedCount - 1].key) }
      place.cursor.advance(pastFirst: visitedCount, of: step)
    } else if visitedCount == step.matches.count {
      place.cursor.advance(past: step)
    } else {
      let match = step.matches[visitedCount]
      visitedCount += 1
      if isInTransaction { place.skipped.insert(match.key) }
      query.store.follower.engine.noteUse(of: match.key)
      return Decoded<Value>.value(in: match.model).map { (query.collection.ownKey(match.key), $0) }
    }
    current = nil
    return nil
  }
}

extension QueryWalk.Place {
  fileprivate mutating func list(with reader: QueryReader) throws {
    skipped.formUnion(try cursor.keysAhead(among: possiblyMoved, with: reader))
    possiblyMoved = []
    try cursor.list(with: reader, skipping: skipped)
  }
}
