extension ArchiveQuery {
  /// Loads the matching records in order, all from one state of the store.
  ///
  /// A record that cannot be decoded is left out, and reported to the handler of ``Archives/onSkippedValue(_:)``.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Reads and decodes the records returned, and any that a filter rejects. The result is held in memory.
  public func entries() throws -> [ArchiveEntry<Value>] { try call(loadMatches).run { entries(of: $0) } }

  /// Asynchronously loads the matching records in order, all from one state of the store.
  ///
  /// A record that cannot be decoded is left out, and reported to the handler of ``Archives/onSkippedValue(_:)``.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Reads and decodes the records returned, and any that a filter rejects. The result is held in memory.
  public nonisolated(nonsending) func entries() async throws -> [ArchiveEntry<Value>] {
    try await call(loadMatches).runAwaiting(then: entries(of:))
  }

  /// Returns the keys of the matching records, in order.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public func keys() throws -> [String] { try call(keys(from:)).run() }

  /// Asynchronously returns the keys of the matching records, in order.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public nonisolated(nonsending) func keys() async throws -> [String] { try await call(keys(from:)).run() }

  /// Returns the number of matching records, up to the query's limit.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public func count() throws -> Int { try call(count(from:)).run() }

  /// Asynchronously returns the number of matching records, up to the query's limit.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public nonisolated(nonsending) func count() async throws -> Int { try await call(count(from:)).run() }

  /// Returns how many of the matching records have each value of an index.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) throws -> [Key: Int] {
    try call { try counts(by: index, from: $0) }.run()
  }

  /// Asynchronously returns how many of the matching records have each value of an index.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public nonisolated(nonsending) func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) async throws -> [Key:
    Int]
  { try await call { try counts(by: index, from: $0) }.run() }

  /// Returns a call that runs `read` on a fresh snapshot, after building any index that it needs.
  func call<Answer>(_ read: @escaping @Sendable (QueryReader) throws -> Answer) -> Call<Answer, Answer> {
    store.call(.list) { store in
      try store.admitting { try $0.querying(didSkip: store.operations.reportSkipped, read) }
    }
  }
}

// These run a query on a `QueryReader`, which may have its own snapshot or belong to an `ArchiveSnapshot`.
extension ArchiveQuery {
  @Sendable func loadMatches(from reader: QueryReader) throws -> [QueryMatch] { try reader.loadMatches(of: checked()) }

  @Sendable func keys(from reader: QueryReader) throws -> [String] {
    try reader.listMatches(of: checked()).map { collection.ownKey($0.key) }
  }

  @Sendable func count(from reader: QueryReader) throws -> Int { try reader.count(of: checked()) }

  func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>, from reader: QueryReader) throws -> [Key: Int] {
    let source = collection.source(of: index)
    var counts: [Key: Int] = [:]
    for (indexKey, count) in try reader.counts(of: checked(), by: source) {
      let restored = Key(indexKey: indexKey).flatMap { $0.indexKey == indexKey ? $0 : nil }
      guard let value = try restored ?? findValue(withKey: indexKey, in: index, from: reader) else { continue }
      counts[value, default: 0] += count
    }
    return counts
  }

  /// Finds the typed value for an index key by decoding one model that has that key, for types that cannot be created
  /// from their index key. Returns nil if no such model can be decoded.
  private func findValue<Key>(withKey indexKey: IndexKey, in index: ArchiveIndex<Value, Key>, from reader: QueryReader)
    throws -> Key?
  {
    let selection = Selection(collection.source(of: index), anyOf: [indexKey])
    let first = try ArchiveQuery(of: collection, selection: selection).limit(1).loadMatches(from: reader).first
    let values = try Caller.run { Decoded.value(in: first?.model).map(index.typedValues) }
    return values?.first { $0.indexKey == indexKey }
  }
}
