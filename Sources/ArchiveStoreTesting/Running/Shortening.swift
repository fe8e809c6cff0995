extension Array {
  /// Leaves out ever smaller runs of elements, for as long as `stillFails` holds for the rest.
  func shortened(while stillFails: ([Element]) throws -> Bool) rethrows -> [Element] {
    var shortest = self
    var size = count
    // What is still long after a dozen tries fails because of its length, and trying each element would gain little.
    while size > shortest.count / 16 {
      let countBefore = shortest.count
      var end = shortest.count
      while end > 0 {
        let start = Swift.max(end - size, 0)
        var candidate = shortest
        candidate.removeSubrange(start..<end)
        if try stillFails(candidate) { shortest = candidate }
        end = start
      }
      // Leaving one element out can make another needless, so the last pass is repeated until it gains nothing.
      if size > 1 || shortest.count == countBefore { size /= 2 }
    }
    return shortest
  }
}

/// Tries shorter forms of a failing history for a limited time, and keeps what the shortest one has found.
final class Shortening<Step> {
  private(set) var finding: BrokenPromise
  private let deadline: ContinuousClock.Instant
  private let trial: Trial
  private let replay: ([Step]) throws -> Void

  /// Replays some steps on a new store. Nil if they break no promise.
  init?(_ steps: [Step], in trial: Trial, replay: @escaping ([Step]) throws -> Void) throws {
    guard let finding = try Self.finding(in: trial, { try replay(steps) }) else { return nil }
    self.finding = finding
    self.trial = trial
    self.replay = replay
    deadline = .now + trial.watch.limit / 5
  }

  var isOutOfTime: Bool { .now > deadline }

  /// False once the time is up.
  func stillFails(_ steps: [Step]) throws -> Bool {
    guard !isOutOfTime, let found = try Self.finding(in: trial, { try replay(steps) }) else { return false }
    finding = found
    return true
  }

  private static func finding(in trial: Trial, _ replay: () throws -> Void) throws -> BrokenPromise? {
    trial.history = []
    do {
      try trial.explaining(replay)
      return nil
    } catch let finding as BrokenPromise {
      // Many replays would use up a server's connections. The finding matters more than a failure to close.
      _ = thrownError(by: trial.closeStores)
      return finding
    }
  }
}
