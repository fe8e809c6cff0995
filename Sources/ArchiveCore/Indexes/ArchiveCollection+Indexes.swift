extension ArchiveCollection {
  /// This collection with one more index, which its writes keep up. Nothing is stored before its first use.
  public func indexed<Key>(by index: ArchiveIndex<Value, Key>) -> ArchiveCollection {
    var collection = self
    collection.indexes = indexes.filter { $0.definition.name != index.name } + [bound(index)]
    return collection
  }

  /// The records that have a value in an index, in key order. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try querying(IndexQuery(bound(index), (value.indexKey, true), (value.indexKey, true), after, limit, descending))
      .run()
  }

  /// The records that have a value in an index, in key order. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await querying(
      IndexQuery(bound(index), (value.indexKey, true), (value.indexKey, true), after, limit, descending)
    ).run()
  }

  /// The records whose values lie in a range, in index order. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] { try querying(IndexQuery(bound(index), range, after, limit, descending)).run() }

  /// The records whose values lie in a range, in index order. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await querying(IndexQuery(bound(index), range, after, limit, descending)).run()
  }

  /// All records of an index, in its order. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] { try querying(IndexQuery(bound(index), nil, nil, after, limit, descending)).run() }

  /// All records of an index, in its order. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await querying(IndexQuery(bound(index), nil, nil, after, limit, descending)).run()
  }

  /// Builds an index now instead of on first use, or goes on with a build that was interrupted.
  ///
  /// `afresh` discards what it holds, for when another program has changed values. `progress` gets the number done.
  public func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: (Int) -> Void = { _ in }
  ) throws {
    try archives.store.operations.run(.maintenance) {
      try build(bound(index).erased, afresh: afresh, progress: progress)
    }
  }

  /// Builds an index now instead of on first use, or goes on with a build that was interrupted.
  ///
  /// `afresh` discards what it holds, for when another program has changed values. `progress` gets the number done.
  public nonisolated(nonsending) func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: @escaping @Sendable (Int) -> Void = { _ in }
  ) async throws {
    let index = bound(index).erased
    try await archives.store.call(.maintenance) { _ in try build(index, afresh: afresh, progress: progress) }.run()
  }

  /// Removes an index from the store. A program that still uses it builds it again.
  public func dropIndex(named name: String) throws { try dropping(name).run() }

  /// Removes an index from the store. A program that still uses it builds it again.
  public nonisolated(nonsending) func dropIndex(named name: String) async throws { try await dropping(name).run() }

  func bound<Key>(_ index: ArchiveIndex<Value, Key>) -> BoundIndex<Value> {
    index.bound(to: self)
  }

  private func querying(_ query: IndexQuery<Value>) -> Call<[ArchiveEntry<Value>], [ArchiveEntry<Value>]> {
    archives.store.call(.list) { store in try store.admitting { try query.entries(in: store.records) } }
  }

  private func build(_ index: AnyIndex, afresh: Bool, progress: (Int) -> Void) throws {
    try archives.store.maintain { records in
      if afresh { try records.drop(index.definition) }
      try records.build(index, progress: progress)
    }
  }

  private func dropping(_ name: String) -> Call<Void, Void> {
    let definition = IndexDefinition(prefix: prefix, name: name, version: 0, isUnique: false)
    return archives.store.call(.maintenance) { try $0.maintain { try $0.drop(definition) } }
  }
}
