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
  private(set) var write = Write()
  /// The conditions so far whose revisions carry unknown fields.
  private var conditions: [String: WriteCondition] = [:]

  init(archives: Archives) { self.archives = archives }

  /// Adds a value, as it is now. With a `lifetime` it expires.
  public mutating func save<Value>(_ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil) throws {
    write.changes.append(
      try archives.change(to: value, forKey: key, deadline: archives.deadline(after: lifetime), given: conditions[key]))
  }

  /// Adds a value to a collection of the same store. With a `lifetime` it expires.
  public mutating func save<Value>(
    _ value: Value, forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration? = nil
  ) throws {
    let key = try archives.storeKey(for: key, in: collection)
    let deadline = archives.deadline(after: lifetime)
    write.changes.append(
      try collection.archives.change(
        to: value, forKey: key, indexes: collection.indexes, deadline: deadline, given: conditions[key]))
  }

  /// Adds bytes that are an archive or a property list already.
  public mutating func saveData(_ data: Data, forKey key: String) { write.changes.append(Change(key: key, data: data)) }

  /// Removes a key, if it is there.
  public mutating func remove(forKey key: String) { write.changes.append(Change(key: key, data: nil)) }

  /// Removes a key from a collection of the same store, if it is there.
  public mutating func remove<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws {
    remove(forKey: try archives.storeKey(for: key, in: collection))
  }

  /// Makes the whole batch depend on what a key holds before it.
  public mutating func require(_ condition: WriteCondition, forKey key: String) {
    if condition.revision?.attachment != nil { conditions[key] = condition }
    write.conditions.append(.init(key: key, revision: condition.revision))
  }

  /// Makes the whole batch depend on what a key of a collection holds before it.
  public mutating func require<Value>(
    _ condition: WriteCondition, forKey key: String, in collection: ArchiveCollection<Value>
  ) throws {
    require(condition, forKey: try archives.storeKey(for: key, in: collection))
  }
}

extension Archives {
  func storeKey<Value>(for key: String, in collection: ArchiveCollection<Value>) throws -> String {
    try store.screening(key) {
      try collection.checkIsOf(self)
      return try collection.storeKey(for: key)
    }
  }
}
