@_exported import ArchiveEngine
@_exported import KeyedArchive

/// Saves and loads values of any archivable type in a store. Copies share the store, and any thread may use them.
///
///     let archives = try Archives(url: "lmdb:///var/lib/app")
///     try archives.save(contact, forKey: "priya")
///     let priya = try archives.load(Contact.self, forKey: "priya")
public struct Archives: Sendable {
  /// Encodes what is saved. Set aliases here. The store's option `max_size` bounds the result too.
  public var archiver: Archiver { didSet { loadCheck = LoadCheck() } }
  /// Decodes what is loaded. List allowed subclasses here. A value that it could not load is refused when it is saved.
  public var unarchiver: Unarchiver { didSet { loadCheck = LoadCheck() } }
  private var loadCheck = LoadCheck()
  /// Set on the copy with which a call loads values and saves them again.
  private(set) var leftovers: LeftoverLog?
  let store: StoreHandle

  /// Uses a store that is already open.
  public init(store: any ArchiveStore) {
    let layers = LayerStack(store, named: "\(type(of: store))")
    let engine = (store as? ExposedStore)?.engine ?? Runtime.shared.engine(for: layers, options: Engine.Options())
    self.init(StoreHandle(MoveFollower(engine), opener: nil, runtime: .shared), format: .binary)
  }

  /// One more handle on an open store and its layers, with options of its own. For checking the store.
  package init(store: any ArchiveStore, isReadOnly: Bool, capacity: Int?) {
    let opened = (store as? ExposedStore)?.engine
    var options = opened?.options ?? Engine.Options()
    options.isReadOnly = isReadOnly
    options.capacity = capacity
    let layers = opened?.layers ?? LayerStack(store, named: "\(type(of: store))")
    self.init(store: ExposedStore(Runtime.shared.engine(for: layers, options: options)))
  }

  /// Opens the store that a URL names. A bare path means `file:`.
  ///
  /// With `next`, calls go on at that store once this one has been moved there.
  public init(url: String, next: String? = nil, backends: BackendRegistry) throws {
    try self.init(configuration: StoreConfiguration(url: url, next: next), backends: backends)
  }

  /// Opens the store that a configuration names.
  public init(configuration: StoreConfiguration, backends: BackendRegistry) throws {
    try self.init(configuration: configuration, backends: backends, runtime: .shared)
  }

  package init(configuration: StoreConfiguration, backends: BackendRegistry, runtime: Runtime) throws {
    let opener = try StoreOpener(configuration, backends: backends, runtime: runtime)
    let (follower, settings) = try naming(nil, opener.openFirst)
    self.init(StoreHandle(follower, opener: opener, runtime: runtime), format: settings.format)
  }

  private init(_ store: StoreHandle, format: ArchiveFormat) {
    self.store = store
    archiver = Archiver(format: format, limits: store.limits)
    unarchiver = Unarchiver(limits: store.limits)
  }

  /// Opens the URL in `ARCHIVE_STORE_URL`, else the file named by `ARCHIVE_STORE_CONFIG`, else the default URL.
  ///
  /// `ARCHIVE_STORE_NEXT` gives the URL of the store to go on with after a move.
  public static func fromEnvironment(default defaultURL: String? = nil, backends: BackendRegistry) throws -> Archives {
    let environment = ProcessInfo.processInfo.environment.filter { !$0.value.isEmpty }
    var configuration: StoreConfiguration
    if environment["ARCHIVE_STORE_URL"] == nil, let path = environment["ARCHIVE_STORE_CONFIG"] {
      configuration = try StoreConfiguration(contentsOfFile: path)
    } else if let url = environment["ARCHIVE_STORE_URL"] ?? defaultURL {
      configuration = StoreConfiguration(url: url)
    } else {
      throw ArchiveError(
        .configuration, "no store is configured",
        remedy: "Set ARCHIVE_STORE_URL to a URL, or ARCHIVE_STORE_CONFIG to a file.")
    }
    if let next = environment["ARCHIVE_STORE_NEXT"] {
      configuration.next = StoreConfiguration(url: next).anchoredAtWorkingDirectory
    }
    return try Archives(configuration: configuration, backends: backends)
  }

