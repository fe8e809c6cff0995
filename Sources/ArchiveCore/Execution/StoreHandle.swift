import StoreSupport

/// An open store, and all the state that the copies of one `Archives` share.
final class StoreHandle: Sendable {
  let follower: MoveFollower
  /// Opens further engines for a move. It is nil for a store that was not opened from a URL.
  let opener: StoreOpener?
  let runtime: Runtime
  let admission: Admission
  let observers: ObserverScheduler
  let operations: Operations
  let probe = Probe()
  let updaters = TaskQueues()
  /// The encoded values of `register(fallback:forKey:)`, by key.
  let fallbacks = Monitor<[String: Data]>([:])
  /// The launch arguments that override preferences, by the preference's key.
  let launchArguments = Monitor<[String: String]>([:])
  let readLane = StorageThreads.Lane(writes: false)
  let writeLane = StorageThreads.Lane(writes: true)
  let limits: ArchiveLimits

  init(_ follower: MoveFollower, opener: StoreOpener?, runtime: Runtime) {
    self.follower = follower
    self.opener = opener
    self.runtime = runtime
    limits = follower.first.options.limits
    operations = Operations(hidesKeys: follower.first.options.hidesKeys, environment: runtime.environment)
    admission = Admission(environment: runtime.environment, closeStore: follower.close)
    observers = ObserverScheduler(following: follower, runtime: runtime, admission: admission)
  }

  /// Runs `body` on the current engine, and adds `key` to its error. Throws if the store is closed. If the store turns
  /// out to have moved, `body` runs again on the next store.
  @inline(__always)
  func admitting<Value>(_ key: String? = nil, _ body: (Engine) throws -> Value) throws -> Value {
    try naming(key) { try admission.admit { try follower.run(body) } }
  }

  /// Works like `admitting`, for long work that may call a user's closure, such as `progress`. That closure may close
  /// the store without deadlocking.
  func maintaining<Value>(_ body: (Engine) throws -> Value) throws -> Value {
    try naming(nil) { try admission.admitMaintenance { try follower.run(body) } }
  }

  /// Runs `body`, and adds `key` to its error, or removes any key if `hide_keys` is set. Use it for errors that reach a
  /// user's code before an operation ends, or outside any operation.
  @inline(__always)
  func screening<Value>(_ key: String? = nil, _ body: () throws -> Value) throws -> Value {
    try operations.screening { try naming(key, body) }
  }

  func read(_ key: String) throws -> StoredValue? {
    try admitting(key) { try limits.checked($0.read(Key.canonical(key)), forKey: key) }
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    try admitting { try $0.read(keys.map(Key.canonical)) }
  }

  /// Checks and commits a write, for a call that has already been admitted. Throws `StaleRead` if `reads` no longer
  /// hold.
  ///
  /// After a conflict, it tries again if the conditions name revisions from before a move and can be converted.
  func commit(
    _ write: consuming Write, to engine: Engine, given reads: ReadSet = ReadSet(), under lock: WriteLock? = nil
  )
    throws
  {
    var write = write
    do {
      try engine.checkWritable()
      try write.normalise(limits: engine.options.limits)
      guard write.changesAnything || !write.conditions.isEmpty else { return }
      try engine.apply(write, given: reads, under: lock)
    } catch let error as ArchiveError where error.kind == .conflict {
      guard let conditions = try follower.translating(write.conditions, for: engine) else {
        try naming(write.onlyKey) { throw error }
        return
      }
      write.conditions = conditions
      try commit(write, to: engine, given: reads)
      return
    } catch {
      try naming(write.onlyKey) { throw error }
    }
    Meter.count(bytes: write.changes.reduce(0) { $0 + ($1.data?.count ?? 0) })
  }

  @Sendable func close() throws {
    observers.close()
    try admission.close()
  }
}

extension ArchiveLimits {
  @inline(__always)
  func checked(_ value: StoredValue?, forKey key: String) throws -> StoredValue? {
    try naming(key) { try checkSize(value?.data.count ?? 0) }
    return value
  }
}

extension KeyScan {
  /// Returns the scan for a user's `entries` call. Throws `invalidKey` if `after` is a query's position, which would
  /// otherwise be taken for a key and give the wrong page.
  static func page(in base: String, prefix: String, after: String?, limit: Int, descending: Bool) throws -> KeyScan {
    guard after.flatMap(QueryPosition.init) == nil else {
      throw ArchiveError(.invalidKey, "the position is from a query", remedy: "Pass it to after(_:) of that query.")
    }
    return KeyScan(in: base, prefix, after, limit, descending)
  }

  /// Creates a scan from a user's arguments, within `base`, which is a collection's prefix or empty. A prefix that
  /// starts with a control character gives an empty scan, so users cannot list reserved keys.
  init(in base: String, _ prefix: String = "", _ after: String? = nil, _ limit: Int = .max, _ descending: Bool = false)
  {
    let prefix = (base + prefix).composed
    let isPossible = prefix.utf8.first ?? 0x20 >= 0x20
    self.init(
      prefix: prefix, after: after.map { (base + $0).composed }, limit: isPossible ? limit : 0, descending: descending)
  }
}
