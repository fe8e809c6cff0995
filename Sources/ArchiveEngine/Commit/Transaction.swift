/// A state of the store with a transaction's uncommitted changes on top, so that it reads its own writes.
package final class Transaction: StoreSnapshot {
  private struct ScanBounds: Hashable {
    let lower: [UInt8]
    let upper: [UInt8]
    let isDescending: Bool

    init(_ scan: KeyScan) {
      lower = scan.lowerBound
      upper = scan.upperBound
      isDescending = scan.isDescending
    }
  }

  /// The state that the transaction started from, without expired values and without its own changes.
  package let base: any StoreSnapshot
  /// The saves and removals so far, in the order in which they were made.
  package private(set) var changes: [Change] = []
  private let engine: Engine
  /// The new deadlines that `touch` has given to keys which this transaction has not saved or removed.
  private var touches: [String: Touch] = [:]
  /// The earliest stored deadline that `touch` has replaced.
  private var earliestRenewedDeadline = Int64.max
  /// Maps each changed key to the position of its last change in `changes`.
  private var positions = SortedMap<Int>()
  private var savedValues = SortedMap<Data>()
  /// Maps a scan to the last of the consecutive stored keys at its start that this transaction has replaced or removed.
  ///
  /// Listings skip those keys. Otherwise a transaction that removes one value after another from the front of a range
  /// would list all the earlier keys again each time.
  private var replacedRuns: [ScanBounds: String] = [:]

  fileprivate init(over base: any StoreSnapshot, engine: Engine) {
    self.base = base
    self.engine = engine
  }

  package func add(_ change: Change) throws {
    try engine.checkWritable()
    var write = Write([change])
    try write.normalise(limits: engine.options.limits)
    var change = write.changes[0]
    if !touches.isEmpty, let touch = touches.removeValue(forKey: change.key), change.keepsDeadline {
      change.replaceDeadline(with: touch.time)
    }
    positions[change.key] = changes.count
    savedValues[change.key] = engine.isHiddenAtOnce(change) ? nil : change.data
    changes.append(change)
  }

  /// Replaces the deadline of a key's value, or clears it if `lifetime` is nil. Returns false if the key has no value.
  /// The key must be normalised.
  package func touch(_ key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try engine.checkWritable()
    try engine.require(.records, for: "a deadline")
    guard try contains(key) else { return false }
    if let lifetime, lifetime <= .zero {
      // The value expires at once, for this transaction and for later readers, so remove it.
      try add(Change(key: key, data: nil))
      return true
    }
    if lastChange(of: key)?.keepsDeadline != false, let stored = try engine.deadline(ofKey: key, in: base) {
      earliestRenewedDeadline = min(earliestRenewedDeadline, stored)
    }
    let time = lifetime.map(engine.expiry.time)
    if let position = positions[key] {
      changes[position].replaceDeadline(with: time)
    } else {
      touches[key] = Touch(key: key, time: time)
      engine.noteUse(of: key)
    }
    return true
  }

  /// Returns the deadline of a normalised key as this transaction sees it, or nil if it has no deadline or no value.
  package func deadline(ofKey key: String) throws -> Int64? {
    if let touch = touches[key] { return touch.time }
    guard let change = lastChange(of: key), !change.keepsDeadline else {
      return try engine.deadline(ofKey: key, in: base)
    }
    return savedValues[key] == nil ? nil : change.deadline?.time
  }

  /// Whether the old deadline of a touched value has passed while the transaction was running.
  fileprivate var renewsTooLate: Bool { earliestRenewedDeadline < .max && earliestRenewedDeadline <= engine.expiry.now }

  fileprivate var write: Write {
    var write = Write(changes)
    write.hiddenKeys = engine.keysFoundHidden(in: base)
    write.touches = touches.values.sorted { $0.key < $1.key }
    return write
  }

  package func lastChange(of key: String) -> Change? { positions[key].map { changes[$0] } }

  package func isChanged(_ key: String) -> Bool { positions[key] != nil }

  /// Returns `scan` without the leading keys that `noteReplaced(through:atStartOf:)` has recorded as replaced.
  func skippingReplaced(_ scan: KeyScan) -> KeyScan {
    var rest = scan
    if let last = replacedRuns[ScanBounds(scan)] { rest.resume(after: last.utf8, count: 0) }
    return rest
  }

  func noteReplaced(through key: String, atStartOf scan: KeyScan) { replacedRuns[ScanBounds(scan)] = key }

  package func read(_ key: String) throws -> StoredValue? {
    try isChanged(key) ? savedValues[key].map { StoredValue($0) } : base.read(key)
  }

  package func read(_ keys: [String]) throws -> [StoredValue?] {
    var unchanged = try base.read(keys.filter { !isChanged($0) })[...]
    return try keys.map { isChanged($0) ? try read($0) : unchanged.removeFirst() }
  }

  package func contains(_ key: String) throws -> Bool {
    try isChanged(key) ? savedValues[key] != nil : base.contains(key)
  }

  package func keys(in scan: KeyScan) throws -> [String] {
    guard hasChanges(in: scan) else { return try base.keys(in: scan) }
    var rest = skippingReplaced(scan)
    rest.limit = .max
    var cursor = Cursor(rest)
    var keys: [String] = []
    var pageSize = min(scan.limit, Cursor.pageSize)
    while keys.count < scan.limit, let page = try cursor.nextKeys(in: base, atMost: pageSize) {
      if keys.isEmpty, let last = page.prefix(while: isChanged).last { noteReplaced(through: last, atStartOf: scan) }
      keys += page.filter { !isChanged($0) }
      pageSize = min(pageSize * 2, Cursor.pageSize)
    }
    keys += savedValues.entries(in: scan).map(\.key)
    return Array(keys.sorted { scan.isDescending ? $0 > $1 : $0 < $1 }.prefix(scan.limit))
  }

  package func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    guard hasChanges(in: scan) else { return try base.scan(scan, visit: visit) }
    var cursor = Cursor(scan)
    while try cursor.hasMore(in: self, pageSize: 1000), let items = try cursor.next(in: self) {
      for item in items {
        guard try item.value.map({ try visit(item.key, $0) }) ?? true else { return }
      }
    }
  }

  package func count(in scan: KeyScan) throws -> Int {
    try hasChanges(in: scan) ? countKeyByKey(in: scan) : base.count(in: scan)
  }

  private func hasChanges(in scan: KeyScan) -> Bool { !positions.entries(in: scan.limited(to: 1)).isEmpty }
}

