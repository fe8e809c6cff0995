import StoreSupport

/// Waits for a store's hints, its notifications that something may have changed.
///
/// Unlike an observer it never falls back on polling, so a missing hint fails the check.
struct HintListener {
  private let hints: any StoreHints
  private let waker: PipeWaker
  private let trial: Trial

  init(_ store: WatchedStore, in trial: Trial) throws {
    do {
      hints = try store.hints()
    } catch let error as ArchiveError where error.kind == .unsupported && error.nativeCode != nil {
      throw NotChecked("this server gives no hints")
    }
    waker = try PipeWaker()
    self.trial = trial
  }

  /// Drains the pending hints, so that the next hint can only come from the next write.
  func waitForQuiet() throws {
    for _ in 0..<1000 {
      guard waker.wait(orFor: hints.descriptor, upTo: .milliseconds(3)) else { return }
      try acknowledge()
    }
    throw BrokenPromise("the descriptor stays readable although nothing is written", methods: "acknowledge")
  }

  /// Starts `write` on another thread, and calls `isVisible` after each hint until it returns true.
  ///
  /// Throws if that has not happened within half the time limit after the write has returned.
  func follow(_ write: @escaping @Sendable () throws -> Void, untilVisible isVisible: () throws -> Bool) throws {
    let writer = try Background(write)
    let patience = trial.watch.limit / 2
    var deadline: ContinuousClock.Instant?
    var hintCount = 0
    while deadline.map({ .now < $0 }) != false {
      if waker.wait(orFor: hints.descriptor, upTo: .milliseconds(50)) {
        hintCount += 1
        try acknowledge()
        if try isVisible() {
          try writer.value()
          return
        }
      }
      guard deadline == nil, writer.hasEnded else { continue }
      try writer.value()
      deadline = .now + patience
    }
    throw BrokenPromise(
      hintCount == 0 ? "no hint came within \(patience)" : "the last hint came before the write was visible")
  }

  private func acknowledge() throws { try trial.watch.during("acknowledge", hints.acknowledge) }
}
