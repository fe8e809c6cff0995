/// Saves and loads values of any archivable type in a store. Copies share the store, and any thread may use them.
///
///     let archives = try Archives(url: "lmdb:///var/lib/app")
///     try archives.save(contact, forKey: "priya")
///     let priya = try archives.load(Contact.self, forKey: "priya")
public struct Archives: Sendable {
  /// Encodes what is saved. Set aliases here. The store's option `max_size` bounds the result too.
  public var archiver: Archiver
  /// Decodes what is loaded. List allowed subclasses here.
  public var unarchiver: Unarchiver
  let store: GuardedStore

  /// Uses a store that is already open.
  public init(store: any ArchiveStore) {
    self.init(GuardedStore(store, isReadOnly: false, limits: ArchiveLimits()), format: .binary)
  }

  /// Opens the store that a URL names. A bare path means `file:`.
  public init(url: String, backends: BackendRegistry) throws {
    try self.init(configuration: StoreConfiguration(url: url), backends: backends)
  }

  /// Opens the store that a configuration names.
  public init(configuration: StoreConfiguration, backends: BackendRegistry) throws {
    let (store, settings) = try naming(nil) { try backends.open(configuration) }
    self.init(GuardedStore(store, isReadOnly: settings.isReadOnly, limits: settings.limits), format: settings.format)
  }

  private init(_ store: GuardedStore, format: ArchiveFormat) {
    self.store = store
    archiver = Archiver(format: format, limits: store.limits)
    unarchiver = Unarchiver(limits: store.limits)
  }

  /// Opens the URL in `ARCHIVE_STORE_URL`, else the file named by `ARCHIVE_STORE_CONFIG`, else the default URL.
  public static func fromEnvironment(default defaultURL: String? = nil, backends: BackendRegistry) throws -> Archives {
    let environment = ProcessInfo.processInfo.environment.filter { !$0.value.isEmpty }
    if environment["ARCHIVE_STORE_URL"] == nil, let path = environment["ARCHIVE_STORE_CONFIG"] {
      return try Archives(configuration: StoreConfiguration(contentsOfFile: path), backends: backends)
    }
    guard let url = environment["ARCHIVE_STORE_URL"] ?? defaultURL else {
      throw ArchiveError(
        .configuration, "no store is configured",
        remedy: "Set ARCHIVE_STORE_URL to a URL, or ARCHIVE_STORE_CONFIG to a file.")
    }
    return try Archives(url: url, backends: backends)
  }

  /// The value under a key, else its registered fallback, else nil. A value that cannot be read throws.
  public func load<Value>(_ type: Value.Type, forKey key: String) throws -> Value? {
    try decode(store.read(key), forKey: key)
  }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``. Fallbacks do not count.
  public func loadWithRevision<Value>(_ type: Value.Type, forKey key: String) throws -> (
    value: Value, revision: Revision
  )? {
    try store.read(key).map { (try decode($0.data, forKey: key), $0.revision) }
  }

  /// The stored archive itself.
  public func loadData(forKey key: String) throws -> Data? { try store.read(key)?.data }

  /// Whether a value is stored under a key. Fallbacks do not count.
  public func contains(key: String) throws -> Bool { try store.contains(key) }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try store.keys(prefix: prefix, after: after, limit: limit)
  }

  /// Sets what `load` and `update` see while a key is absent. It is never stored.
  public func register<Value>(fallback value: Value, forKey key: String) throws {
    let (key, data) = (try Key.canonical(key), try encode(value, forKey: key))
    store.fallbacks.withLock { $0[key] = data }
  }

  /// Saves a value. When this returns, the value is on disk.
  public func save<Value>(_ value: Value, forKey key: String, if condition: WriteCondition? = nil) throws {
    try saveData(encode(value, forKey: key), forKey: key, if: condition)
  }

  /// Saves bytes that are an archive or a property list already, unchanged and unchecked.
  public func saveData(_ data: Data, forKey key: String, if condition: WriteCondition? = nil) throws {
    try store.apply(StoreBatch(key: key, data: data, condition: condition))
  }

  /// Removes a key, if it is there.
  public func remove(forKey key: String, if condition: WriteCondition? = nil) throws {
    try store.apply(StoreBatch(key: key, data: nil, condition: condition))
  }

  /// Removes, in one batch, all keys that start with `prefix` now.
  public func removeAll(prefix: String = "") throws { try store.removeAll(prefix: prefix) }

  /// Makes all the changes that `build` asks for, or none of them, also across a crash.
  public func batch(_ build: (inout ArchiveBatch) throws -> Void) throws { try store.apply(collect(build)) }

  /// Replaces a value with one computed from it, atomically across threads and processes.
  ///
  /// `transform` runs again if another writer came first, so it should have no side effects.
  @discardableResult
  public func update<Value>(_ type: Value.Type, forKey key: String, _ transform: (Value?) throws -> Value) throws
    -> Value
  {
    func attempt() throws -> Value? {
      let (value, batch) = try replacement(for: store.read(key), key: key, transform)
      return try store.applyUnlessConflict(batch) ? value : nil
    }
    if let value = try attempt() { return value }
    return try store.turns.withTurn(on: key) {
      for pause in Backoff() {
        if pause > 0 { Thread.sleep(forTimeInterval: pause) }
        if let value = try attempt() { return value }
      }
      throw Backoff.exhausted(key: key)
    }
  }

  /// The values of one type under one name, with keys of their own.
  public func collection<Value>(_ name: String, of type: Value.Type) -> ArchiveCollection<Value> {
    ArchiveCollection(name: name, archives: self)
  }

  /// Writes a consistent copy of the store to a new path, where the backend can.
  public func backup(to path: String) throws { try store.backup(to: path) }

  /// Gives unused space back, where the backend can.
  public func compact() throws { try store.compact() }

  /// Gives up files and connections now, for all copies of this value. Otherwise the last copy does so.
  public func close() throws { try store.close() }

  func encode<Value>(_ value: Value, forKey key: String) throws -> Data {
    try naming(key) { try archiver.encode(value) }
  }

  func decode<Value>(_ data: Data, forKey key: String) throws -> Value {
    try naming(key) { try unarchiver.decode(Value.self, from: data) }
  }

  func decode<Value>(_ stored: StoredValue?, forKey key: String) throws -> Value? {
    guard let data = stored?.data ?? store.fallbacks.withLock({ $0[key] }) else { return .none }
    return .some(try decode(data, forKey: key) as Value)
  }

  func collect(_ build: (inout ArchiveBatch) throws -> Void) rethrows -> StoreBatch {
    var batch = ArchiveBatch(archives: self)
    try build(&batch)
    return batch.contents
  }

  func replacement<Value>(for stored: StoredValue?, key: String, _ transform: (Value?) throws -> Value) throws -> (
    Value, StoreBatch
  ) {
    let value = try transform(decode(stored, forKey: key))
    let condition: WriteCondition = stored.map { .unchanged(since: $0.revision) } ?? .absent
    return (value, StoreBatch(key: key, data: try encode(value, forKey: key), condition: condition))
  }
}
