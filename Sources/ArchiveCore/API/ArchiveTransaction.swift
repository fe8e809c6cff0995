/// A state with changes of its own, which its reads see. They are committed together when the closure returns.
public final class ArchiveTransaction: ArchiveSnapshot {
  private let transaction: Transaction

  init(_ transaction: Transaction, of archives: Archives, catchUp: IndexCatchUp) {
    self.transaction = transaction
    super.init(
      transaction, changedBy: transaction, of: archives.keepingLeftovers(in: LeftoverLog(followsMoves: true)),
      catchUp: catchUp)
  }

  /// Saves a value, as it is now. With a `lifetime` it expires.
  public func save<Value>(_ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil) throws {
    try add(archives.change(to: value, forKey: key, deadline: archives.deadline(after: lifetime)))
  }

  /// Saves a value in a collection of the same store. With a `lifetime` it expires.
  public func save<Value>(
    _ value: Value, forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration? = nil
  ) throws {
    let key = try archives.storeKey(for: key, in: collection)
    let deadline = archives.deadline(after: lifetime)
    try add(coder(of: collection).change(to: value, forKey: key, indexes: collection.indexes, deadline: deadline))
  }

  /// Saves bytes that are an archive or a property list already.
  public func saveData(_ data: Data, forKey key: String) throws { try add(Change(key: key, data: data)) }

  /// Replaces a value with one computed from it. Its deadline stays.
  @discardableResult
  public func update<Value>(_ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value) throws
    -> Value
  {
    try update(type, forKey: key, codedBy: archives, indexes: nil, transform)
  }

  /// Replaces a value of a collection with one computed from it. Its deadline stays.
  @discardableResult
  public func update<Value>(
    forKey key: String, in collection: ArchiveCollection<Value>, _ transform: (Value?) throws -> Value
  ) throws -> Value {
    let key = try archives.storeKey(for: key, in: collection)
    return try update(
      collection.type, forKey: key, codedBy: coder(of: collection), indexes: collection.indexes, transform)
  }

  /// Gives a value a new lifetime from now, or with nil an endless one. False if the key has no value.
  @discardableResult
  public func touch(forKey key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try withState(key) { _ in try transaction.touch(Key.canonical(key), expiresIn: lifetime) }
  }

  /// The same for a value in a collection of the same store.
  @discardableResult
  public func touch<Value>(forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration?)
    throws -> Bool
  { try touch(forKey: archives.storeKey(for: key, in: collection), expiresIn: lifetime) }

  /// Removes a key, if it is there.
  public func remove(forKey key: String) throws { try add(Change(key: key, data: nil)) }

  /// Removes a key from a collection of the same store, if it is there.
  public func remove<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws {
    try remove(forKey: archives.storeKey(for: key, in: collection))
  }

  /// Removes all keys that start with `prefix`. In a folder, it leaves the files that are no archives and not the store's.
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

  /// That of a key's value, which may be one that this transaction has saved.
  private func deadline(ofKey key: String) -> Deadline? {
    guard let earlier = transaction.lastChange(of: key.composed) else { return .kept }
    return earlier.deadline
  }
}
