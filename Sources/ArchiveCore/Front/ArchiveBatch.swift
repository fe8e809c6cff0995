/// What a key must hold for a write to go ahead. Otherwise the write throws a `conflict` error.
public struct WriteCondition: Hashable, Sendable {
  let revision: Revision?

  /// The key has no value.
  public static let absent = WriteCondition(revision: nil)

  /// The key has the value that was loaded with this revision.
  public static func unchanged(since revision: Revision) -> WriteCondition { WriteCondition(revision: revision) }
}

/// Changes that are made together; see `batch` of ``Archives``. Of two changes to one key, the later one counts.
public struct ArchiveBatch {
  private let archives: Archives
  var commit = Commit()

  init(archives: Archives) { self.archives = archives }

  /// Adds a value, as it is now.
  public mutating func save<Value>(_ value: Value, forKey key: String) throws {
    saveData(try archives.encode(value, forKey: key), forKey: key)
  }

  /// Adds a value that expires once `lifetime` has passed. Nil means never.
  public mutating func save<Value>(_ value: Value, forKey key: String, expiresIn lifetime: Duration?) throws {
    add(
      try archives.encode(value, forKey: key), of: value, forKey: key, indexes: [], deadline: deadline(after: lifetime))
  }

  /// Adds a value to a collection of the same store.
  public mutating func save<Value>(_ value: Value, forKey key: String, in collection: ArchiveCollection<Value>) throws {
    try save(value, forKey: key, in: collection, expiresIn: nil)
  }

  /// Adds a value to a collection of the same store. It expires once `lifetime` has passed; nil means never.
  public mutating func save<Value>(
    _ value: Value, forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration?
  ) throws {
    let key = try storeKey(for: key, in: collection)
    let data = try archives.encode(value, forKey: key)
    add(data, of: value, forKey: key, indexes: collection.indexes, deadline: deadline(after: lifetime))
  }

  /// Adds bytes that are an archive or a property list already.
  public mutating func saveData(_ data: Data, forKey key: String) {
    commit.add(.init(key: key, data: data))
  }

  /// Removes a key, if it is there.
  public mutating func remove(forKey key: String) { commit.add(.init(key: key, data: nil)) }

  /// Removes a key from a collection of the same store, if it is there.
  public mutating func remove<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws {
    remove(forKey: try storeKey(for: key, in: collection))
  }

  /// Makes the whole batch depend on what a key holds before it.
  public mutating func require(_ condition: WriteCondition, forKey key: String) {
    commit.batch.conditions.append(.init(key: key, revision: condition.revision))
  }

  /// Makes the whole batch depend on what a key of a collection holds before it.
  public mutating func require<Value>(
    _ condition: WriteCondition, forKey key: String, in collection: ArchiveCollection<Value>
  ) throws {
    require(condition, forKey: try storeKey(for: key, in: collection))
  }

  mutating func add<Value>(
    _ data: Data, of value: Value, forKey key: String, indexes: [BoundIndex<Value>], deadline: Deadline
  ) {
    if case .none = deadline, indexes.isEmpty { return saveData(data, forKey: key) }
    var extras = Commit.Extras(deadline: deadline)
    for index in indexes { extras.indexValues[index.definition] = index.keys(value) }
    commit.add(.init(key: key, data: data), extras, indexes: indexes.map(\.erased))
  }

  private func deadline(after lifetime: Duration?) -> Deadline {
    lifetime.map { .at(archives.store.records.time(after: $0)) } ?? .none
  }

  private func storeKey<Value>(for key: String, in collection: ArchiveCollection<Value>) throws -> String {
    try archives.store.screening(key) { try collection.checked(in: archives).storeKey(for: key) }
  }
}
