import StoreSupport

/// A closure that runs on a thread of its own, with a result that other threads can wait for.
struct Background<Value: Sendable>: Sendable {
  private let outcome = Monitor<Result<Value, any Error>?>(nil)

  /// Starts `work` on a new thread, and returns once that thread is running.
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

  /// Waits up to `limit` for the work to end, and returns whether it has.
  func ends(within limit: Duration) -> Bool {
    outcome.withLock(when: { $0 != nil }, orAfter: limit / .seconds(1)) { $0 != nil }
  }

  /// Waits for the work to end, and returns its result. There is no timeout here: the `Runner` notices a hung check.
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
