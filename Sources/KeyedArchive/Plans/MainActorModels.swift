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
  override var unsupported: ArchiveError { offActorError }
}

extension AnyPlan {
  /// Whether the code of the type itself, as far as coding runs it, belongs to the main actor.
  var runsOnMainActor: Bool {
    let isModelIsolated = layout?.levels.contains(where: \.isIsolated) == true
    let isKeyIsolated = hashedChild.map { Conformance.isHashingIsolated($0.type) } == true
    // The macro's code replaces a type's other ways of coding, unless these make its raw value.
    return isModelIsolated || isKeyIsolated || layout == nil && Conformance.isCodingIsolated(type)
  }

  /// Whether the caller's thread may code this type.
  @inline(__always)
  final var isUsableHere: Bool { !needsMainActor || MainActor.isCurrent }

  var offActorError: ArchiveError {
    ArchiveError(
      .unsupported, "\(type) is or holds a main-actor model, and is being coded off the main actor",
      remedy: "Make the call from the main actor, or mark the model nonisolated.")
  }
}
