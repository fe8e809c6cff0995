extension ArchiveCollection {
  /// Visits each value in key order, in bounded memory. It is no snapshot: `body` may change the store.
  public func forEach(_ body: (_ key: String, _ value: Value) throws -> Void) throws {
    var walk = Walk(prefix: prefix)
    while try walk.hasMore || walk.refill(from: archives.store) {
      if let (key, value) = try decode(walk.next()) { try body(key, value) }
    }
  }
}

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
    var walk = Walk(prefix: prefix)
    while await walk.hasMore ? true : try walk.refill(from: archives.store) {
      if let (key, value) = try decode(walk.next()) { try await body(key, value) }
    }
  }

  private func decode(_ entry: StoredEntry?) throws -> (String, Value)? {
    try entry.map { (ownKey($0.key), try archives.decode(type, from: $0.value.data, forKey: $0.key)) }
  }
}

/// A page of keys with the next few values. Those are read again after any write of this process, the body's included.
private struct Walk: Sendable {
  private let prefix: String
  private var keys: ArraySlice<String> = []
  private var values: ArraySlice<StoredValue?> = []
  private var lastListed: String?
  private var isListed = false
  private var prefetch = Prefetch()
  private var writeCount = Observers.writeCount

  init(prefix: String) { self.prefix = prefix }

  var hasMore: Bool { !values.isEmpty && writeCount == Observers.writeCount }

  /// Nil for a key that has gone.
  mutating func next() -> StoredEntry? {
    let key = keys.removeFirst()
    return values.removeFirst().map { (key, $0) }
  }

  /// False at the end.
  mutating func refill(from store: GuardedStore) throws -> Bool {
    self = try refilling(from: store).run()
    return !keys.isEmpty
  }

  nonisolated(nonsending) mutating func refill(from store: GuardedStore) async throws -> Bool {
    self = try await refilling(from: store).run()
    return !keys.isEmpty
  }

  private func refilling(from store: GuardedStore) -> Call<Walk, Walk> {
    store.call(.list) { store in
      var walk = self
      try walk.fetch(from: store)
      return walk
    }
  }

  private mutating func fetch(from store: GuardedStore) throws {
    if keys.isEmpty, !isListed {
      keys = try store.keys(prefix: prefix, after: lastListed, limit: 10_000)[...]
      (lastListed, isListed) = (keys.last, keys.count < 10_000)
    }
    if exchange(&writeCount, with: Observers.writeCount) != writeCount { prefetch.shrink() }
    values = try prefetch.values(of: keys) { keys in
      keys.count == 1 ? [try store.read(keys[0])] : try store.admitting { try store.records.latest.read(keys) }
    }[...]
  }
}
