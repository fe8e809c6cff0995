import Dispatch

extension MainActor {
  /// Whether the caller is on the main actor. The standard library can only assert that.
  ///
  /// Once a program's `main` has been suspended, on Linux any thread can serve the main queue.
  nonisolated static var isCurrent: Bool { Thread.isMainThread || DispatchQueue.getSpecific(key: mainQueueKey) != nil }
}

private let mainQueueKey = {
  let key = DispatchSpecificKey<Bool>()
  DispatchQueue.main.setSpecific(key: key, value: true)
  return key
}()

/// Stands for a type that is or holds a main-actor model, when it is asked for anywhere else.
///
/// `@unchecked Sendable` because a plan never changes once built; see `AnyPlan`.
final class OffActorPlan<Value>: Plan<Value>, @unchecked Sendable {
  override var unsupported: ArchiveError {
    ArchiveError(
      .unsupported, "\(type) is or holds a main-actor model, and is being coded off the main actor",
      remedy: "Make the call from the main actor, or mark the model nonisolated.")
  }
}
