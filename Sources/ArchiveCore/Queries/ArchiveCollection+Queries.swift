extension ArchiveCollection {
  /// Returns a query for all records of the collection, in key order.
  public func query() -> ArchiveQuery<Value> { ArchiveQuery(of: self, selection: nil) }

  /// Returns a query for all records that have a value in an index, ordered by that value and then by key.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index)))
  }

  /// Returns a query for the records whose indexed value equals `value`, in key order.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>, equals value: Key) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index), anyOf: [value.indexKey]))
  }

  /// Returns a query for the records whose indexed value is one of `values`, ordered by that value and then by key.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>, anyOf values: some Sequence<Key>) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index), anyOf: values.map(\.indexKey)))
  }

  /// Returns a query for the records whose indexed value lies in `range`, ordered by that value and then by key.
  ///
  /// The range must be one of the standard library's range types. Otherwise running the query throws `unsupported`.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>) -> ArchiveQuery<Value>
  {
    guard let values = ValueRange(range) else {
      return query().failing(
        ArchiveError(.unsupported, "the bounds of \(Swift.type(of: range)) are unknown", remedy: "Use ..< or ... ."))
    }
    return ArchiveQuery(of: self, selection: Selection(source(of: index), in: values))
  }

  /// Returns a query for the records whose indexed text starts with `prefix`, ordered by that text and then by key.
  ///
  /// The comparison is sensitive to case and accents.
  public func query(_ index: ArchiveIndex<Value, String>, prefix: String) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index), startingWith: ValueRange(startingWithText: prefix)))
  }

  /// Returns a query for the records whose indexed pair starts with `first`, ordered by the pair's second value.
  public func query<First, Second>(_ index: ArchiveIndex<Value, IndexPair<First, Second>>, first: First)
    -> ArchiveQuery<Value>
  {
    let pairs = ValueRange(startingWith: first.indexKey)
    return ArchiveQuery(of: self, selection: Selection(source(of: index), startingWith: pairs))
  }

  func source<Key>(of index: ArchiveIndex<Value, Key>) -> IndexSource {
    indexes?.source(of: index.identity) ?? index.bound(to: self).source
  }
}

// Short forms of the most common queries.
extension ArchiveCollection {
  /// Returns how many records of the collection have each value of an index.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Up to linear in the size of the index. It reads index entries and not records.
  public func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) throws -> [Key: Int] {
    try query().counts(by: index)
  }

  /// Asynchronously returns how many records of the collection have each value of an index.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Up to linear in the size of the index. It reads index entries and not records.
  public nonisolated(nonsending) func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) async throws -> [Key:
    Int]
  { try await query().counts(by: index) }

  /// Loads the records whose indexed value equals `value`, in key order.
  ///
  /// This is shorthand for the entries of `query(_:equals:)`. To get the next page, pass the last entry's `position` as
  /// `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Reads and decodes up to `limit` records, and holds them all in memory.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try query(index, equals: value).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Asynchronously loads the records whose indexed value equals `value`, in key order.
  ///
  /// This is shorthand for the entries of `query(_:equals:)`. To get the next page, pass the last entry's `position` as
  /// `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Reads and decodes up to `limit` records, and holds them all in memory.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await query(index, equals: value).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Loads the records whose indexed value lies in `range`, in the order of the index.
  ///
  /// This is shorthand for the entries of `query(_:in:)`. To get the next page, pass the last entry's `position` as
  /// `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Reads and decodes up to `limit` records, and holds them all in memory.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try query(index, in: range).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Asynchronously loads the records whose indexed value lies in `range`, in the order of the index.
  ///
  /// This is shorthand for the entries of `query(_:in:)`. To get the next page, pass the last entry's `position` as
  /// `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Reads and decodes up to `limit` records, and holds them all in memory.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await query(index, in: range).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Loads the records that have a value in an index, in the order of the index.
  ///
  /// This is shorthand for the entries of `query(_:)`. To get the next page, pass the last entry's `position` as
  /// `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``.
  /// - Complexity: Reads and decodes up to `limit` records, and holds them all in memory.
  public func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try query(index).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Asynchronously loads the records that have a value in an index, in the order of the index.
  ///
  /// This is shorthand for the entries of `query(_:)`. To get the next page, pass the last entry's `position` as
  /// `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Reads and decodes up to `limit` records, and holds them all in memory.
  public nonisolated(nonsending) func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await query(index).page(after: after, limit: limit, descending: descending).entries()
  }
}

extension ValueRange {
  /// Converts one of the standard library's five range types. Returns nil for any other `RangeExpression`.
  fileprivate init?<Key: IndexValue>(_ range: some RangeExpression<Key>) {
    switch range {
    case let range as Range<Key>: self.init(from: range.lowerBound.indexKey, upTo: range.upperBound.indexKey)
    case let range as ClosedRange<Key>: self.init(from: range.lowerBound.indexKey, through: range.upperBound.indexKey)
    case let range as PartialRangeFrom<Key>: self.init(from: range.lowerBound.indexKey)
    case let range as PartialRangeUpTo<Key>: self.init(upTo: range.upperBound.indexKey)
    case let range as PartialRangeThrough<Key>: self.init(through: range.upperBound.indexKey)
    default: return nil
    }
  }
}
