/// Decides when to inject a fault into one program's calls, in all the stores that it has open.
///
/// `@unchecked Sendable` is safe because the scheduler runs one thread at a time.
final class Faults: @unchecked Sendable {
  /// Out of 1,000 calls, how many go wrong.
  private var rate: Int
  /// Out of 1,000 calls, how many are delayed by up to two seconds. Such a stall lets leases expire.
  var stallRate: Int
  /// Set by each fault. The code that checks a call's outcome reads it, to allow the errors that a fault can cause.
  var hadFault = false
  /// Whether a fault has killed the program. All its further calls to the store then fail.
  private(set) var isKilled = false
  /// The number of calls of `strikes`, each of which is a point where a fault could be injected.
  private(set) var chanceCount = 0
  /// How many calls the program has made to its backends, and how many of their write locks it holds now.
  var backendCallCount = 0
  var heldLockCount = 0
  private let planned: Simulator.PlannedFault?
  private let scheduler: Scheduler

  init(rate: Int, planned: Simulator.PlannedFault? = nil, scheduler: Scheduler) {
    self.rate = rate
    stallRate = rate > 0 ? 1 : 0
    self.planned = planned
    self.scheduler = scheduler
  }

  func end() {
    rate = 0
    stallRate = 0
  }

  /// Decides whether a fault happens now. `oftenness` multiplies the rate. One random fault in four kills the program.
  func strikes(oftenness: Int = 1) -> Bool {
    chanceCount += 1
    let isPlanned = planned?.step == chanceCount
    guard scheduler.generator.below(1000) < rate * oftenness || isPlanned else { return false }
    hadFault = true
    if isPlanned ? planned?.kills == true : scheduler.generator.below(4) == 0 { isKilled = true }
    return true
  }
}
