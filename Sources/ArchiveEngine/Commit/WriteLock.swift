import StoreSupport

/// A lock that keeps other writers out while a user's closure runs, so that the closure stops losing races.
///
/// It is the store's exclusive write or, on a remote store, possibly a reservation of some keys. A separate thread
/// holds it, and reads and commits on behalf of the closure. If that thread gets no request for the length of the
/// lease, it releases the lock, so a closure that waits for another writer cannot deadlock.
///
/// Correctness never depends on the lock: the commit still checks everything that was read.
package final class WriteLock: Sendable {
  /// The locks that are waiting for one store, in the order of their requests. One thread serves them in turn.
  final class Queue: Sendable {
    fileprivate let waiting = Monitor<(locks: [WriteLock], hasThread: Bool)>(([], false))

    /// Waits until the thread that holds these locks has ended the last of them.
    func waitUntilIdle(in environment: any Environment) {
      environment.wait(on: waiting, upTo: nil, until: { !$0.hasThread }, then: { _ in })
    }
  }

  /// A read or a commit for the lock's thread to carry out.
  ///
  /// `@unchecked Sendable` is safe because the sender is blocked until the request is done or dropped.
  private struct Request: @unchecked Sendable {
    /// Returns nil for a read. If it returns a batch, the store applies that and the lock ends.
    let run: (any StoreSnapshot) throws -> StoreBatch?
  }

  private struct State {
    var isGranted = false
    var isWanted = true
    var request: Request?
    var outcome: Result<Void, any Error>?
  }

  /// The lock of the closure that the current thread is running, if any.
  private static let current = ThreadLocal<WriteLock>()

  private let storage: Storage
  private let lease: Duration
  /// A batch that names the keys and ranges to reserve. Nil for a lock on the whole store.
  private let footprint: StoreBatch?
  private let monitor = Monitor(State())

  /// Blocks until the lock is granted. On a store without exclusive writes, it excludes only this handle's other
  /// `WriteLock`s.
  init(on storage: Storage, lease: Duration, reserving footprint: StoreBatch? = nil) throws {
    self.storage = storage
    self.lease = lease
    self.footprint = footprint
    // A reservation gets its own queue and thread, since reservations of different keys must not wait for each other.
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

  /// A snapshot that reads under the lock, or nil if the store has no exclusive writes. Reads throw `StaleRead` once
  /// the lock has ended.
  var state: (any StoreSnapshot)? { storage.canLock ? LockedState(lock: self) : nil }

  var keepsAllWritersOut: Bool { storage.canLock && footprint == nil }

  /// Releases the current thread's lock on `storage`, if it has one. Call this before work that would otherwise wait
  /// for that lock's lease to run out.
  package static func releaseIfHeld(on storage: Storage) {
    if let lock = current.value, lock.storage === storage { lock.release() }
  }

  /// How long the current thread may wait for another thread to take over some work, and still keep its lock.
  ///
  /// It is a twentieth of the lease, and the lease grows with each lost lock. Nil if the thread has no lock.
  package static var graceOfCurrent: Duration? { current.value.map { $0.lease / 20 } }

  func whileRunning<Result>(_ closure: () throws -> Result) rethrows -> Result {
    try Self.current.withValue(self, closure)
  }

  /// Applies a batch and ends the lock. Throws `StaleRead`, without trying the batch, if the lock had ended already.
  func apply(_ makeBatch: @escaping (any StoreSnapshot) throws -> StoreBatch) throws {
    let isSent = send(Request(run: makeBatch))
    guard isSent else { throw StaleRead() }
    try wait { $0.outcome != nil }?.get()
  }

  func release() {
    monitor.withLock { $0.isWanted = false }
    monitor.wakeAll()
  }

  /// The body of the lock's thread, which holds each queued lock in turn and ends when the queue is empty.
  private static func serve(_ queue: Queue) {
    while let lock = queue.waiting.withLock({ waiting in
      waiting.hasThread = !waiting.locks.isEmpty
      return waiting.hasThread ? waiting.locks.removeFirst() : nil
    }) {
      let outcome = Result {
        guard lock.monitor.withLock({ $0.isWanted }) else { return }
        if !lock.storage.canLock {
          _ = try lock.hold(lock.storage.latest)
        } else if let footprint = lock.footprint {
          try lock.storage.store.apply(reserving: footprint, for: lock.lease, lock.hold)
        } else {
          try lock.storage.store.applyExclusively(lock.hold)
        }
      }
      lock.monitor.withLock { $0 = State(isWanted: false, outcome: outcome) }
      lock.monitor.wakeAll()
    }
    queue.waiting.wakeAll()
  }

  /// Serves requests until one returns a batch, the lock is released or the lease runs out.
  ///
  /// A request that returns a batch is not cleared, because the store may start over and ask for the batch again.
  private func hold(_ state: any StoreSnapshot) throws -> StoreBatch {
    monitor.withLock { $0.isGranted = true }
    while true {
      monitor.wakeAll()
      let request = storage.environment.wait(on: monitor, upTo: lease, until: { $0.request != nil || !$0.isWanted }) {
        $0.isWanted = $0.request != nil
        return $0.request
      }
      guard let request else { return StoreBatch() }
      let batch = try request.run(state)
      if let batch { return batch }
      monitor.withLock { $0.request = nil }
    }
  }

  /// Passes a request to the lock's thread, and blocks until it is done. Returns false if the lock had ended already.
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

  /// A snapshot that forwards each read to the thread that holds the lock.
  private struct LockedState: StoreSnapshot {
    let lock: WriteLock

    func read(_ key: String) throws -> StoredValue? { try ask { try $0.read(key) } }
    func read(_ keys: [String]) throws -> [StoredValue?] { try ask { try $0.read(keys) } }
    func contains(_ key: String) throws -> Bool { try ask { try $0.contains(key) } }
    func keys(in scan: KeyScan) throws -> [String] { try ask { try $0.keys(in: scan) } }
    func count(in scan: KeyScan) throws -> Int { try ask { try $0.count(in: scan) } }

    func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
      guard lock.storage.isRemote, !keys.isEmpty || !listings.isEmpty else { return }
      // Ignore errors: if the lock has ended, the next read reports that. Do not prefetch scans, because
      // `LockedState.scan` splits them into smaller ones.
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
      // A `conflict` from a read means that the store itself has ended the lock.
      if case .failure(let error as ArchiveError) = answer, error.kind == .conflict { throw StaleRead() }
      return try answer.get()
    }
  }
}
