import StoreSupport

/// The source of everything that can make two runs of the same calls differ: time, randomness, threads and waiting.
///
/// No code above the backends gets these from anywhere else, so the simulator can replay a whole run from one seed.
package protocol Environment: Sendable {
  /// The wall-clock time, which can jump in either direction.
  var date: Date { get }
  /// A monotonic time, for measuring durations.
  var uptime: Duration { get }

  /// Returns a random number from 0 to 1.
  func random() -> Double
  /// Returns 64 random bits, for building a name that no other program will choose.
  func randomBits() -> UInt64
  func sleep(for duration: Duration)
  func startThread(_ body: @escaping @Sendable () -> Void) throws
  func makeWaker() throws -> any Waker

  /// Waits until `isReady` returns true or `limit` has passed, and then runs `body` without releasing the monitor's
  /// lock in between.
  @discardableResult
  func wait<State, Result>(
    on monitor: Monitor<State>, upTo limit: Duration?, until isReady: (State) -> Bool,
    then body: (inout State) -> Result
  ) -> Result
}

/// The real clock, random numbers and threads, which are used everywhere but in the simulator.
package struct SystemEnvironment: Environment {
  private let start = ContinuousClock.now

  package init() {}

  package var date: Date { Date() }
  package var uptime: Duration { .now - start }

  package func random() -> Double { .random(in: 0...1) }
  package func randomBits() -> UInt64 { .random(in: 0 ... .max) }
  package func sleep(for duration: Duration) { Thread.sleep(forTimeInterval: duration / .seconds(1)) }
  package func startThread(_ body: @escaping @Sendable () -> Void) throws { try StoreSupport.startThread(body) }
  package func makeWaker() throws -> any Waker { try PipeWaker() }

  package func wait<State, Result>(
    on monitor: Monitor<State>, upTo limit: Duration?, until isReady: (State) -> Bool,
    then body: (inout State) -> Result
  ) -> Result {
    monitor.withLock(when: isReady, orAfter: limit.map { $0 / .seconds(1) }, body)
  }
}
