import Synchronization

/// A flag that asks a store's long-running work to stop at its next step, because the store is being suspended.
///
/// A call runs inside ``covering(_:)``, and each of its steps checks ``current``. The signal is kept in a thread-local
/// variable, so that code deep inside the engine needs no reference to the store that it works for.
package final class StopSignal: Sendable {
  private static let ofThread = ThreadLocal<StopSignal>()

  private let flag = Atomic(false)
  private let parts: [StopSignal]

  /// Creates a signal that also counts as raised while any of `parts` is raised. For example, a copy from one store to
  /// another has to stop if either store asks for that.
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
