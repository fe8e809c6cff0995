extension ArchiveQuery {
  /// The records, in order and all from one state. One that cannot be decoded is left out, and goes to `onSkippedValue`.
  public func entries() throws -> [ArchiveEntry<Value>] { try call(loadMatches).run { entries(of: $0) } }

  /// The records, in order and all from one state. One that cannot be decoded is left out, and goes to `onSkippedValue`.
  public nonisolated(nonsending) func entries() async throws -> [ArchiveEntry<Value>] {
    try await call(loadMatches).runAwaiting(then: entries(of:))
  }

  /// The records' keys, in order. Without a filter, it reads only the indexes.
  public func keys() throws -> [String] { try call(keys(from:)).run() }

  /// The records' keys, in order. Without a filter, it reads only the indexes.
  public nonisolated(nonsending) func keys() async throws -> [String] { try await call(keys(from:)).run() }

  /// The number of records, up to the limit. Without a filter, it reads only the indexes.
  public func count() throws -> Int { try call(count(from:)).run() }

  /// The number of records, up to the limit. Without a filter, it reads only the indexes.
  public nonisolated(nonsending) func count() async throws -> Int { try await call(count(from:)).run() }

  /// How many of the records have each value in an index. Without a filter, it reads only the indexes.
  public func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) throws -> [Key: Int] {
    try call { try counts(by: index, from: $0) }.run()
  }

  /// How many of the records have each value in an index. Without a filter, it reads only the indexes.
  public nonisolated(nonsending) func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) async throws -> [Key:
    Int]
  { try await call { try counts(by: index, from: $0) }.run() }

  /// Runs `read` on a state of its own.
  func call<Answer>(_ read: @escaping @Sendable (QueryReader) throws -> Answer) -> Call<Answer, Answer> {
    store.call(.list) { store in
      try store.admitting { try $0.querying(didSkip: store.operations.reportSkipped, read) }
    }
  }
}

// What each call asks of a reader, whether that has its own state or that of a snapshot.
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

  /// For a type that cannot be made from its index key. Nil if no record with that key can be decoded.
  private func findValue<Key>(withKey indexKey: IndexKey, in index: ArchiveIndex<Value, Key>, from reader: QueryReader)
    throws -> Key?
  {
    let selection = Selection(collection.source(of: index), anyOf: [indexKey])
    let first = try ArchiveQuery(of: collection, selection: selection).limit(1).loadMatches(from: reader).first
    let values = try Caller.run { Decoded.value(in: first?.model).map(index.typedValues) }
    return values?.first { $0.indexKey == indexKey }
  }
}
