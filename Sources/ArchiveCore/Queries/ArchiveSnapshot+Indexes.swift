extension ArchiveSnapshot {
  /// The records of a collection that have a value in an index.
  public func entries<Value, Key>(
    in collection: ArchiveCollection<Value>, where index: ArchiveIndex<Value, Key>, equals value: Key,
    after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answer(collection.query(index, .equal(to: value), after, limit, descending), in: collection)
  }

  /// The records of a collection whose values lie in a range, in index order.
  public func entries<Value, Key>(
    in collection: ArchiveCollection<Value>, where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>,
    after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answer(collection.query(index, IndexBounds(range), after, limit, descending), in: collection)
  }

  /// All records of an index, in its order.
  public func entries<Value, Key>(
    in collection: ArchiveCollection<Value>, by index: ArchiveIndex<Value, Key>, after: String? = nil,
    limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try answer(collection.query(index, IndexBounds(), after, limit, descending), in: collection)
  }

  private func answer<Value>(_ query: IndexQuery, in collection: ArchiveCollection<Value>) throws -> [ArchiveEntry<
    Value
  >] {
    try collection.checked(in: archives).entries(of: hits(of: query))
  }
}
