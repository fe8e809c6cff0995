import StoreSupport

/// An open store, with all that the copies of one `Archives` share.
final class StoreHandle: Sendable {
  let follower: MoveFollower
  /// Nil for a store that was not opened from a URL.
  let opener: StoreOpener?
  let runtime: Runtime
  let admission: Admission
  let observers: ObserverScheduler
  let operations: Operations
  let probe = Probe()
  let updaters = TaskQueues()
  let fallbacks = Monitor<[String: Data]>([:])
  /// By the key of the preference that each overrides.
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

  /// Runs a call to the engine, unless the store is closed. After a move, it runs again at the next store.
  @inline(__always)
  func admitting<Value>(_ key: String? = nil, _ body: (Engine) throws -> Value) throws -> Value {
    try naming(key) { try admission.admit { try follower.run(body) } }
  }

  /// The same for long work, which may call a user's closure for its progress.
  func maintaining<Value>(_ body: (Engine) throws -> Value) throws -> Value {
    try naming(nil) { try admission.admitMaintenance { try follower.run(body) } }
  }

  /// For an error that can reach a user's code before an operation ends, or outside any.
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

  /// Commits a write for a call that has been admitted. Throws a stale read if `reads` no longer hold.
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
        return try naming(write.onlyKey) { throw error }
      }
      write.conditions = conditions
      return try commit(write, to: engine, given: reads)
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
  /// A user's arguments for a page of entries. Throws for the position of a query, which would pass for some key.
  static func page(in base: String, prefix: String, after: String?, limit: Int, descending: Bool) throws -> KeyScan {
    guard after.flatMap(QueryPosition.init) == nil else {
      throw ArchiveError(.invalidKey, "the position is from a query", remedy: "Pass it to after(_:) of that query.")
    }
    return KeyScan(in: base, prefix, after, limit, descending)
  }

  /// A user's arguments, within a collection's prefix. They cannot reach reserved keys.
  init(in base: String, _ prefix: String = "", _ after: String? = nil, _ limit: Int = .max, _ descending: Bool = false)
  {
    let prefix = (base + prefix).composed
    let isPossible = prefix.utf8.first ?? 0x20 >= 0x20
    self.init(
      prefix: prefix, after: after.map { (base + $0).composed }, limit: isPossible ? limit : 0, descending: descending)
  }
}