extension Engine {
  /// Runs `body` once on a consistent state, and returns its result, its changes and the reads that they depend on.
  ///
  /// This does not commit the changes, but it may first remove expired values in commits of its own. It throws
  /// `StaleRead` if the attempt has to be repeated.
  package func runTransaction<Result>(in retry: Retry, _ body: (Transaction) throws -> Result) throws -> (
    result: Result, write: Write, reads: ReadSet
  ) {
    if retry.lock == nil { try catchUpBeforeTransaction() }
    return try storage.withOneState(in: retry, forWrite: true) { state in
      let recorder = storage.recorder(of: state)
      let hadRecords = storage.mayHoldRecords
      if !hadRecords { state.prefetch(keys: [Catalog.key]) }
      let (transaction, result) = try recorder.unlessStale {
        try withVisible(recorder) { visible in
          let transaction = Transaction(over: visible, engine: self)
          return (transaction, try body(transaction))
        }
      }
      // On a store without reserved records, listings skipped the check for expired values. Read the catalog, so that
      // the commit fails if the store has gained a catalog since.
      if storage.keepsRecords, !hadRecords, recorder.reads.hasRanges { _ = try recorder.read(Catalog.key) }
      // `touch` must not revive a value that others may have seen expire. Retry only once, though: with many values,
      // one could expire during every attempt.
      if retry.attempt == 1, transaction.renewsTooLate { throw StaleRead() }
      var reads = recorder.reads
      reads.memory = retry.memory
      return (result, transaction.write, reads)
    }
  }

  /// Reads a key's visible value for a read-modify-write, and returns it with the reads that the write must depend on.
  package func readForUpdate(_ key: String, in update: Retry) throws -> (value: StoredValue?, reads: ReadSet) {
    func read(from state: any StoreSnapshot) throws -> (StoredValue?, ReadSet) {
      let recorder = Recorder(state, keepingRevisionsUpTo: .max)
      let value = try visible(recorder).read(key)
      var reads = recorder.reads
      reads.memory = update.memory
      return (value, reads)
    }
    return try Retry(on: storage).run { retry in
      // If the update's lock or snapshot is lost during the read, repeat just the read, without that lock or snapshot.
      let source = retry.attempt == 1 ? update : retry
      guard storage.isRemote else { return try read(from: source.lock?.state ?? storage.latest) }
      return try storage.withOneState(in: source, forWrite: true, read)
    }
  }
}
