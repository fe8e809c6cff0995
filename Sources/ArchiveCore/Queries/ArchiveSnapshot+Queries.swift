extension ArchiveSnapshot {
  /// Loads the records that match a query, in order.
  ///
  /// A record that cannot be decoded is left out, and reported to the handler of ``Archives/onSkippedValue(_:)``.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery`` and ``ArchiveSnapshot``.
  /// - Complexity: Reads and decodes the records returned, and any that a filter rejects. The result is held in memory.
  public func entries<Value>(_ query: ArchiveQuery<Value>) throws -> [ArchiveEntry<Value>] {
    let query = query.keepingLeftovers(in: archives.leftovers)
    return try query.entries(of: withReader(for: query, query.loadMatches))
  }

  /// Returns the keys of the records that match a query, in order.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery`` and ``ArchiveSnapshot``.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public func keys<Value>(_ query: ArchiveQuery<Value>) throws -> [String] {
    try withReader(for: query, query.keys(from:))
  }

  /// Returns the number of records that match a query, up to its limit.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery`` and ``ArchiveSnapshot``.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public func count<Value>(_ query: ArchiveQuery<Value>) throws -> Int {
    try withReader(for: query, query.count(from:))
  }

  /// Returns how many of the records that match a query have each value of an index.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery`` and ``ArchiveSnapshot``.
  /// - Complexity: Without a filter, it reads only index entries, up to one for each candidate. A filter has to decode
  ///   every candidate.
  public func counts<Value, Key: Hashable>(_ query: ArchiveQuery<Value>, by index: ArchiveIndex<Value, Key>) throws
    -> [Key: Int]
  {
    try withReader(for: query) { try query.counts(by: index, from: $0) }
  }

  /// Calls `body` exactly once with each record that matches a query, in order.
  ///
  /// In a transaction, `body` may change the records.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery`` and ``ArchiveSnapshot``. Also whatever `body` throws.
  /// - Complexity: Reads and decodes every matching record, a few megabytes at a time. A transaction also holds all
  ///   their keys in memory.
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

  /// Loads a collection's records whose indexed value equals `value`, in key order.
  ///
  /// This is shorthand for the entries of `collection.query(index, equals: value)`. To get the next page, pass the last
  /// entry's `position` as `after`.
  ///
  /// - Throws: The errors listed under ``ArchiveQuery`` and ``ArchiveSnapshot``.
  /// - Complexity: Reads and decodes up to `limit` records, and holds them all in memory.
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
