import StoreSupport

/// A suspended task that is resumed once, by whoever comes first.
final class Waiter<Value>: Sendable {
  /// `@unchecked Sendable` is safe because the value was made for this task by a `Sendable` closure, which keeps no
  /// reference to it.
  private struct Parcel: @unchecked Sendable {
    let value: Value
  }

  private enum State {
    case fresh, over
    case waiting(CheckedContinuation<Parcel, any Error>)
  }

  private let state = Monitor(State.fresh)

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

  /// False if the task was resumed before.
  @discardableResult
  func resume(with result: Result<Value, any Error>) -> Bool {
    guard case .waiting(let continuation) = state.withLock({ exchange(&$0, with: .over) }) else { return false }
    continuation.resume(with: result.map(Parcel.init))
    return true
  }

  @Sendable func cancel() { resume(with: .failure(CancellationError())) }
}
