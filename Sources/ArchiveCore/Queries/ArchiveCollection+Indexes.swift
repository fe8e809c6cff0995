extension ArchiveCollection {
  /// This collection with one more index, which its writes keep up. Nothing is stored before its first use.
  public func indexed<Key>(by index: ArchiveIndex<Value, Key>) -> ArchiveCollection {
    var collection = self
    collection.indexes = BoundIndexes((indexes?.others(than: index.name) ?? []) + [bound(index)])
    return collection
  }

  /// The records that have a value in an index, in key order. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answering(query(index, .equal(to: value), after, limit, descending)).run(then: entries(of:))
  }

  /// The records that have a value in an index, in key order. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await answering(query(index, .equal(to: value), after, limit, descending)).runAwaiting(then: entries(of:))
  }

  /// The records whose values lie in a range, in index order. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answering(query(index, IndexBounds(range), after, limit, descending)).run(then: entries(of:))
  }

  /// The records whose values lie in a range, in index order. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await answering(query(index, IndexBounds(range), after, limit, descending)).runAwaiting(then: entries(of:))
  }

  /// All records of an index, in its order. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answering(query(index, IndexBounds(), after, limit, descending)).run(then: entries(of:))
  }

  /// All records of an index, in its order. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await answering(query(index, IndexBounds(), after, limit, descending)).runAwaiting(then: entries(of:))
  }

  /// Builds an index now instead of on first use, or goes on with a build that was interrupted.
  ///
  /// `afresh` discards what it holds, for when another program has changed values. `progress` gets the number done.
  public func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: (Int) -> Void = { _ in }
  ) throws {
    try archives.maintain { try $0.buildIndex(bound(index).source, afresh: afresh, progress: progress) }
  }

  /// Builds an index now instead of on first use, or goes on with a build that was interrupted.
  ///
  /// `afresh` discards what it holds, for when another program has changed values. `progress` gets the number done.
  public nonisolated(nonsending) func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: @escaping @Sendable (Int) -> Void = { _ in }
  ) async throws {
    let source = bound(index).source
    try await archives.store.call(.maintenance) { store in
      try store.maintaining { try $0.buildIndex(source, afresh: afresh, progress: progress) }
    }.run()
  }

  /// Removes an index from the store. A program that still uses it builds it again.
  public func dropIndex(named name: String) throws { try dropping(name).run() }

  /// Removes an index from the store. A program that still uses it builds it again.
  public nonisolated(nonsending) func dropIndex(named name: String) async throws { try await dropping(name).run() }

  func query<Key>(
    _ index: ArchiveIndex<Value, Key>, _ bounds: IndexBounds, _ after: String?, _ limit: Int, _ descending: Bool
  ) throws -> IndexQuery {
    try IndexQuery(
      bound(index).source, from: bounds.lower, to: bounds.upper, after: after, limit: limit, descending: descending)
  }

  func entries(of hits: [IndexReader.Hit]) -> [ArchiveEntry<Value>] {
    entries(of: hits, boxedIn: Decoded<Value>.self)
  }

  /// With the box's type as a parameter, it is not looked up again for each hit.
  @inline(never)
  private func entries<Box: Decoded<Value>>(of hits: [IndexReader.Hit], boxedIn _: Box.Type) -> [ArchiveEntry<Value>] {
    var entries: [ArchiveEntry<Value>] = []
    entries.reserveCapacity(hits.count)
    for hit in hits {
      guard let box = hit.model as? Box else { continue }
      entries.append(ArchiveEntry(key: ownKey(hit.key), value: box.value, indexPosition: hit.position))
    }
    return entries
  }

  private func bound<Key>(_ index: ArchiveIndex<Value, Key>) -> BoundIndex<Value> { index.bound(to: self) }

  private func answering(_ query: IndexQuery) -> Call<[IndexReader.Hit], [IndexReader.Hit]> {
    archives.store.call(.list) { store in
      try store.admitting { try store.engine.hits(of: query, didSkip: store.operations.reportSkipped) }
    }
  }

  private func dropping(_ name: String) -> Call<Void, Void> {
    archives.store.call(.maintenance) { [prefix] in try $0.maintaining { try $0.dropIndex(named: name, of: prefix) } }
  }
}
