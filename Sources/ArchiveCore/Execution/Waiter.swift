import StoreSupport

/// A continuation that several parties may try to resume, such as a worker and a cancellation handler. The first wins.
final class Waiter<Value>: Sendable {
  /// Carries a result to the task. `@unchecked Sendable` is safe because a `Sendable` closure made the value for this
  /// task, and keeps no reference to it.
  private struct Parcel: @unchecked Sendable {
    let value: Value
  }

  private enum State {
    case fresh, over
    case waiting(CheckedContinuation<Parcel, any Error>)
  }

  private let state = Monitor(State.fresh)

  /// Suspends until `resume(with:)` is called. `start` runs once the waiter can be resumed. If the waiter has been
  /// cancelled before then, `start` does not run and this throws `CancellationError`.
  nonisolated(nonsending) func wait(start: () -> Void, onCancel: @Sendable () -> Void) async throws -> Value {
    try await withTaskCancellationHandler(
      operation: {
        try await withCheckedThrowingContinuation { continuation in
          let isWanted = state.withLock { state in
            guard case .fresh = state else { return false }
            state = .waiting(continuation)
            return true
          }
          if isWanted { start() } else { continuation.resume(throwing: CancellationError()) }
        }
      }, onCancel: onCancel
    ).value
  }

  /// Resumes the task. Returns false if it was not waiting, for example because it has been resumed already.
  @discardableResult
  func resume(with result: Result<Value, any Error>) -> Bool {
    guard case .waiting(let continuation) = state.withLock({ exchange(&$0, with: .over) }) else { return false }
    continuation.resume(with: result.map(Parcel.init))
    return true
  }

  @Sendable func cancel() { resume(with: .failure(CancellationError())) }
}
