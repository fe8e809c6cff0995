import StoreSupport

/// Work on a thread of its own.
struct Background<Value: Sendable>: Sendable {
  private let outcome = Monitor<Result<Value, any Error>?>(nil)

  /// Returns once the thread runs.
  init(_ work: @escaping @Sendable () throws -> Value) throws {
    let started = DispatchSemaphore(value: 0)
    try startThread { [outcome] in
      started.signal()
      let result = Result(catching: work)
      outcome.withLock { $0 = result }
      outcome.wakeAll()
    }
    started.wait()
  }

  var hasEnded: Bool { outcome.withLock { $0 != nil } }

  func ends(within limit: Duration) -> Bool {
    outcome.withLock(when: { $0 != nil }, orAfter: limit / .seconds(1)) { $0 != nil }
  }

  /// Waits for the work to end. Only the check's time limit bounds that.
  func value() throws -> Value {
    while true {
      if let result = outcome.withLock(when: { $0 != nil }, { $0 }) { return try result.get() }
    }
  }
}

extension Array {
  /// Waits for all the work to end, and only then throws the first error.
  func values<Value>() throws -> [Value] where Element == Background<Value> {
    try map { Result(catching: $0.value) }.map { try $0.get() }
  }
}
