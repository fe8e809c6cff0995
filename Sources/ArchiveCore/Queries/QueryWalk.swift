/// The state of a query's `forEach`: a cursor, and the matches that the current step has loaded.
///
/// If the store changes during a step, the matches not yet visited are discarded and read again.
struct QueryWalk<Value> {
  /// The position of a walk. A storage thread advances a copy, which it can discard if the read has to be retried.
  struct Place: Sendable {
    fileprivate var cursor: QueryCursor
    /// The keys that were visited just before a change to the store, which may have moved them ahead in the index.
    fileprivate var possiblyMoved: [String] = []
    /// The visited keys that the cursor could reach again, and must skip.
    fileprivate var skipped = Set<String>()
  }

  typealias Progress = (place: Place, step: QueryCursor.Step)

  private let query: ArchiveQuery<Value>
  private let isInTransaction: Bool
  private var place: Place
  private var current: (step: QueryCursor.Step, hasChanged: () -> Bool)?
  private var visitedCount = 0

  /// In a transaction the walk remembers every visited key, to visit each exactly once. That costs little, since a
  /// transaction remembers all its reads anyway.
  init(_ query: ArchiveQuery<Value>, isInTransaction: Bool = false) throws {
    self.query = query
    self.isInTransaction = isInTransaction
    place = Place(cursor: QueryCursor(try query.checked()))
  }

  var isAtEnd: Bool { place.cursor.isAtEnd }

  /// A closure that reads the next step, for ``begin(_:hasChanged:)``. It changes nothing, so it can be retried.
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

  /// Returns the step's next match, or nil if the step is finished or a change to the store has cut it short.
  mutating func next() -> (key: String, value: Value)? {
    guard let (step, hasChanged) = current else { return nil }
    // Always visit a step's first match, so that a busy writer cannot stop the walk from advancing.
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
