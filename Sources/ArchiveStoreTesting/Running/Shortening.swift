extension Array {
  /// Shrinks a failing list, by removing ever smaller runs of elements for as long as `stillFails` accepts the rest.
  func shortened(while stillFails: ([Element]) throws -> Bool) rethrows -> [Element] {
    var shortest = self
    var size = count
    // Stop once the runs are at most a sixteenth of the list. A list that is still long after a dozen tries fails
    // because of its length, and trying to remove each element would gain little.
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
      // Removing one element can make another removable, so repeat the pass with single elements until it removes none.
      if size > 1 || shortest.count == countBefore { size /= 2 }
    }
    return shortest
  }
}

/// A search for a shorter form of a failing history. It replays candidates until a deadline.
final class Shortening<Step> {
  /// The failure of the last replay that failed, which is the shortest so far.
  private(set) var finding: BrokenPromise
  private let deadline: ContinuousClock.Instant
  private let trial: Trial
  private let replay: ([Step]) throws -> Void

  /// Replays `steps` on a new store, and starts a search if they break a promise. Returns nil if they break none.
  init?(_ steps: [Step], in trial: Trial, replay: @escaping ([Step]) throws -> Void) throws {
    guard let finding = try Self.finding(in: trial, { try replay(steps) }) else { return nil }
    self.finding = finding
    self.trial = trial
    self.replay = replay
    deadline = .now + trial.watch.limit / 5
  }

  var isOutOfTime: Bool { .now > deadline }

  /// Replays `steps` and returns whether they break a promise. After the deadline, returns false without a replay.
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
      // Close the stores now, or many replays would use up a server's connections. Ignore an error from closing, since
      // the finding matters more.
      _ = thrownError(by: trial.closeStores)
      return finding
    }
  }
}
