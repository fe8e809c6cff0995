import StoreSupport

/// Lets the suite's threads use a closure that must stay on its caller's thread, since it is not `Sendable`.
final class CallerThread: Sendable {
  private struct State {
    var requests: [(number: Int, name: String)] = []
    var answers: [Int: Result<any ArchiveStore, any Error>] = [:]
    var requestCount = 0
    var isOpening = false
    var outcome: Result<ConformanceReport, any Error>?
  }

  private let state = Monitor(State())

  /// Runs the suite on another thread, and opens its stores on this one until it ends.
  static func run(
    serving open: (String) throws -> any ArchiveStore,
    suite: @escaping @Sendable (CallerThread) throws -> ConformanceReport
  ) throws -> ConformanceReport {
    let caller = CallerThread()
    try startThread { caller.finish(with: Result { try suite(caller) }) }
    while true {
      let (outcome, request) = caller.state.withLock(when: { $0.outcome != nil || !$0.requests.isEmpty }) { state in
        state.isOpening = state.outcome == nil
        return (state.outcome, state.requests.popLast())
      }
      if let outcome { return try outcome.get() }
      guard let request else { continue }
      let answer = Result { try open(request.name) }
      caller.state.withLock { state in
        state.answers[request.number] = answer
        state.isOpening = false
      }
      caller.state.wakeAll()
    }
  }

  /// Asks the caller's thread to open a store, and waits for the result.
  func open(_ name: String) throws -> any ArchiveStore {
    let number = state.withLock { state in
      state.requestCount += 1
      state.requests.append((state.requestCount, name))
      return state.requestCount
    }
    state.wakeAll()
    let answer = state.withLock(when: { $0.answers[number] != nil || $0.outcome != nil }) {
      $0.answers.removeValue(forKey: number)
    }
    guard let answer else { throw ArchiveError.closedStore }
    return try answer.get()
  }

  private func finish(with outcome: Result<ConformanceReport, any Error>) {
    let isOpening = state.withLock { state in
      state.outcome = outcome
      return state.isOpening
    }
    state.wakeAll()
    // While the caller's thread hangs in its `open` closure, it cannot throw the failure. Print it, or the user would
    // never learn the reason for the hang.
    if isOpening, case .failure(let failure) = outcome { FileHandle.standardError.write(Data("\(failure)\n".utf8)) }
  }
}
