import StoreSupport

/// The store's exclusive write, held on behalf of a user's closure. On a remote store it can be a reservation of some keys.
///
/// A thread of its own holds it, and reads and commits for the closure. If that thread hears nothing for the length of
/// the lease it lets go, so a closure that waits for another writer cannot hang. Correctness never depends on the lock:
/// the commit checks what was read, as always.
package final class WriteLock: Sendable {
  /// The locks of one store, in the order in which they were asked for.
  final class Queue: Sendable {
    fileprivate let waiting = Monitor<(locks: [WriteLock], hasThread: Bool)>(([], false))

    /// Waits until the thread that holds these locks has ended the last of them.
    func waitUntilIdle(in environment: any Environment) {
      environment.wait(on: waiting, upTo: nil, until: { !$0.hasThread }, then: { _ in })
    }
  }

  /// `@unchecked Sendable` is safe because the sender is blocked until the request is done or dropped.
  private struct Request: @unchecked Sendable {
    /// Giving a batch ends the hold.
    let run: (any StoreSnapshot) throws -> StoreBatch?
  }

  private struct State {
    var isGranted = false
    var isWanted = true
    var request: Request?
    var outcome: Result<Void, any Error>?
  }

  /// The lock of the closure that this thread is running.
  private static let current = ThreadLocal<WriteLock>()

  private let storage: Storage
  private let lease: Duration
  /// Nil unless this is a reservation.
  private let footprint: StoreBatch?
  private let monitor = Monitor(State())

  /// Waits for the lock. Where the store has no exclusive writes, it only keeps out this handle's other locks.
  init(on storage: Storage, lease: Duration, reserving footprint: StoreBatch? = nil) throws {
    self.storage = storage
    self.lease = lease
    self.footprint = footprint
    // Reservations of different keys must not wait for each other.
    let queue = footprint == nil ? storage.lockQueue : Queue()
    try queue.waiting.withLock { waiting in
      if !waiting.hasThread { try storage.environment.startThread { Self.serve(queue) } }
      waiting.hasThread = true
      waiting.locks.append(self)
    }
    do {
      try StoreCall.waiting { try wait { $0.isGranted || $0.outcome != nil }?.get() }
    } catch {
      release()
      throw error
    }
  }

  /// The state under the lock, if it keeps other writers out. Once the lock is gone, reading it throws a stale read.
  var state: (any StoreSnapshot)? { storage.canLock ? LockedState(lock: self) : nil }

  var keepsAllWritersOut: Bool { storage.canLock && footprint == nil }

  /// Ends the lock of the closure that this thread is running, before a wait that could only end with its lease.
  package static func releaseIfHeld(on storage: Storage) {
    if let lock = current.value, lock.storage === storage { lock.release() }
  }

  /// How long this thread may wait for another to take over some work, and keep its lock. It grows with each lost lock.
  package static var graceOfCurrent: Duration? { current.value.map { $0.lease / 20 } }

  func whileRunning<Result>(_ closure: () throws -> Result) rethrows -> Result {
    try Self.current.withValue(self, closure)
  }

  /// Applies a batch, and lets go. Throws a stale read if the lock was gone, so that nothing was tried.
  func apply(_ makeBatch: @escaping (any StoreSnapshot) throws -> StoreBatch) throws {
    guard send(Request(run: makeBatch)) else { throw StaleRead() }
    try wait { $0.outcome != nil }?.get()
  }

  func release() {
    monitor.withLock { $0.isWanted = false }
    monitor.wakeAll()
  }

  private static func serve(_ queue: Queue) {
    while let lock = queue.waiting.withLock({ waiting in
      waiting.hasThread = !waiting.locks.isEmpty
      return waiting.hasThread ? waiting.locks.removeFirst() : nil
    }) {
      let outcome = Result {
        guard lock.monitor.withLock({ $0.isWanted }) else { return }
        guard lock.storage.canLock else { return _ = try lock.hold(lock.storage.latest) }
        guard let footprint = lock.footprint else { return try lock.storage.store.applyExclusively(lock.hold) }
        try lock.storage.store.apply(reserving: footprint, for: lock.lease, lock.hold)
      }
      lock.monitor.withLock { $0 = State(isWanted: false, outcome: outcome) }
      lock.monitor.wakeAll()
    }
    queue.waiting.wakeAll()
  }

  /// The request that gives a batch stays in its place, since the store may ask for the batch again.
  private func hold(_ state: any StoreSnapshot) throws -> StoreBatch {
    monitor.withLock { $0.isGranted = true }
    while true {
      monitor.wakeAll()
      let request = storage.environment.wait(on: monitor, upTo: lease, until: { $0.request != nil || !$0.isWanted }) {
        $0.isWanted = $0.request != nil
        return $0.request
      }
      guard let request else { return StoreBatch() }
      if let batch = try request.run(state) { return batch }
      monitor.withLock { $0.request = nil }
    }
  }

  /// Returns when the request is done. False if the lock was gone.
  private func send(_ request: Request) -> Bool {
    let isSent = monitor.withLock { state in
      if state.isWanted { state.request = request }
      return state.isWanted
    }
    monitor.wakeAll()
    wait { $0.request == nil }
    return isSent
  }

  @discardableResult
  private func wait(until isReady: (State) -> Bool) -> Result<Void, any Error>? {
    storage.environment.wait(on: monitor, upTo: nil, until: isReady) { $0.outcome }
  }

  private struct LockedState: StoreSnapshot {
    let lock: WriteLock

    func read(_ key: String) throws -> StoredValue? { try ask { try $0.read(key) } }
    func read(_ keys: [String]) throws -> [StoredValue?] { try ask { try $0.read(keys) } }
    func contains(_ key: String) throws -> Bool { try ask { try $0.contains(key) } }
    func keys(in scan: KeyScan) throws -> [String] { try ask { try $0.keys(in: scan) } }
    func count(in scan: KeyScan) throws -> Int { try ask { try $0.count(in: scan) } }

    func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
      guard lock.storage.isRemote, !keys.isEmpty || !listings.isEmpty else { return }
      // If the lock is gone, the next read will say so. Scans are left out, since this state makes them in steps.
      _ = try? ask { $0.prefetch(keys: keys, listings: listings, scans: []) }
    }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      var cursor = Cursor(scan)
      while let items = try ask({ try cursor.nextScanned(in: $0) }), try items.entries().allSatisfy(visit) {}
    }

    private func ask<Answer>(_ question: @escaping (any StoreSnapshot) throws -> Answer) throws -> Answer {
      var answer = Result<Answer, any Error>.failure(StaleRead())
      _ = lock.send(
        Request { state in
          answer = Result { try question(state) }
          return nil
        })
      // A store says with a conflict that it has ended the lock itself.
      if case .failure(let error as ArchiveError) = answer, error.kind == .conflict { throw StaleRead() }
      return try answer.get()
    }
  }
}
