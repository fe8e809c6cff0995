extension ArchiveSnapshot {
  /// The records of a query, in order. One that cannot be decoded is left out, and goes to `onSkippedValue`.
  public func entries<Value>(_ query: ArchiveQuery<Value>) throws -> [ArchiveEntry<Value>] {
    let query = query.keepingLeftovers(in: archives.leftovers)
    return try query.entries(of: withReader(for: query, query.loadMatches))
  }

  /// The keys of a query's records, in order. Without a filter, it reads only the indexes.
  public func keys<Value>(_ query: ArchiveQuery<Value>) throws -> [String] {
    try withReader(for: query, query.keys(from:))
  }

  /// The number of a query's records, up to its limit. Without a filter, it reads only the indexes.
  public func count<Value>(_ query: ArchiveQuery<Value>) throws -> Int {
    try withReader(for: query, query.count(from:))
  }

  /// How many of a query's records have each value in an index. Without a filter, it reads only the indexes.
  public func counts<Value, Key: Hashable>(_ query: ArchiveQuery<Value>, by index: ArchiveIndex<Value, Key>) throws
    -> [Key: Int]
  {
    try withReader(for: query) { try query.counts(by: index, from: $0) }
  }

  /// Visits each record of a query once and in order, a few at a time. In a transaction, `body` may change them.
  public func forEach<Value>(_ query: ArchiveQuery<Value>, _ body: ((key: String, value: Value)) throws -> Void) throws
  {
    let query = query.keepingLeftovers(in: archives.leftovers)
    var walk = try withReader(for: query) { _ in try QueryWalk(query, isInTransaction: self is ArchiveTransaction) }
    while !walk.isAtEnd {
      let changeCountBefore = changeCount
      walk.begin(try withReader(for: query, walk.nextStep)) { self.changeCount != changeCountBefore }
      while let record = walk.next() { try body(record) }
    }
  }

  /// Short for the entries of `collection.query(index, equals: value)`.
  public func entries<Value, Key>(
    in collection: ArchiveCollection<Value>, where index: ArchiveIndex<Value, Key>, equals value: Key,
    after: String? = nil, limit: Int = .max, descending: Bool = false
  ) throws -> [ArchiveEntry<Value>] {
    try entries(collection.query(index, equals: value).page(after: after, limit: limit, descending: descending))
  }

  func withReader<Value, Answer>(for query: ArchiveQuery<Value>, _ read: (QueryReader) throws -> Answer) throws
    -> Answer
  {
    try query.collection.checkIsOf(archives)
    return try withReader(read)
  }
}
