/// The pauses, in seconds, before each attempt. They are random, so that rivals fall out of step.
struct Backoff: Sequence, IteratorProtocol {
  /// Far beyond what contention causes.
  private static var maxAttempts: Int { 10_000 }

  private(set) var attempt = 0

  mutating func next() -> Double? {
    attempt += 1
    guard attempt <= Self.maxAttempts else { return nil }
    return attempt == 1 ? 0 : .random(in: 0...Swift.min(0.0002 * Double(attempt), 0.005))
  }

  static func exhausted(key: String?) -> ArchiveError {
    ArchiveError(
      .conflict, "what the closure read changed during each of its runs",
      remedy: "Make sure that it does not change those keys through the outer Archives.", key: key)
  }
}
