import StoreSupport

/// Lets the updates that collided on a key go one at a time, which spares quadratically many retries.
///
/// Correctness never depends on it. Threads and tasks queue apart, since a blocked thread could be the very one
/// that a task needs in order to finish its turn.
final class KeyTurns: Sendable {
  private let threadTurns = Monitor<Set<String>>([])
  private let taskQueues = Monitor<[String: ArraySlice<Waiter<Void>>]>([:])

  func withTurn<Value>(on key: String, _ body: () throws -> Value) rethrows -> Value {
    // The wait is bounded, so that updates nested in opposite orders cannot block each other for good.
    let isOwner = threadTurns.withLock(when: { !$0.contains(key) }, orAfter: 2) { $0.insert(key).inserted }
    defer {
      if isOwner {
        threadTurns.withLock { _ = $0.remove(key) }
        threadTurns.wakeAll()
      }
    }
    return try body()
  }

  nonisolated(nonsending) func beginTurn(on key: String) async throws {
    try await Waiter<Void>.wait { waiter in
      let isFirst = taskQueues.withLock { queues in
        let isFirst = queues[key] == nil
        queues[key, default: []].append(waiter)
        return isFirst
      }
      if isFirst { endTurn(on: key) }
    }
  }

  /// Passes the turn to the next task that still wants it.
  func endTurn(on key: String) {
    let next = taskQueues.withLock { queues -> CheckedContinuation<Void, any Error>? in
      while let waiter = queues[key]?.popFirst() {
        if let continuation = waiter.claim() { return continuation }
      }
      queues[key] = nil
      return nil
    }
    next?.resume()
  }
}
