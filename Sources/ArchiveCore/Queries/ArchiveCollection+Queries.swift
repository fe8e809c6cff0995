extension ArchiveCollection {
  /// All records, in the order of their keys.
  public func query() -> ArchiveQuery<Value> { ArchiveQuery(of: self, selection: nil) }

  /// All records that are in an index, in its order. Those with the same value are in the order of their keys.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index)))
  }

  /// The records that have a value in an index, in the order of their keys.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>, equals value: Key) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index), anyOf: [value.indexKey]))
  }

  /// The records that have any of some values, in the index's order.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>, anyOf values: some Sequence<Key>) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index), anyOf: values.map(\.indexKey)))
  }

  /// The records whose values lie in a range, in the index's order.
  public func query<Key>(_ index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>) -> ArchiveQuery<Value>
  {
    guard let values = ValueRange(range) else {
      return query().failing(
        ArchiveError(.unsupported, "the bounds of \(Swift.type(of: range)) are unknown", remedy: "Use ..< or ... ."))
    }
    return ArchiveQuery(of: self, selection: Selection(source(of: index), in: values))
  }

  /// The records whose text starts with `prefix`, in the index's order. Case and accents matter.
  public func query(_ index: ArchiveIndex<Value, String>, prefix: String) -> ArchiveQuery<Value> {
    ArchiveQuery(of: self, selection: Selection(source(of: index), startingWith: ValueRange(startingWithText: prefix)))
  }

  /// The records whose pairs have a first value, in the order of their second.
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
  /// How many records have each value in an index. It reads only the index.
  public func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) throws -> [Key: Int] {
    try query().counts(by: index)
  }

  /// How many records have each value in an index. It reads only the index.
  public nonisolated(nonsending) func counts<Key: Hashable>(by index: ArchiveIndex<Value, Key>) async throws -> [Key:
    Int]
  { try await query().counts(by: index) }

  /// Short for the entries of `query(_:equals:)`. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try query(index, equals: value).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Short for the entries of `query(_:equals:)`. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, equals value: Key, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await query(index, equals: value).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Short for the entries of `query(_:in:)`. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try query(index, in: range).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Short for the entries of `query(_:in:)`. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    where index: ArchiveIndex<Value, Key>, in range: some RangeExpression<Key>, after: String? = nil, limit: Int = .max,
    descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await query(index, in: range).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Short for the entries of `query(_:)`. For the next page, pass the last `position` as `after`.
  public func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try query(index).page(after: after, limit: limit, descending: descending).entries()
  }

  /// Short for the entries of `query(_:)`. For the next page, pass the last `position` as `after`.
  public nonisolated(nonsending) func entries<Key>(
    by index: ArchiveIndex<Value, Key>, after: String? = nil, limit: Int = .max, descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await query(index).page(after: after, limit: limit, descending: descending).entries()
  }
}

extension ValueRange {
  /// Nil for a kind of range that the standard library does not have.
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
