/// What goes wrong for one program, in all the stores that it has open.
///
/// `@unchecked Sendable` is safe because the scheduler runs one thread at a time.
final class Faults: @unchecked Sendable {
  /// Out of 1,000 calls, how many go wrong.
  private var rate: Int
  /// Out of 1,000 calls, how many come after a long stall. That lets leases end.
  var stallRate: Int
  /// Set by each fault, for the judge of the running call to take.
  var hadFault = false
  /// The program has been killed, so nothing more gets through.
  private(set) var isKilled = false
  /// How many chances for a fault there have been.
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

  func strikes(oftenness: Int = 1) -> Bool {
    chanceCount += 1
    let isPlanned = planned?.step == chanceCount
    guard scheduler.generator.below(1000) < rate * oftenness || isPlanned else { return false }
    hadFault = true
    if isPlanned ? planned?.kills == true : scheduler.generator.below(4) == 0 { isKilled = true }
    return true
  }
}
