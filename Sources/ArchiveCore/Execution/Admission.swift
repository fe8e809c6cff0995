import StoreSupport
import Synchronization

/// Counts a store's running calls, so that closing can refuse new ones and wait for the rest.
final class Admission: Sendable {
  /// One admitted call that runs a user's closure. If that closure closes the store, that takes effect when the call ends.
  final class Ticket: Sendable {
    fileprivate let admission: Admission
    private let isValid = Atomic(true)

    init(_ admission: Admission) throws {
      try admission.enter()
      self.admission = admission
    }

    deinit { if isValid.load(ordering: .relaxed) { admission.leave() } }

    func running<Result>(_ closure: () throws -> Result) rethrows -> Result {
      try Admission.scope.withValue(Scope(admission), closure)
    }

    /// Runs the rest of the call, and gives the ticket back.
    func ending<Result>(with body: () throws -> Result) throws -> Result {
      let outcome = Swift.Result { try running(body) }
      if isValid.exchange(false, ordering: .relaxed) { admission.leave() }
      if admission.closesLater.exchange(false, ordering: .acquiringAndReleasing) { try admission.close() }
      return try outcome.get()
    }
  }

  /// A closure that is running on this thread, inside another or not.
  private final class Scope {
    let admission: Admission
    let outer = Admission.scope.value

    init(_ admission: Admission) { self.admission = admission }

    func isInside(_ other: Admission) -> Bool { admission === other || outer?.isInside(other) == true }
  }

  private enum Phase { case draining, closing, closed }

  private static let scope = ThreadLocal<Scope>()
  private static var closedBit: Int { 1 << (Int.bitWidth - 2) }

  private let calls = Atomic(0)
  private let closesLater = Atomic(false)
  private let phase = Monitor(Phase.draining)
  private let environment: any Environment
  private let closeStore: @Sendable () throws -> Void

  init(environment: any Environment, closeStore: @escaping @Sendable () throws -> Void) {
    self.environment = environment
    self.closeStore = closeStore
  }

  var isClosed: Bool { calls.load(ordering: .acquiring) >= Self.closedBit }

  @inline(__always)
  func admit<Result>(_ call: () throws -> Result) throws -> Result {
    try enter()
    defer { leave() }
    return try call()
  }

  func admitClosure<Result>(_ call: () throws -> Result) throws -> Result { try Ticket(self).ending(with: call) }

  func close() throws {
    calls.bitwiseOr(Self.closedBit, ordering: .acquiringAndReleasing)
    guard Self.scope.value?.isInside(self) != true else { return closesLater.store(true, ordering: .releasing) }
    func isDrained(_ phase: Phase) -> Bool { phase != .closing && calls.load(ordering: .acquiring) == Self.closedBit }
    let isFirst = environment.wait(on: phase, upTo: nil, until: isDrained) { phase in
      guard phase == .draining else { return false }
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

  @inline(__always)
  private func enter() throws {
    guard calls.add(1, ordering: .acquiringAndReleasing).newValue >= Self.closedBit else { return }
    leave()
    throw ArchiveError.closedStore
  }

  @inline(__always)
  private func leave() {
    guard calls.subtract(1, ordering: .acquiringAndReleasing).newValue == Self.closedBit else { return }
    // Taking the lock makes sure that a closer is either waiting already, or has yet to look at the count.
    phase.withLock { _ in }
    phase.wakeAll()
  }
}
