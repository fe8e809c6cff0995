/// A state with changes of its own, which its reads see. They are committed together when the closure returns.
public final class ArchiveTransaction: ArchiveSnapshot {
  private(set) var batch: ArchiveBatch
  private let overlay: Overlay

  init(over state: any StoreSnapshot, of archives: Archives) {
    (batch, overlay) = (ArchiveBatch(archives: archives), Overlay(state))
    super.init(overlay, of: archives)
  }

  /// Saves a value, as it is now. With a `lifetime` it expires.
  public func save<Value>(_ value: Value, forKey key: String, expiresIn lifetime: Duration? = nil) throws {
    try change { try $0.save(value, forKey: key, expiresIn: lifetime) }
  }

  /// Saves a value in a collection of the same store. With a `lifetime` it expires.
  public func save<Value>(
    _ value: Value, forKey key: String, in collection: ArchiveCollection<Value>, expiresIn lifetime: Duration? = nil
  ) throws {
    try change { try $0.save(value, forKey: key, in: collection, expiresIn: lifetime) }
  }

  /// Saves bytes that are an archive or a property list already.
  public func saveData(_ data: Data, forKey key: String) throws { try change { $0.saveData(data, forKey: key) } }

  /// Replaces a value with one computed from it. Its deadline stays.
  @discardableResult
  public func update<Value>(_ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value) throws
    -> Value
  {
    try keepingDeadline(transform(load(type, forKey: key)), forKey: key, indexes: [])
  }

  /// Replaces a value of a collection with one computed from it. Its deadline stays.
  @discardableResult
  public func update<Value>(
    forKey key: String, in collection: ArchiveCollection<Value>, _ transform: (Value?) throws -> Value
  ) throws -> Value {
    let value = try transform(load(forKey: key, in: collection))
    return try keepingDeadline(value, forKey: collection.storeKey(for: key), indexes: collection.indexes)
  }

  /// Removes a key, if it is there.
  public func remove(forKey key: String) throws { try change { $0.remove(forKey: key) } }

  /// Removes a key from a collection of the same store, if it is there.
  public func remove<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws {
    try change { try $0.remove(forKey: key, in: collection) }
  }

  /// Removes all keys that start with `prefix`. In a folder, it leaves the files that are no archives and not the store's.
  public func removeAll(prefix: String = "") throws {
    for key in try keys(prefix: prefix) {
      let isOwn = try overlay.changes[key] != nil || withState { _ in try archives.store.records.isOwn(key) }
      if isOwn { try remove(forKey: key) }
    }
  }

  override func changedKeys(in scan: KeyScan) -> [String] { overlay.changed(in: scan).map(\.key) }

  /// `add` makes one change at most.
  func change(_ add: (inout ArchiveBatch) throws -> Void) throws {
    let records = archives.store.records
    try withState { _ in try records.checkWritable() }
    var own = ArchiveBatch(archives: archives)
    try add(&own)
    try archives.store.screening { try own.commit.normalise(limits: records.limits) }
    for change in own.commit.batch.changes {
      let extras = own.commit.extras[change.key]
      batch.commit.add(change, extras, indexes: own.commit.indexes)
      overlay.changes[change.key] = .some(extras?.deadline.time.map { $0 <= records.now } == true ? nil : change.data)
    }
  }

  private func keepingDeadline<Value>(_ value: Value, forKey key: String, indexes: [BoundIndex<Value>]) throws -> Value
  {
    let data = try archives.encode(value, forKey: key)
    var deadline = Deadline.kept
    if let earlier = overlay.changes[key.composed] {
      deadline = earlier.flatMap { _ in batch.commit.extras[key]?.deadline } ?? .none
    }
    try change { $0.add(data, of: value, forKey: key, indexes: indexes, deadline: deadline) }
    return value
  }
}
