/// What a key must hold for a write to go ahead. Otherwise the write throws a `conflict` error.
public struct WriteCondition: Hashable, Sendable {
  let revision: Revision?

  /// The key has no value.
  public static let absent = WriteCondition(revision: nil)

  /// The key has the value that was loaded with this revision.
  public static func unchanged(since revision: Revision) -> WriteCondition { WriteCondition(revision: revision) }
}

/// Changes that are made together; see ``Archives/batch(_:)``. Of two changes to one key, the later one counts.
public struct ArchiveBatch {
  private let archives: Archives
  private(set) var contents = StoreBatch()

  init(archives: Archives) { self.archives = archives }

  /// Adds a value, as it is now.
  public mutating func save<Value>(_ value: Value, forKey key: String) throws {
    saveData(try archives.encode(value, forKey: key), forKey: key)
  }

  /// Adds a value to a collection of the same store.
  public mutating func save<Value>(_ value: Value, forKey key: String, in collection: ArchiveCollection<Value>) throws {
    try save(value, forKey: storeKey(for: key, in: collection))
  }

  /// Adds bytes that are an archive or a property list already.
  public mutating func saveData(_ data: Data, forKey key: String) {
    contents.changes.append(.init(key: key, data: data))
  }

  /// Removes a key, if it is there.
  public mutating func remove(forKey key: String) { contents.changes.append(.init(key: key, data: nil)) }

  /// Removes a key from a collection of the same store, if it is there.
  public mutating func remove<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws {
    remove(forKey: try storeKey(for: key, in: collection))
  }

  /// Makes the whole batch depend on what a key holds before it.
  public mutating func require(_ condition: WriteCondition, forKey key: String) {
    contents.conditions.append(.init(key: key, revision: condition.revision))
  }

  /// Makes the whole batch depend on what a key of a collection holds before it.
  public mutating func require<Value>(
    _ condition: WriteCondition, forKey key: String, in collection: ArchiveCollection<Value>
  ) throws {
    require(condition, forKey: try storeKey(for: key, in: collection))
  }

  private func storeKey<Value>(for key: String, in collection: ArchiveCollection<Value>) throws -> String {
    guard collection.archives.store === archives.store else {
      throw ArchiveError(
        .configuration, "the collection is from another Archives than the batch",
        remedy: "Get both from one Archives, or from its copies.", key: key)
    }
    return try collection.storeKey(for: key)
  }
}

extension StoreBatch {
  init(key: String, data: Data?, condition: WriteCondition?) {
    self.init(
      changes: [Change(key: key, data: data)],
      conditions: condition.map { [Condition(key: key, revision: $0.revision)] } ?? [])
  }
}
