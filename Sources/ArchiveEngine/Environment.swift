import StoreSupport

/// All that makes two runs of the same calls differ: time, chance, threads and waiting.
///
/// Nothing above the backends gets these from anywhere else, so the simulator can replay a whole run from one seed.
package protocol Environment: Sendable {
  /// The system's clock, which can step in either direction.
  var date: Date { get }
  /// A time that only goes forward.
  var uptime: Duration { get }

  /// A number from 0 to 1.
  func random() -> Double
  /// 64 random bits, for a name that no other program chooses.
  func randomBits() -> UInt64
  func sleep(for duration: Duration)
  func startThread(_ body: @escaping @Sendable () -> Void) throws
  func makeWaker() throws -> any Waker

  /// Waits until `isReady` or until the time is up, and runs `body` without letting go of the lock in between.
  @discardableResult
  func wait<State, Result>(
    on monitor: Monitor<State>, upTo limit: Duration?, until isReady: (State) -> Bool,
    then body: (inout State) -> Result
  ) -> Result
}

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
