extension ArchiveCollection {
  /// Calls `body` with each key and value of the collection, in key order.
  ///
  /// Values are read a few at a time, so memory use stays bounded. The walk is not a snapshot: `body` may change the
  /// store, and later values reflect its changes.
  ///
  /// - Throws: Whatever `body` throws, and the common and decoding errors listed under ``Archives``.
  /// - Complexity: Reads and decodes every value of the collection.
  public func forEach(_ body: (_ key: String, _ value: Value) throws -> Void) throws {
    var walk = Walk(prefix: prefix, in: archives.store)
    while try walk.hasMore || walk.refill() {
      if let (key, value) = try decode(walk.next()) { try body(key, value) }
    }
  }
}

// This is a separate extension because the linter reports the blocking and `async` forms of a call as ambiguous
// overloads when they are declared together.
extension ArchiveCollection {
  /// Asynchronously calls `body` with each key and value of the collection, in key order.
  ///
  /// Values are read a few at a time, so memory use stays bounded. The walk is not a snapshot: `body` may change the
  /// store, and later values reflect its changes.
  ///
  /// - Throws: Whatever `body` throws, and the common and decoding errors listed under ``Archives``. Cancelling the
  ///   task can throw `CancellationError`.
  /// - Complexity: Reads and decodes every value of the collection.
  public nonisolated(nonsending) func forEach(_ body: (_ key: String, _ value: Value) throws -> Void) async throws {
    // Without this overload, a closure that never suspends would select the blocking form.
    try await forEach { key, value async throws in try body(key, value) }
  }

  /// Calls an `async` closure with each key and value of the collection in key order, awaiting each call.
  ///
  /// Values are read a few at a time, so memory use stays bounded. The walk is not a snapshot: `body` may change the
  /// store, and later values reflect its changes.
  ///
  /// - Throws: Whatever `body` throws, and the common and decoding errors listed under ``Archives``. Cancelling the
  ///   task can throw `CancellationError`.
  /// - Complexity: Reads and decodes every value of the collection.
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

/// The state of a collection's `forEach`: a cursor, and the next few values read ahead.
///
/// After any commit by this process, including one from the closure, the values read ahead are discarded and read
/// again.
private struct Walk: Sendable {
  private let store: StoreHandle
  private var cursor: Cursor
  private var items: ArraySlice<Cursor.Item> = []
  /// How many of the items from the last read have been visited. The cursor advances past them at the next read.
  private var visitedCount = 0
  /// The process's commit count at the last read.
  private var commitCount: Int

  init(prefix: String, in store: StoreHandle) {
    self.store = store
    cursor = Cursor(KeyScan(in: prefix))
    commitCount = store.runtime.commitCount
  }

  /// Whether items are left that no commit can have made stale.
  var hasMore: Bool { !items.isEmpty && commitCount == store.runtime.commitCount }

  /// Takes the next item. Returns nil if its key was removed after being listed, and throws if it could not be read.
  mutating func next() throws -> StoredEntry? {
    let item = items.removeFirst()
    visitedCount += 1
    if !item.isReadable { _ = try store.screening { try item.value } }
    return item.soundValue.map { (item.key, $0) }
  }

  /// Reads the next few values. Returns false at the end of the collection.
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
