import ArchiveKit
import StoreWorkload

/// A simulated administrator, who moves the store while the programs use it.
///
/// It runs the move again after each failure, and sometimes cancels it first. A rival is a second operator who runs the
/// same move at the same time.
///
/// `@unchecked Sendable` is safe because the scheduler runs one thread at a time.
final class Operator: @unchecked Sendable {
  typealias Open = (Faults) throws -> (source: Archives, destination: Archives)

  /// Stops a move between two steps, as Ctrl-C would.
  private struct Interruption: Error {}

  private(set) var stepCountOfFirstRun = 0
  private let run: Run
  private let scheduler: Scheduler
  private let faultRate: Int
  private let planned: Simulator.PlannedFault?
  private let hasRival: Bool
  private let open: Open

  /// How many runs of the move can meet random faults and interruptions. Later runs have none, so that the move ends.
  private static var troubledRunCount: Int { 6 }

  init(
    run: Run, scheduler: Scheduler, faultRate: Int, planned: Simulator.PlannedFault?, hasRival: Bool,
    open: @escaping Open
  ) {
    self.run = run
    self.scheduler = scheduler
    self.faultRate = faultRate
    self.planned = planned
    self.hasRival = hasRival
    self.open = open
  }

  func moveStore() throws {
    for number in 0..<50 {
      let isTroubled = number < Self.troubledRunCount && planned == nil
      let faults = Faults(rate: isTroubled ? faultRate : 0, planned: number == 0 ? planned : nil, scheduler: scheduler)
      // Stall more often, so that the rival takes this run for dead and this run then wakes up again.
      if hasRival, isTroubled { faults.stallRate = 15 }
      defer { if number == 0 { stepCountOfFirstRun = faults.chanceCount } }
      let (source, destination) = try open(faults)
      do {
        if number > 0, isTroubled || hasRival, scheduler.generator.below(3) == 0 { try cancel(source, destination) }
        try move(source, to: destination, mayBeInterrupted: isTroubled)
        return
      } catch is Interruption {
        run.note("the move is interrupted")
      } catch let error as ArchiveError {
        run.note("the move gets \(error)")
        let isFromFault = faults.hadFault && [.storage, .outcomeUnknown, .conflict].contains(error.kind)
        let isFromRival = hasRival && [.conflict, .configuration, .moved].contains(error.kind)
        guard isFromFault || isFromRival else { throw Violation("the move threw \(error)") }
        if isFromRival { scheduler.sleep(for: .seconds(2) * scheduler.random()) }
      }
    }
    throw Violation("the move never ends")
  }

  private func move(_ source: Archives, to destination: Archives, mayBeInterrupted: Bool) throws {
    run.note("a move begins")
    // Turn both safeguards off: the programs save junk, and an encrypted source may have a plain destination.
    try source.move(to: destination, checksValues: false, allowsPlaintext: true) { _ in
      if mayBeInterrupted, scheduler.generator.below(12) == 0 { throw Interruption() }
    }
    run.note("the move ends")
  }

  private func cancel(_ source: Archives, _ destination: Archives) throws {
    do {
      let isCancelled = try source.cancelMove(to: destination)
      run.note(isCancelled ? "the move is cancelled" : "there is no move to cancel")
    } catch let error as ArchiveError where error.kind == .moved {
      run.note("it is too late to cancel")
    }
  }
}
