import StoreSupport

/// A suspended task that is resumed once: by whoever claims it first, or by its cancellation.
final class Waiter<Value: Sendable>: Sendable {
  private enum State {
    case fresh, over
    case waiting(CheckedContinuation<Value, any Error>)
  }

  private let state = Monitor(State.fresh)

  nonisolated(nonsending) static func wait(enqueue: (Waiter) -> Void) async throws -> Value {
    let waiter = Waiter()
    return try await withTaskCancellationHandler {
      try await withCheckedThrowingContinuation { continuation in
        let isWanted = waiter.state.withLock { state in
          guard case .fresh = state else { return false }
          state = .waiting(continuation)
          return true
        }
        if isWanted { enqueue(waiter) } else { continuation.resume(throwing: CancellationError()) }
      }
    } onCancel: {
      waiter.claim()?.resume(throwing: CancellationError())
    }
  }

  /// The duty to resume the task. Nil if it was cancelled.
  func claim() -> CheckedContinuation<Value, any Error>? {
    if case .waiting(let continuation) = state.withLock({ exchange(&$0, with: .over) }) { continuation } else { nil }
  }
}
