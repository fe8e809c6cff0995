import ArchiveKit
import StoreSupport

/// The system's environment, with what a test needs to be different.
package struct AdjustedEnvironment: Environment {
  private let system = SystemEnvironment()
  private let clockOffset: TimeInterval
  private let hasEndlessLeases: Bool

  /// With `hasEndlessLeases`, a write lock lasts until it is released.
  package init(clockOffset: TimeInterval = 0, hasEndlessLeases: Bool = false) {
    self.clockOffset = clockOffset
    self.hasEndlessLeases = hasEndlessLeases
  }

  package var date: Date { system.date + clockOffset }
  package var uptime: Duration { system.uptime }

  package func random() -> Double { system.random() }
  package func randomBits() -> UInt64 { system.randomBits() }
  package func sleep(for duration: Duration) { system.sleep(for: duration) }
  package func startThread(_ body: @escaping @Sendable () -> Void) throws { try system.startThread(body) }
  package func makeWaker() throws -> any Waker { try system.makeWaker() }

  package func wait<State, Result>(
    on monitor: Monitor<State>, upTo limit: Duration?, until isReady: (State) -> Bool,
    then body: (inout State) -> Result
  ) -> Result {
    let isEndless = hasEndlessLeases && String(reflecting: State.self).contains("WriteLock")
    return system.wait(on: monitor, upTo: isEndless ? nil : limit, until: isReady, then: body)
  }
}
