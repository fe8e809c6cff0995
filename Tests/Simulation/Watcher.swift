import ArchiveKit
import StoreWorkload

/// A program that only observes some reads.
///
/// Each result that it gets must match a state that the store has had. The results must come in the order of those
/// states, and end with the store's last state.
///
/// `@unchecked Sendable` is safe because the scheduler runs one thread at a time.
final class Watcher: @unchecked Sendable {
  private let actions: [Action]
  private let run: Run
  private let scheduler: Scheduler
  private let open: () throws -> (Program, Faults)
  private var opened: (program: Program, faults: Faults)?
  /// The times that the program's clock has shown so far.
  private var times = [0]
  /// The index of the oracle's earliest state that can have given the last result.
  private var position = 0
  private var lastOutcome: Outcome?
  private var isFinishing = false
  private var isClosed = false

  init(seed: UInt64, run: Run, scheduler: Scheduler, open: @escaping () throws -> (Program, Faults)) {
    var workload = Workload(
      random: SeededGenerator(seed: seed), nextID: 0, time: 0, hasAllFeatures: run.hasAllFeatures, loaded: nil)
    actions = (0...workload.random.below(2)).map { _ in workload.read() }
    self.run = run
    self.scheduler = scheduler
    self.open = open
  }

  /// Observes until the store is closed, and starts again after each error.
  func watch() throws {
    while !isClosed {
      let (program, faults) = try open()
      opened = (program, faults)
      program.time = times[times.count - 1]
      if isFinishing { faults.end() }
      do {
        _ = try scheduler.blocking { [self] in
          for try await answers in program.observe(actions) { try check(.answers(answers)) }
          return []
        }
      } catch let error as ArchiveError {
        if !(error.kind == .storage && faults.hadFault) { try check(.failure(error.kind)) }
        scheduler.sleep(for: .milliseconds(500))
      }
    }
  }

  /// Suspends its store at a moment that the seed picks, which may come before the first state. That must give no error.
  func suspendForAWhile() throws {
    let callCount = scheduler.generator.pick([0, 10, 30])
    scheduler.block(upTo: .seconds(1)) { opened != nil && run.callCount >= callCount }
    guard let opened else { return }
    try Simulation.suspendForAWhile(opened.program.archives, faults: opened.faults, scheduler: scheduler)
  }

  /// Ends the faults, and moves the clock so that some values expire.
  func finish() {
    isFinishing = true
    times.append(scheduler.generator.below(20))
    opened?.program.time = times[1]
    opened?.faults.end()
    // Close a killed program's store, so that `watch` opens a new one. The observer would otherwise retry for minutes,
    // and a killed program's calls never succeed again.
    if opened?.faults.isKilled == true { try? opened?.program.archives.close() }
  }

  func checkHasLastState() throws {
    let expected = outcome(at: run.oracle.position, time: times[times.count - 1])
    guard lastOutcome == expected else {
      throw Violation("an observer of \(actions) is left with \(lastOutcome as Any), and should have \(expected)")
    }
  }

  func close() throws {
    isClosed = true
    try opened?.program.archives.close()
  }

  private func check(_ found: Outcome) throws {
    run.note("an observer of \(self.actions) gets \(found)")
    let match = (position...run.oracle.position).first { position in
      times.contains { outcome(at: position, time: $0) == found }
    }
    guard let match else { throw Violation("no state since the last gives an observer \(found)") }
    position = match
    lastOutcome = found
  }

  private func outcome(at position: Int, time: Int) -> Outcome {
    var model = Model(run.oracle.states[position].contents, at: time, checksSeats: false)
    return model.run(actions)
  }
}
