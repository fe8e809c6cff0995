/// The pauses, in seconds, before each further attempt of an update. They are random, so that rivals fall out of step.
struct Backoff: Sequence, IteratorProtocol {
  /// Far beyond what contention causes; reached by a closure that itself changes the key.
  private static var maxAttempts: Int { 10_000 }

  private var attempt = 0

  mutating func next() -> Double? {
    attempt += 1
    guard attempt <= Self.maxAttempts else { return nil }
    return attempt == 1 ? 0 : .random(in: 0...Swift.min(0.0002 * Double(attempt), 0.005))
  }

  static func exhausted(key: String) -> ArchiveError {
    ArchiveError(
      .conflict, "the value changed during each of \(maxAttempts) attempts",
      remedy: "Make sure that the closure does not write the key itself.", key: key)
  }
}

extension GuardedStore {
  func applyUnlessConflict(_ batch: StoreBatch) throws -> Bool {
    do {
      try apply(batch)
      return true
    } catch let error as ArchiveError where error.kind == .conflict {
      return false
    }
  }
}
