extension ArchiveCollection {
  /// Visits each value in key order, in bounded memory. It is no snapshot: `body` may change the store.
  public func forEach(_ body: (_ key: String, _ value: Value) throws -> Void) throws {
    var walk = Walk(prefix: prefix, in: archives.store)
    while try walk.hasMore || walk.refill() {
      if let (key, value) = try decode(walk.next()) { try body(key, value) }
    }
  }
}

// An extension of its own, since the linter takes the blocking and the `async` form of a call for ambiguous.
extension ArchiveCollection {
  /// Visits each value in key order, in bounded memory. It is no snapshot: `body` may change the store.
  public nonisolated(nonsending) func forEach(_ body: (_ key: String, _ value: Value) throws -> Void) async throws {
    // Without this overload, a closure that never waits would select the blocking form.
    try await forEach { key, value async throws in try body(key, value) }
  }

  /// The same, with a body that may wait.
  public nonisolated(nonsending) func forEach(
    _ body: nonisolated(nonsending) (_ key: String, _ value: Value) async throws -> Void
  ) async throws {
    var walk = Walk(prefix: prefix, in: archives.store)
    while await walk.hasMore ? true : try walk.refill() {
      if let (key, value) = try decode(walk.next()) { try await body(key, value) }
    }
  }

  private func decode(_ entry: StoredEntry?) throws -> (String, Value)? {
    try entry.map { (ownKey($0.key), try archives.decode(type, from: $0.value.data, forKey: $0.key)) }
  }
}

/// A cursor with the next few values. Those are read again after any write of this process, the body's included.
private struct Walk: Sendable {
  private let store: StoreHandle
  private var cursor: Cursor
  private var items: ArraySlice<Cursor.Item> = []
  /// How many of the items that were read last have been visited.
  private var visitedCount = 0
  private var commitCount: Int

  init(prefix: String, in store: StoreHandle) {
    self.store = store
    cursor = Cursor(KeyScan(in: prefix))
    commitCount = store.runtime.commitCount
  }

  var hasMore: Bool { !items.isEmpty && commitCount == store.runtime.commitCount }

  /// Nil for a key that has gone.
  mutating func next() throws -> StoredEntry? {
    let item = items.removeFirst()
    visitedCount += 1
    if !item.isReadable { _ = try store.screening { try item.value } }
    return item.soundValue.map { (item.key, $0) }
  }

  /// False at the end.
  mutating func refill() throws -> Bool {
    self = try refilling.run()
    return !items.isEmpty
  }

  nonisolated(nonsending) mutating func refill() async throws -> Bool {
    self = try await refilling.run()
    return !items.isEmpty
  }

  private var refilling: Call<Walk, Walk> {
    store.call(.list) { store in
      try store.admitting { engine in
        var walk = self
        try engine.withLatest { try walk.fetch(from: $0) }
        return walk
      }
    }
  }

  private mutating func fetch(from state: any StoreSnapshot) throws {
    cursor.advance(by: exchange(&visitedCount, with: 0))
    if commitCount != store.runtime.commitCount { cursor.shortenSteps() }
    commitCount = store.runtime.commitCount
    items = try cursor.hasMore(in: state) ? cursor.read(in: state)[...] : []
  }
}