  /// What the store can do, through all its layers.
  public var capabilities: StoreCapabilities { store.follower.engine.storage.capabilities }

  /// Sets what `load` and `update` see while a key is absent. It is never stored.
  public func register<Value>(fallback value: Value, forKey key: String) throws {
    let key = try store.screening { try Key.canonical(key) }
    let data = try encode(value, forKey: key)
    store.fallbacks.withLock { $0[key] = data }
  }

  /// The values of one type under one name, with keys of their own.
  public func collection<Value>(_ name: String, of type: Value.Type) -> ArchiveCollection<Value> {
    ArchiveCollection(name: name, of: type, archives: self)
  }

  /// Waits for running calls, ends observers, and gives up files and connections, for all copies of this value.
  ///
  /// Without it, the last copy gives them up.
  public func close() throws { try store.close() }

  /// A copy that saves each value with the unknown fields of the one that it has loaded from the same key.
  func keepingLeftovers(in log: LeftoverLog? = LeftoverLog()) -> Archives {
    var copy = self
    copy.leftovers = log
    return copy
  }

  func encode<Value>(_ value: Value, forKey key: String, with log: LeftoverLog? = nil) throws -> Data {
    let predecessors = (log ?? leftovers)?.predecessors(of: Value.self, forKey: key)
    var data = try store.screening(key) {
      try loadCheck.encode(value, after: predecessors, with: archiver, for: unarchiver)
    }
    Checksum.add(to: &data)
    return data
  }

  func decode<Value>(_ type: Value.Type, from data: Data, forKey key: String) throws -> Value {
    Meter.count(bytes: data.count)
    return try store.screening(key) {
      try store.limits.checkSize(data.count)
      guard try Checksum.check(data) == .wrappedBytes, let bytes = DataEntry.unwrap(data) else {
        guard let leftovers, !Unarchiver.mayBePlainText(type) else {
          return try unarchiver.decodeStored(type, from: data)
        }
        var found: Leftovers?
        let value = try unarchiver.decode(type, from: data) { found = $0 }
        leftovers.set(found, of: Value.self, forKey: key)
        return value
      }
      try Checksum.check(bytes)
      return try unarchiver.decode(type, from: bytes)
    }
  }

  func decode<Value>(_ type: Value.Type, from stored: StoredValue?, forKey key: String) throws -> Value? {
    guard let data = stored?.data ?? store.fallbacks.withLock({ $0[key] }) else { return .none }
    return .some(try decode(type, from: data, forKey: key) as Value)
  }

  /// The revision carries the value's unknown fields to the save that is made on its condition.
  func decodeWithRevision<Value>(_ type: Value.Type, from stored: StoredValue, forKey key: String) throws -> (
    value: Value, revision: Revision
  ) {
    let log = leftovers ?? LeftoverLog()
    let value: Value = try keepingLeftovers(in: log).decode(type, from: stored.data, forKey: key)
    var revision = stored.revision
    if !log.isEmpty { revision.attachment = log }
    return (value, revision)
  }

  func decode<Value>(_ type: Value.Type, from values: [StoredValue?], forKeys keys: [String]) throws -> [String: Value]
  {
    var found = [String: Value](minimumCapacity: keys.count)
    for (key, stored) in zip(keys, values) { found[key] = try decode(type, from: stored, forKey: key) as Value? }
    return found
  }

  func decode<Value>(_ type: Value.Type, from entries: [StoredEntry], dropping prefix: String = "") throws
    -> [ArchiveEntry<Value>]
  {
    try entries.map {
      ArchiveEntry(key: $0.droppingBytes(prefix.utf8.count), value: try decode(type, from: $1.data, forKey: $0))
    }
  }
}
