/// A snapshot that can also be changed. All its changes are committed together when its closure returns.
///
/// You get a transaction from the `transaction` method of ``Archives``. Its reads see its own changes, which stay in
/// memory until the commit. Unique indexes are checked at the commit.
///
/// Besides the errors listed under ``ArchiveSnapshot``, a call that makes a change throws `readOnly` if the store was
/// opened read-only, and `limit` if a value exceeds `max_size`.
public final class ArchiveTransaction: ArchiveSnapshot {
  private let transaction: Transaction

  init(_ transaction: Transaction, of archives: Archives, catchUp: IndexCatchUp) {
    self.transaction = transaction
    super.init(
      transaction, changedBy: transaction, of: archives.keepingLeftovers(in: LeftoverLog(followsMoves: true)),
      catchUp: catchUp)
  }

  /// Encodes a value now, and saves it under a key when the transaction commits.
  ///
  /// With a `lifetime`, the value expires that long after this call. Without one, any earlier deadline is cleared.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``, and the encoding errors listed under ``Archives``.
  public func save<Value>(_ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil) throws {
    try add(archives.change(to: value, forKey: key, deadline: archives.deadline(after: lifetime)))
  }

  /// Encodes a value now, and saves it in a collection when the transaction commits.
  ///
  /// With a `lifetime`, the value expires that long after this call. Without one, any earlier deadline is cleared.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``, and the encoding errors listed under ``Archives``.
  public func save<Value>(
    _ value: Value, forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration? = nil
  ) throws {
    let key = try archives.storeKey(for: key, in: collection)
    let deadline = archives.deadline(after: lifetime)
    try add(coder(of: collection).change(to: value, forKey: key, indexes: collection.indexes, deadline: deadline))
  }

  /// Saves bytes that are already an archive or a property list, unchecked, when the transaction commits.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``.
  public func saveData(_ data: Data, forKey key: String) throws { try add(Change(key: key, data: data)) }

  /// Replaces a value with one computed from it, and returns the new value. The value keeps its deadline.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``, the decoding and encoding errors listed under
  ///   ``Archives``, and whatever `transform` throws.
  /// - Complexity: One read, and decoding and encoding one value.
  @discardableResult
  public func update<Value>(_ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value) throws
    -> Value
  {
    try update(type, forKey: key, codedBy: archives, indexes: nil, transform)
  }

  /// Replaces a value of a collection with one computed from it, and returns the new value. The value keeps its
  /// deadline.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``, the decoding and encoding errors listed under
  ///   ``Archives``, and whatever `transform` throws.
  /// - Complexity: One read, and decoding and encoding one value.
  @discardableResult
  public func update<Value>(
    forKey key: String, in collection: ArchiveCollection<Value>, _ transform: (Value?) throws -> Value
  ) throws -> Value {
    let key = try archives.storeKey(for: key, in: collection)
    return try update(
      collection.type, forKey: key, codedBy: coder(of: collection), indexes: collection.indexes, transform)
  }

  /// Gives a value a new lifetime when the transaction commits, without writing the value again.
  ///
  /// The new lifetime counts from now. With nil the value never expires, and a lifetime of zero or less removes it.
  ///
  /// - Returns: False if the key has no value or has already expired, in which case nothing changes.
  /// - Throws: The errors listed under ``ArchiveTransaction``, and `unsupported` if the store cannot keep deadlines.
  /// - Complexity: Reads the value and its deadline.
  @discardableResult
  public func touch(forKey key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try withState(key) { _ in try transaction.touch(Key.canonical(key), expiresIn: lifetime) }
  }

  /// Gives a value of a collection a new lifetime when the transaction commits, without writing the value again.
  ///
  /// The new lifetime counts from now. With nil the value never expires, and a lifetime of zero or less removes it.
  ///
  /// - Returns: False if the key has no value or has already expired, in which case nothing changes.
  /// - Throws: The errors listed under ``ArchiveTransaction``, and `unsupported` if the store cannot keep deadlines.
  /// - Complexity: Reads the value and its deadline.
  @discardableResult
  public func touch<Value>(forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration?)
    throws -> Bool
  { try touch(forKey: archives.storeKey(for: key, in: collection), expiresIn: lifetime) }

  /// Removes a key when the transaction commits. Removing an absent key is not an error.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``.
  public func remove(forKey key: String) throws { try add(Change(key: key, data: nil)) }

  /// Removes a key from a collection when the transaction commits. Removing an absent key is not an error.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``.
  public func remove<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws {
    try remove(forKey: archives.storeKey(for: key, in: collection))
  }

  /// Removes all keys that start with `prefix` when the transaction commits.
  ///
  /// In a store that is a folder, files that are not keyed archives and that the store did not write are left alone.
  ///
  /// - Throws: The errors listed under ``ArchiveTransaction``.
  /// - Complexity: Linear in the number of keys, which are all held in memory.
  public func removeAll(prefix: String = "") throws {
    for key in try keys(prefix: prefix) {
      let isOwn = try isChanged(key) || withState { _ in try engine.isOwn(key) }
      if isOwn { try remove(forKey: key) }
    }
  }

  override var changeCount: Int { transaction.changes.count }

  override func isChanged(_ key: String) -> Bool { transaction.isChanged(key) }

  func add(_ change: Change) throws {
    try withState { _ in try transaction.add(change) }
    if change.data == nil { archives.leftovers?.forget(change.key) }
  }

  private func update<Value>(
    _ type: Value.Type, forKey key: String, codedBy coder: Archives, indexes: BoundIndexes<Value>?,
    _ transform: (Value?) throws -> Value
  ) throws -> Value {
    let stored = try read(key)
    let value = try transform(coder.decode(type, from: stored, forKey: key))
    let deadline = stored == nil ? nil : deadline(ofKey: key)
    try add(coder.change(to: value, forKey: key, indexes: indexes, deadline: deadline))
    return value
  }

  /// Returns the deadline with which `update` saves a key: that of this transaction's last save of the key, or else
  /// `.kept`, which leaves the stored deadline as it is.
  private func deadline(ofKey key: String) -> Deadline? {
    guard let earlier = transaction.lastChange(of: key.composed) else { return .kept }
    return earlier.deadline
  }
}
