import StoreSupport
import Synchronization

/// Counts a store's running calls, so that closing can refuse new ones and wait for the rest.
final class Admission: Sendable {
  /// A call that is running a user's closure on this thread, inside another such call or not.
  private final class Scope {
    let admission: Admission
    let outer = Admission.scope.value

    init(_ admission: Admission) { self.admission = admission }
  }

  private enum Phase { case draining, closing, closed }

  private static let scope = ThreadLocal<Scope>()
  private static var closedBit: Int { 1 << (Int.bitWidth - 2) }

  private let calls = Atomic(0)
  private let closesLater = Atomic(false)
  private let phase = Monitor(Phase.draining)
  private let closeStore: @Sendable () throws -> Void

  init(closeStore: @escaping @Sendable () throws -> Void) { self.closeStore = closeStore }

  var isClosed: Bool { calls.load(ordering: .acquiring) >= Self.closedBit }

  @inline(__always)
  func admit<Result>(_ call: () throws -> Result) throws -> Result {
    defer { if calls.subtract(1, ordering: .acquiringAndReleasing).newValue == Self.closedBit { wakeClosers() } }
    guard calls.add(1, ordering: .acquiringAndReleasing).newValue < Self.closedBit else {
      throw ArchiveError.closedStore
    }
    return try call()
  }

  /// Admits a call whose closure may itself close the store. That takes effect when the call ends.
  func admitClosure<Result>(_ call: () throws -> Result) throws -> Result {
    let outcome = Swift.Result { try admit { try Self.scope.withValue(Scope(self), call) } }
    if closesLater.exchange(false, ordering: .acquiringAndReleasing) { try close() }
    return try outcome.get()
  }

  func close() throws {
    calls.bitwiseOr(Self.closedBit, ordering: .acquiringAndReleasing)
    guard
      !sequence(first: Self.scope.value, next: { $0?.outer.map(Optional.some) }).contains(where: {
        $0?.admission === self
      })
    else {
      return closesLater.store(true, ordering: .releasing)
    }
    let isFirst = phase.withLock(when: { $0 != .closing && calls.load(ordering: .acquiring) == Self.closedBit }) {
      phase in
      defer { if phase == .draining { phase = .closing } }
      return phase == .draining
    }
    guard isFirst else { return }
    defer {
      phase.withLock { $0 = .closed }
      phase.wakeAll()
    }
    try closeStore()
  }

  private func wakeClosers() {
    phase.withLock { _ in }
    phase.wakeAll()
  }
}
