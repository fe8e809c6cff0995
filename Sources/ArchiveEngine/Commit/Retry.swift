import StoreSupport

/// The engine's retry loop, which runs work again after a `StaleRead` and after no other error.
///
/// It pauses between attempts, and can take a `WriteLock` for work that keeps losing races.
///
/// `@unchecked Sendable` is safe because one call uses it, and passes it from thread to thread without sharing it.
package final class Retry: @unchecked Sendable {
  /// The limit on attempts, which is far higher than contention alone ever needs.
  private static var maxAttempts: Int { 10_000 }
  /// The lower limit for work that fails even under the lock, such as a closure that changes the keys it has read.
  private static var maxHopelessAttempts: Int { 300 }
  /// After this many failed attempts under a store-wide lock, the work counts as hopeless and gets no more locks.
  private static var maxLostLocks: Int { 4 }
  /// On a remote store, how many attempts may lock just their own keys, which is called a reservation, before an
  /// attempt locks out all writers.
  private static var maxReservations: Int { 4 }

  /// The number of the current attempt, starting at 1.
  package private(set) var attempt = 1
  /// The lock that keeps other writers out during this attempt, if one has been taken.
  package private(set) var lock: WriteLock?
  /// What the attempts have learnt about a remote store. Nil for a local store.
  let memory: CallMemory?
  private let storage: Storage
  private let key: String?
  private let takesLock: Bool
  private let expectsRivals: Bool
  private var lostLocks = 0
  private var reservationCount = 0
  private var longestAttempt = Duration.zero

  /// Creates a retry loop. `key` is only used in the error that is thrown when it gives up.
  ///
  /// With `takesLock`, work that keeps losing races gets a `WriteLock`, so that it cannot starve. Use that for a user's
  /// closure, which must never run inside the store's own exclusive write.
  package convenience init(on storage: Storage, key: String? = nil, takesLock: Bool = false) {
    self.init(on: storage, key: key, takesLock: takesLock, memory: nil)
  }

  /// Pass `memory` to share what an enclosing call has learnt about a remote store. With `expectsRivals`, work on a
  /// remote store takes its lock after the first failed attempt.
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

  /// Runs one attempt of a user's closure under the current lock. Without a lock it times the attempt, to choose the
  /// lease of a later `WriteLock`.
  ///
  /// A caller that has to `await` builds its own loop from this and `prepareNextAttempt()`.
  package func attempting<Result>(_ closure: () throws -> Result) rethrows -> Result {
    if let lock { return try lock.whileRunning(closure) }
    let start = storage.environment.uptime
    defer {
      // Stop the clock when the commit is sent. The commit's wait for other writers says nothing about the lease that
      // is needed.
      let end = memory?.sendTimes.first { $0 >= start } ?? storage.environment.uptime
      longestAttempt = max(longestAttempt, end - start)
    }
    return try closure()
  }

  /// Prepares a retry: releases the lock, and then pauses or takes a new lock as needed. Throws `conflict` after too
  /// many attempts.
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
      // Pause for a random time, so that competing writers do not collide again.
      let pause = min(.microseconds(200) * attempt, Duration.milliseconds(5)) * storage.environment.random()
      try StoreCall.waiting { storage.environment.sleep(for: pause) }
    }
    if wantsLock { try takeLock() }
  }

  /// How many attempts run without a lock.
  ///
  /// On a remote store a `WriteLock` at first reserves only some keys and blocks few writers, so it is taken sooner. A
  /// large batch gets the lock after its first attempt, because the batch would probably lose again, and is slow to
  /// send.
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
    // No batch has been refused yet. The attempts failed before their commits, so there is nothing to reserve.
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
