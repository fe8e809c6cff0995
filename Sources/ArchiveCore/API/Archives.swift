@_exported import ArchiveEngine
@_exported import KeyedArchive

/// An open store, in which you save and load values of any archivable type.
///
///     let archives = try Archives(url: "lmdb:///var/lib/app")
///     try archives.save(contact, forKey: "priya")
///     let priya = try archives.load(Contact.self, forKey: "priya")
///
/// Copies of an `Archives` share the store, and any thread may use them.
///
/// Most calls have two forms. The plain form blocks the calling thread. The `async` form does its I/O on a background
/// thread, but encodes and decodes on the calling task, so models need not be `Sendable`. Where a call's cost is given
/// in *commits*, each is one atomic write that waits for the disk unless the store has `durability=relaxed`.
///
/// Failures are thrown as ``ArchiveError``, and errors from your own closures pass through unchanged. The documentation
/// of each call refers to these groups of error kinds:
///
/// - **Common errors**, from any call that uses the store. `invalidKey`: a key is empty, longer than 1,024 bytes or has
///   a control character. `closed` or `suspended`: the store was closed or suspended. `moved`: the store has moved, or
///   is still being filled. `storage`: the disk or server failed. `corrupt`: the store itself is damaged.
///   `configuration`, `unknownKey` or `unprotected`: the store's layers or encryption keys do not match its data.
/// - **Decoding errors**. `corrupt`: the value is damaged. `typeMismatch`, `missingValue`, `disallowedClass` or
///   `cycle`: it does not fit the requested type. `tooNew`: a later version wrote it. `limit`: it exceeds a limit.
///   `unsupported`: the type cannot be decoded. `model`: the model's own code failed.
/// - **Encoding errors**. `unsupported`: the type cannot be archived. `limit`: the value exceeds a limit. `model`: the
///   model's own code failed. A value that ``unarchiver`` could not load again is refused with that decoding error.
/// - **Write errors**. `readOnly`: the store was opened read-only. `limit`: a value exceeds `max_size` or a cache's
///   capacity. `conflict`: a unique index already has the value. `unsupported`: the store cannot keep a deadline or an
///   index, or a value is saved to a collection whose unique index the caller has not declared with `indexed(by:)`.
///   `outcomeUnknown`: the commit may or may not have happened. After any other error, the commit has not happened.
public struct Archives: Sendable {
  /// The archiver that encodes saved values. Set aliases here.
  ///
  /// The store's `max_size` option limits the encoded size too.
  public var archiver: Archiver { didSet { loadCheck = LoadCheck() } }
  /// The unarchiver that decodes loaded values. List allowed subclasses here.
  ///
  /// Saving a value that this unarchiver could not load again throws an error.
  public var unarchiver: Unarchiver { didSet { loadCheck = LoadCheck() } }
  private var loadCheck = LoadCheck()
  /// Where loads record unknown fields for later saves. It is set only on the temporary copy of `Archives` that a
  /// read-modify-write call uses.
  private(set) var leftovers: LeftoverLog?
  let store: StoreHandle

  /// Creates an `Archives` for a store object that is already open, such as a ``MemoryStore``.
  public init(store: any ArchiveStore) {
    let layers = LayerStack(store, named: "\(type(of: store))")
    let engine = (store as? ExposedStore)?.engine ?? Runtime.shared.engine(for: layers, options: Engine.Options())
    self.init(StoreHandle(MoveFollower(engine), opener: nil, runtime: .shared), format: .binary)
  }

  /// Creates another handle on an open store and its layers, with its own options. The conformance suite uses this.
  package init(store: any ArchiveStore, isReadOnly: Bool, capacity: Int?) {
    let opened = (store as? ExposedStore)?.engine
    var options = opened?.options ?? Engine.Options()
    options.isReadOnly = isReadOnly
    options.capacity = capacity
    let layers = opened?.layers ?? LayerStack(store, named: "\(type(of: store))")
    self.init(store: ExposedStore(Runtime.shared.engine(for: layers, options: options)))
  }

  /// Opens the store that a URL names, using the given backends.
  ///
  /// Opening blocks the thread and may open files or connections. The built-in backends create nothing before the first
  /// write.
  ///
  /// - Parameters:
  ///   - url: The store's URL, such as `lmdb:///var/lib/app`. A bare path means `file:`.
  ///   - next: The URL of a store to which this one may be moved. Once the move has finished, calls go to that store.
  ///   - backends: The backends and layers that the URLs may name.
  /// - Throws: A `configuration` error if the URL, an option or a path is wrong, or if `create=false` is set and the
  ///   store does not exist; `unsupported` if a layer needs a capability that the backend lacks; and whatever the
  ///   backend throws on opening, such as `storage`.
  public init(url: String, next: String? = nil, backends: BackendRegistry) throws {
    try self.init(configuration: StoreConfiguration(url: url, next: next), backends: backends)
  }

  /// Opens the store that a configuration names, using the given backends.
  ///
  /// Opening blocks the thread and may open files or connections. The built-in backends create nothing before the first
  /// write.
  ///
  /// - Throws: A `configuration` error if the URL, an option or a path is wrong, or if `create=false` is set and the
  ///   store does not exist; `unsupported` if a layer needs a capability that the backend lacks; and whatever the
  ///   backend throws on opening, such as `storage`.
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

  /// Opens the store that the process's environment names, using the given backends.
  ///
  /// The store is the URL in `ARCHIVE_STORE_URL`, else the configuration file named by `ARCHIVE_STORE_CONFIG`, else
  /// `defaultURL`. `ARCHIVE_STORE_NEXT` gives the URL of the store to switch to after a move. An empty variable counts
  /// as unset. Opening blocks the thread and may open files or connections. The built-in backends create nothing before
  /// the first write.
  ///
  /// - Throws: A `configuration` error if no store is named or the configuration file cannot be read, and the errors of
  ///   opening a store from a configuration.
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

  /// The optional features that the store's backend has and all its layers pass on.
  public var capabilities: StoreCapabilities { store.follower.engine.storage.capabilities }

  /// Registers the value that `load` and `update` see while a key is absent.
  ///
  /// The fallback applies to all copies of this value. It is encoded now and kept in memory, and is never stored.
  ///
  /// - Throws: An `invalidKey` error if the key is not valid, and the encoding errors listed under ``Archives``.
  public func register<Value>(fallback value: Value, forKey key: String) throws {
    let key = try store.screening { try Key.canonical(key) }
    let data = try encode(value, forKey: key)
    store.fallbacks.withLock { $0[key] = data }
  }

  /// Returns the collection with the given name, whose values all have one type. This does not access the store.
  public func collection<Value>(_ name: String, of type: Value.Type) -> ArchiveCollection<Value> {
    ArchiveCollection(name: name, of: type, archives: self)
  }

  /// Closes the store for all copies of this value, releasing its files and connections.
  ///
  /// This ends all observations, and blocks until running calls have finished. Later calls throw `closed`. If you call
  /// it from the closure of another call, the store closes when that call ends. Closing is optional: the store is also
  /// released with the last copy.
  ///
  /// - Throws: Whatever the backend throws on closing.
  public func close() throws { try store.close() }

  /// Returns a copy that records the unknown fields of loaded values in `log`, and writes them back when it saves under
  /// the same key.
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

  /// Decodes a value, and attaches its unknown fields to its revision, so that a save conditional on that revision can
  /// write them back.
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
