import Synchronization

/// Asks the long work of one store to stop at its next step.
///
/// A call runs inside ``covering(_:)``, and each of its steps looks at ``current``. The signal is found through the
/// thread, so that code deep inside the engine needs no reference to the store that it works for.
package final class StopSignal: Sendable {
  private static let ofThread = ThreadLocal<StopSignal>()

  private let flag = Atomic(false)
  private let parts: [StopSignal]

  /// Creates a signal that is also raised while any of `parts` is. A copy, for one, has to stop for either store.
  package init(anyOf parts: [StopSignal] = []) { self.parts = parts }

  /// The signal of the innermost call that the current thread is running.
  package static var current: StopSignal? { ofThread.value }

  package var isRaised: Bool { flag.load(ordering: .relaxed) || parts.contains(where: \.isRaised) }

  package func set(isRaised: Bool) { flag.store(isRaised, ordering: .relaxed) }

  /// Runs `work` with this signal as the current one.
  @inline(__always)
  package func covering<Result>(_ work: () throws -> Result) rethrows -> Result {
    try Self.ofThread.withValue(self, work)
  }
}
