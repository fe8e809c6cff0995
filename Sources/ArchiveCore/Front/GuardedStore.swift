import StoreSupport

/// The checks that stand once above all backends, and the state that copies of one `Archives` share.
final class GuardedStore: Sendable {
  let records: RecordKeeper
  let admission: Admission
  let observers: Observers
  let operations: Operations
  let probe = Probe()
  let turns = Turn.Queue()
  let updaters = TaskQueues()
  let fallbacks = Monitor<[String: Data]>([:])
  /// By the key of the preference that each overrides.
  let launchArguments = Monitor<[String: String]>([:])
  let readLane = StorageThreads.Lane(writes: false)
  let writeLane = StorageThreads.Lane(writes: true)

  init(_ records: RecordKeeper) {
    self.records = records
    operations = Operations(hidesKeys: records.hidesKeys)
    admission = Admission(closeStore: records.store.close)
    observers = Observers(of: records, admission: admission)
  }

  var limits: ArchiveLimits { records.limits }

  @inline(__always)
  func admitting<Value>(_ key: String? = nil, _ body: () throws -> Value) throws -> Value {
    try naming(key) { try admission.admit(body) }
  }

  /// For an error that can reach a user's code before an operation ends, or outside any.
  @inline(__always)
  func screening<Value>(_ key: String? = nil, _ body: () throws -> Value) throws -> Value {
    try operations.screening { try naming(key, body) }
  }

  func read(_ key: String) throws -> StoredValue? {
    try admitting(key) { try limits.checked(records.read(Key.canonical(key)), forKey: key) }
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    try admitting { try zip(keys, records.read(keys.map(Key.canonical))).map { try limits.checked($1, forKey: $0) } }
  }

  func contains(_ key: String) throws -> Bool { try admitting(key) { try records.contains(Key.canonical(key)) } }

  func keys(prefix: String, after: String?, limit: Int) throws -> [String] {
    try admitting {
      limit > 0 ? try records.keys(in: KeyRange(prefix: prefix.composed, after: after?.composed, limit: limit)) : []
    }
  }

  /// For reads of our own, which may be repeated.
  func withState<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try admitting { try records.withState(body) }
  }

  func apply(_ commit: consuming Commit, reads: ReadSet? = nil) throws {
    try admitting(commit.onlyKey) { try applyAdmitted(&commit, reads: reads, turn: nil) }
  }

  func applyAdmitted(_ commit: inout Commit, reads: ReadSet?, turn: Turn?) throws {
    try records.checkWritable()
    try commit.normalise(limits: limits)
    guard !commit.batch.changes.isEmpty || !commit.batch.conditions.isEmpty else { return }
    Contender.noteWrite()
    try records.apply(commit, reads: reads, turn: turn)
    Meter.count(bytes: commit.batch.changes.reduce(0) { $0 + ($1.data?.count ?? 0) })
  }

  /// For a write that keeps the records right by itself.
  func maintain<Result>(_ body: (RecordKeeper) throws -> Result) throws -> Result {
    try admission.admitClosure {
      try records.checkWritable()
      Contender.noteWrite()
      return try body(records)
    }
  }

  func close() throws {
    observers.close()
    try admission.close()
  }
}

/// Adds the key to an error. One of another type comes from a third party's backend.
@inline(__always)
func naming<Value>(_ key: String?, _ body: () throws -> Value) throws -> Value {
  do {
    return try body()
  } catch var error as ArchiveError {
    error.key = error.key ?? key
    throw error
  } catch let error where !(error is CancellationError) {
    var wrapped = ArchiveError(
      .storage, "the backend threw \(type(of: error))", remedy: "See underlyingError.", key: key)
    wrapped.underlyingError = error
    throw wrapped
  }
}

extension ArchiveLimits {
  @inline(__always)
  func checked(_ value: StoredValue?, forKey key: String) throws -> StoredValue? {
    try naming(key) { try checkSize(value?.data.count ?? 0) }
    return value
  }
}

extension ArchiveError {
  /// The error for any use of a store after it was closed.
  public static var closedStore: ArchiveError {
    ArchiveError(.closed, "the store was closed", remedy: "Open it again.")
  }
}
