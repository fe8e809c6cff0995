/// A requirement on a key's current value, which makes a write conditional.
///
/// If the condition does not hold, the write throws a `conflict` error and changes nothing.
public struct WriteCondition: Hashable, Sendable {
  let revision: Revision?

  /// Requires that the key has no value.
  public static let absent = WriteCondition(revision: nil)

  /// Requires that the key's value still has the revision that `loadWithRevision` returned.
  ///
  /// A revision identifies the bytes as they are stored. So the condition can fail even for an equal value, as when an
  /// encrypted store has saved or rewritten that value since. It can also hold for a value that was changed and then
  /// changed back.
  public static func unchanged(since revision: Revision) -> WriteCondition { WriteCondition(revision: revision) }
}

/// A list of changes that are committed together or not at all.
///
/// You get a batch from the `batch` method of ``Archives``. Its methods only collect changes in memory. The store is
/// written, and keys and conditions are checked, after the closure returns. Of two changes to one key, the later wins.
public struct ArchiveBatch {
  private let archives: Archives
  private(set) var write = Write()
  /// The conditions whose revisions carry unknown fields (see `LeftoverLog`), so that a later save of the same key can
  /// write those fields back.
  private var conditions: [String: WriteCondition] = [:]

  init(archives: Archives) { self.archives = archives }

  /// Encodes a value now, and adds saving it to the batch.
  ///
  /// With a `lifetime`, the value expires that long after this call.
  ///
  /// - Throws: The encoding errors listed under ``Archives``.
  public mutating func save<Value>(_ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil) throws {
    write.changes.append(
      try archives.change(to: value, forKey: key, deadline: archives.deadline(after: lifetime), given: conditions[key]))
  }

  /// Encodes a value now, and adds saving it in a collection to the batch.
  ///
  /// With a `lifetime`, the value expires that long after this call.
  ///
  /// - Throws: A `configuration` error if the collection belongs to another `Archives`, or `invalidKey` if the key is
  ///   empty. Also the encoding errors listed under ``Archives``.
  public mutating func save<Value>(
    _ value: Value, forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration? = nil
  ) throws {
    let key = try archives.storeKey(for: key, in: collection)
    let deadline = archives.deadline(after: lifetime)
    write.changes.append(
      try collection.archives.change(
        to: value, forKey: key, indexes: collection.indexes, deadline: deadline, given: conditions[key]))
  }

  /// Adds saving bytes that are already an archive or a property list to the batch. The bytes are not checked.
  public mutating func saveData(_ data: Data, forKey key: String) { write.changes.append(Change(key: key, data: data)) }

  /// Adds the removal of a key to the batch. The key need not exist.
  public mutating func remove(forKey key: String) { write.changes.append(Change(key: key, data: nil)) }

  /// Adds the removal of a collection's key to the batch. The key need not exist.
  ///
  /// - Throws: A `configuration` error if the collection belongs to another `Archives`, or `invalidKey` if the key is
  ///   empty.
  public mutating func remove<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws {
    remove(forKey: try archives.storeKey(for: key, in: collection))
  }

  /// Makes the whole batch conditional on the value that a key has before the batch.
  public mutating func require(_ condition: WriteCondition, forKey key: String) {
    if condition.revision?.attachment != nil { conditions[key] = condition }
    write.conditions.append(.init(key: key, revision: condition.revision))
  }

  /// Makes the whole batch conditional on the value that a collection's key has before the batch.
  ///
  /// - Throws: A `configuration` error if the collection belongs to another `Archives`, or `invalidKey` if the key is
  ///   empty.
  public mutating func require<Value>(
    _ condition: WriteCondition, forKey key: String, in collection: ArchiveCollection<Value>
  ) throws {
    require(condition, forKey: try archives.storeKey(for: key, in: collection))
  }
}

extension Archives {
  /// Returns the store key for a collection's key, after checking that the collection belongs to this store.
  func storeKey<Value>(for key: String, in collection: ArchiveCollection<Value>) throws -> String {
    try store.screening(key) {
      try collection.checkIsOf(self)
      return try collection.storeKey(for: key)
    }
  }
}
