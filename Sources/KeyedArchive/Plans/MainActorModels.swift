import Dispatch

extension MainActor {
  /// Whether the caller is running on the main actor. The standard library can assert that, but not test it.
  ///
  /// Checking the thread is not enough: on Linux, any thread can serve the main queue once `main` has been suspended.
  nonisolated static var isCurrent: Bool { Thread.isMainThread || DispatchQueue.getSpecific(key: mainQueueKey) != nil }
}

private let mainQueueKey = {
  let key = DispatchSpecificKey<Bool>()
  DispatchQueue.main.setSpecific(key: key, value: true)
  return key
}()

/// The plan that ``PlanCache`` returns, off the main actor, for a type that is or holds a main-actor model. Coding with
/// it throws.
///
/// `@unchecked Sendable` is safe because a plan never changes once it is built. See `AnyPlan`.
final class OffActorPlan<Value>: Plan<Value>, @unchecked Sendable {
  override var unsupported: ArchiveError { offActorError }
}

extension AnyPlan {
  /// Whether coding this type runs any of its own code that is isolated to the main actor. Its children do not count.
  var runsOnMainActor: Bool {
    let isModelIsolated = layout?.levels.contains(where: \.isIsolated) == true
    let isKeyIsolated = hashedChild.map { Conformance.isHashingIsolated($0.type) } == true
    // For a type that has a `RecordLayout`, the macro's code is used instead of the type's other coding methods, so the
    // isolation of those methods does not matter. A type that is stored as its raw value has no `RecordLayout`.
    return isModelIsolated || isKeyIsolated || layout == nil && Conformance.isCodingIsolated(type)
  }

  /// Whether this type may be coded on the current thread.
  @inline(__always)
  final var isUsableHere: Bool { !needsMainActor || MainActor.isCurrent }

  var offActorError: ArchiveError {
    ArchiveError(
      .unsupported, "\(type) is or holds a main-actor model, and is being coded off the main actor",
      remedy: "Make the call from the main actor, or mark the model nonisolated.")
  }
}
