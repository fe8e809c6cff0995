import StoreSupport

/// The one retry loop. It runs some work again after a stale read, and after nothing else.
///
/// `@unchecked Sendable` is safe because one call uses it, and passes it from thread to thread without sharing it.
package final class Retry: @unchecked Sendable {
  /// Far beyond what contention causes.
  private static var maxAttempts: Int { 10_000 }
  /// For a closure that even the lock does not help, such as one that spoils its own reads.
  private static var maxHopelessAttempts: Int { 300 }
  private static var maxLostLocks: Int { 4 }
  /// On a remote store, work gets this many reservations of what it uses before it may keep all writers out.
  private static var maxReservations: Int { 4 }

  /// Counts from 1.
  package private(set) var attempt = 1
  /// Set while other writers are kept out for this attempt.
  package private(set) var lock: WriteLock?
  /// Set if the store is remote.
  let memory: CallMemory?
  private let storage: Storage
  private let key: String?
  private let takesLock: Bool
  private let expectsRivals: Bool
  private var lostLocks = 0
  private var reservationCount = 0
  private var longestAttempt = Duration.zero

  /// With `takesLock`, work that keeps losing races gets the write lock, so that it always gets through. That is for a
  /// user's closure, which must never run inside the store's own exclusive write.
  package convenience init(on storage: Storage, key: String? = nil, takesLock: Bool = false) {
    self.init(on: storage, key: key, takesLock: takesLock, memory: nil)
  }

  /// `memory` is that of a call which this work is a part of.
  init(on storage: Storage, key: String? = nil, takesLock: Bool, expectsRivals: Bool = false, memory: CallMemory?) {
    self.expectsRivals = expectsRivals
    self.memory = memory ?? storage.memory.map(CallMemory.init)
    self.storage = storage
    self.key = key
    self.takesLock = takesLock
  }

  deinit { lock?.release() }

  package func run<Result>(_ work: (Retry) throws -> Result) throws -> Result {
    defer { lock?.release() }
    while true {
      do {
        return try takesLock ? attempting { try work(self) } : work(self)
      } catch is StaleRead {
        try prepareNextAttempt()
      }
    }
  }

  /// Runs a user's closure. This and ``prepareNextAttempt()`` are the loop's halves, for a caller that has to `await`.
  package func attempting<Result>(_ closure: () throws -> Result) rethrows -> Result {
    if let lock { return try lock.whileRunning(closure) }
    let start = storage.environment.uptime
    defer {
      // A commit's wait for other writers says nothing of how long a lock would be needed.
      let end = memory?.sendTimes.first { $0 >= start } ?? storage.environment.uptime
      longestAttempt = max(longestAttempt, end - start)
    }
    return try closure()
  }

  /// Waits until the work should run again.
  package func prepareNextAttempt() throws {
    if let lock = lock.take() {
      lock.release()
      if lock.keepsAllWritersOut { lostLocks += 1 }
    }
    let isHopeless = lostLocks >= Self.maxLostLocks
    guard attempt < (isHopeless ? Self.maxHopelessAttempts : Self.maxAttempts) else {
      throw ArchiveError(
        .conflict, "what the closure read changed during each of its runs",
        remedy: "Make sure that it does not change those keys through the outer Archives.", key: key)
    }
    attempt += 1
    let wantsLock = takesLock && !isHopeless && attempt > attemptsBeforeLocking
    if attempt > 2, !(wantsLock && storage.canLock) {
      // A random pause lets rivals fall out of step.
      let pause = min(.microseconds(200) * attempt, Duration.milliseconds(5)) * storage.environment.random()
      try StoreCall.waiting { storage.environment.sleep(for: pause) }
    }
    if wantsLock { try takeLock() }
  }

  /// A reservation holds back few writers, so it can come sooner. A large batch would only lose again, and slowly.
  private var attemptsBeforeLocking: Int {
    guard let memory else { return 3 }
    return expectsRivals || memory.footprint?.conditions.count ?? 0 > 1000 ? 1 : 2
  }

  private func takeLock() throws {
    let lease = max(.milliseconds(500), longestAttempt * 4)
    guard let memory, reservationCount < Self.maxReservations else {
      self.memory?.forget()
      lock = try WriteLock(on: storage, lease: lease * (1 << lostLocks))
      return
    }
    reservationCount += 1
    // Without one, the attempts so far have failed before their commits, and not for a rival's.
    guard let footprint = memory.footprint else { return }
    let reservation = try WriteLock(on: storage, lease: lease * (1 << (reservationCount - 1)), reserving: footprint)
    lock = reservation
    do {
      if let state = reservation.state { try memory.refresh(from: state) }
    } catch is StaleRead {
      memory.forget()
    }
  }
}
