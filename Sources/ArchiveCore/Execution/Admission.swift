import StoreSupport
import Synchronization

/// Counts a store's running calls, so that closing or suspending it can refuse new calls and wait for the rest.
final class Admission: Sendable {
  /// The admission of one call that runs a user's closure.
  ///
  /// If that closure closes the store, the store cannot wait for the call. It is closed when the call ends instead.
  final class Ticket: Sendable {
    fileprivate let admission: Admission
    private let isValid = Atomic(true)

    init(_ admission: Admission) throws {
      try admission.enter()
      self.admission = admission
    }

    deinit { if isValid.load(ordering: .relaxed) { admission.leave() } }

    /// Runs one part of the call on the current thread.
    func running<Result>(_ closure: () throws -> Result) rethrows -> Result {
      try Admission.scope.withValue(Scope(admission)) { try admission.stopSignal.covering(closure) }
    }

    /// Runs the last part of the call, and then stops counting it as running.
    func ending<Result>(with body: () throws -> Result) throws -> Result {
      let outcome = Swift.Result { try running(body) }
      let wasValid = isValid.exchange(false, ordering: .relaxed)
      if wasValid { admission.leave() }
      let mustClose = admission.closesLater.exchange(false, ordering: .acquiringAndReleasing)
      if mustClose { try admission.close() }
      return try outcome.get()
    }
  }

  /// A user's closure that is running on the current thread. `outer` is the closure that it was called from, if any.
  private final class Scope {
    let admission: Admission
    let outer = Admission.scope.value

    init(_ admission: Admission) { self.admission = admission }

    func isInside(_ other: Admission) -> Bool { admission === other || outer?.isInside(other) == true }
  }

  private enum Phase { case open, closing, closed }

  private static let scope = ThreadLocal<Scope>()
  private static var closedBit: Int { 1 << (Int.bitWidth - 2) }
  private static var suspendedBit: Int { closedBit >> 1 }
  private static var countMask: Int { suspendedBit - 1 }

  /// The number of running calls, with two flags above it. One atomic step thus counts a call and checks the flags.
  private let calls = Atomic(0)
  private let closesLater = Atomic(false)
  private let phase = Monitor(Phase.open)
  private let stopSignal = StopSignal()
  private let environment: any Environment
  private let closeStore: @Sendable () throws -> Void

  init(environment: any Environment, closeStore: @escaping @Sendable () throws -> Void) {
    self.environment = environment
    self.closeStore = closeStore
  }

  /// The error that a new call would get now, or nil if it would be admitted.
  var refusal: ArchiveError? { Self.refusal(at: calls.load(ordering: .acquiring)) }

  /// Runs a call, unless the store is closed or suspended.
  @inline(__always)
  func admit<Result>(_ call: () throws -> Result) throws -> Result {
    try enter()
    defer { leave() }
    return try stopSignal.covering(call)
  }

  /// Runs a call that may run a user's closure, unless the store is closed or suspended.
  func admitClosure<Result>(_ call: () throws -> Result) throws -> Result { try Ticket(self).ending(with: call) }

  /// Runs maintenance, which may use two stores by nesting two of these calls. Suspending either store then stops it.
  func admitMaintenance<Result>(_ call: () throws -> Result) throws -> Result {
    let eitherSignal = StopSignal(anyOf: [stopSignal, StopSignal.current].compactMap(\.self))
    return try admitClosure { try eitherSignal.covering(call) }
  }

  /// Refuses new calls for good, waits for the running ones, and closes the store once.
  func close() throws {
    calls.bitwiseOr(Self.closedBit, ordering: .acquiringAndReleasing)
    if isInsideClosure {
      closesLater.store(true, ordering: .releasing)
      return
    }
    func isDrained(_ phase: Phase) -> Bool { phase != .closing && runningCount == 0 }
    let isFirst = environment.wait(on: phase, upTo: nil, until: isDrained) { phase in
      guard phase == .open else { return false }
      phase = .closing
      return true
    }
    guard isFirst else { return }
    defer {
      phase.withLock { $0 = .closed }
      phase.wakeAll()
    }
    try closeStore()
  }

  /// Refuses new calls until ``resume()``, and asks long work to stop. It does not wait.
  func beginSuspending() throws {
    // A filter or an index closure has no scope of its own, but runs under the stop signal of its call.
    guard !isInsideClosure, StopSignal.current !== stopSignal else {
      throw ArchiveError(
        .unsupported, "a store cannot be suspended from inside one of its own calls",
        remedy: "Call suspend() after the closure has returned.")
    }
    setSuspended(true)
  }

  /// Waits for the running calls, and then runs `releaseLocks`. It returns early if the store is resumed meanwhile.
  func finishSuspending(releaseLocks: () throws -> Void) throws {
    func isOver(_ phase: Phase) -> Bool { phase != .closing && (runningCount == 0 || !isSuspended) }
    let mustRelease = environment.wait(on: phase, upTo: nil, until: isOver) { phase in
      guard phase == .open, isSuspended else { return false }
      // The release counts as a running call, so that the store is not closed under it.
      calls.add(1, ordering: .acquiringAndReleasing)
      return true
    }
    guard mustRelease else { return }
    defer { leave() }
    try releaseLocks()
  }

  func resume() { setSuspended(false) }

  private var runningCount: Int { calls.load(ordering: .acquiring) & Self.countMask }
  private var isSuspended: Bool { calls.load(ordering: .acquiring) & Self.suspendedBit != 0 }
  private var isInsideClosure: Bool { Self.scope.value?.isInside(self) == true }

  private static func refusal(at state: Int) -> ArchiveError? {
    if state & closedBit != 0 { return .closedStore }
    return state & suspendedBit != 0 ? .suspendedStore : nil
  }

  private func setSuspended(_ isSuspended: Bool) {
    // The lock keeps the flag and the signal in step when one thread suspends and another resumes.
    phase.withLock { _ in
      stopSignal.set(isRaised: isSuspended)
      if isSuspended {
        calls.bitwiseOr(Self.suspendedBit, ordering: .acquiringAndReleasing)
      } else {
        calls.bitwiseAnd(~Self.suspendedBit, ordering: .acquiringAndReleasing)
      }
    }
    phase.wakeAll()
  }

  @inline(__always)
  private func enter() throws {
    let state = calls.add(1, ordering: .acquiringAndReleasing).newValue
    guard state > Self.countMask, let refusal = Self.refusal(at: state) else { return }
    leave()
    throw refusal
  }

  @inline(__always)
  private func leave() {
    let state = calls.subtract(1, ordering: .acquiringAndReleasing).newValue
    let isAwaited = state > Self.countMask && state & Self.countMask == 0
    guard isAwaited else { return }
    // Taking the lock makes sure that the waiting thread either sleeps already, or has yet to look at the count.
    phase.withLock { _ in }
    phase.wakeAll()
  }
}
