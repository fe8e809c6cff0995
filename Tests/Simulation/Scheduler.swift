import ArchiveKit
import StoreSupport
import StoreWorkload

/// An `Environment` in which only one thread runs at a time, and a seeded generator decides which.
///
/// Time is simulated: it advances a little with each step, and jumps ahead when all threads are waiting.
///
/// `@unchecked Sendable` is safe, for the nested classes too, because only the running thread touches the state, and it
/// hands over to the next through a semaphore.
final class Scheduler: Environment, @unchecked Sendable {
  /// The scheduling state of one thread.
  private final class Runner: @unchecked Sendable {
    let mayRun = DispatchSemaphore(value: 0)
    /// The condition for which the thread is waiting, or nil if it is not waiting.
    var isReady: (() -> Bool)?
    var wakeTime: Duration?
  }

  private final class SimulatedWaker: Waker, @unchecked Sendable {
    private let scheduler: Scheduler
    private var isWoken = false

    init(_ scheduler: Scheduler) { self.scheduler = scheduler }

    func wake() { isWoken = true }

    func wait(orFor descriptor: Int32?, upTo limit: Duration) -> Bool {
      scheduler.block(upTo: limit) { isWoken }
      isWoken = false
      return false
    }
  }

  private(set) var uptime = Duration.zero
  /// The seconds by which the system clock has been set forward or back.
  var clockOffset = 0.0
  /// The number of calls of `step`.
  private(set) var stepCount = 0
  var generator: SeededGenerator
  private var runners: [Runner] = []
  private var current = Runner()
  private let hasEnded = DispatchSemaphore(value: 0)
  /// The percentage of steps at which another thread may run. It differs between seeds, since some bugs need frequent
  /// switches and some need rare ones.
  private let switchRate: Int

  init(seed: UInt64) {
    generator = SeededGenerator(seed: seed)
    switchRate = generator.pick([3, 15, 50, 100])
  }

  var date: Date { Date(timeIntervalSince1970: 2e9 + uptime / .seconds(1) + clockOffset) }

  func random() -> Double { Double(generator.below(1001)) / 1000 }

  func randomBits() -> UInt64 { generator.next() }

  func sleep(for duration: Duration) { block(upTo: duration) { false } }

  func makeWaker() -> any Waker { SimulatedWaker(self) }

  func startThread(_ body: @escaping @Sendable () -> Void) throws {
    let runner = Runner()
    runners.append(runner)
    // Release the closure and its captures before handing over, so that no `deinit` runs beside the next thread.
    let pending = Monitor<Callback<Void, Void>?>(Callback(body))
    try StoreSupport.startThread { [self] in
      runner.mayRun.wait()
      pending.withLock { $0.take() }?.call(())
      runners.removeAll { $0 === runner }
      _ = handOver()
    }
  }

  func wait<State, Result>(
    on monitor: Monitor<State>, upTo limit: Duration?, until isReady: (State) -> Bool,
    then body: (inout State) -> Result
  ) -> Result {
    block(upTo: limit) { monitor.withLock { isReady($0) } }
    return monitor.withLock(body)
  }

  /// Runs `main` and all threads that it starts. Returns whether all have ended, or false if some would never end.
  func run(_ main: @escaping @Sendable () -> Void) throws -> Bool {
    try startThread(main)
    _ = handOver()
    hasEnded.wait()
    return runners.isEmpty
  }

  /// A point at which another thread may run.
  func step() {
    stepCount += 1
    uptime += .microseconds(20)
    guard generator.below(100) < switchRate else { return }
    pause()
  }

  func block(upTo limit: Duration? = nil, until isReady: () -> Bool) {
    let runner = current
    withoutActuallyEscaping(isReady) { isReady in
      runner.isReady = isReady
      runner.wakeTime = limit.map { uptime + $0 }
      pause()
      runner.isReady = nil
      runner.wakeTime = nil
    }
  }

  private func pause() {
    let runner = current
    if handOver(from: runner) { runner.mayRun.wait() }
  }

  /// Picks the next thread and lets it run. Returns true if `runner` now has to wait, and false if it was picked again.
  private func handOver(from runner: Runner? = nil) -> Bool {
    uptime += .microseconds(1)
    var ready = runners.filter(isReady)
    if ready.isEmpty, let next = runners.compactMap(\.wakeTime).min() {
      uptime = next
      ready = runners.filter(isReady)
    }
    // Stop if no thread can run. Also stop after a simulated hour: no run needs that long unless its threads are stuck
    // waiting for each other.
    guard !ready.isEmpty, uptime < .seconds(3600) else {
      hasEnded.signal()
      return true
    }
    let next = generator.pick(ready)
    guard next !== runner else { return false }
    current = next
    next.mayRun.signal()
    return true
  }

  private func isReady(_ runner: Runner) -> Bool {
    runner.wakeTime.map { $0 <= uptime } == true || runner.isReady?() ?? true
  }
}
