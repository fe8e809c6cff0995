import ArchiveCore
import StoreSupport

/// One run of the workload: the calls that several `Program`s make to one store, each checked by the `Oracle` as it
/// ends.
///
/// `@unchecked Sendable` is safe because only one program runs at a time: they either take turns on one thread, or the
/// simulator's scheduler lets one thread run.
package final class Run: @unchecked Sendable {
  /// How a program differs from the others.
  package struct Profile {
    /// The version of the program's indexes, or nil if it saves without them.
    package let indexVersion: Int?
    /// The capacity in bytes if the program's handle is a cache, and otherwise nil.
    package let capacity: Int?
  }

  /// Runs an `async` call, and blocks until it ends.
  package typealias Blocking = (@escaping @Sendable () async throws -> [Answer]) throws -> [Answer]

  package let oracle: Oracle
  package let profiles: [Profile]
  package let hasAllFeatures: Bool
  /// Whether unchanged values may have got new revisions, so that a condition on a revision may fail.
  package var mayLoseRevisions = false
  package private(set) var callCount = 0
  private let seed: UInt64
  private let maintenanceRunner: MaintenanceRunner
  private var history: [() -> String] = []

  package init(seed: UInt64, inspector: Archives, hasAllFeatures: Bool) {
    var random = SeededGenerator(seed: seed)
    let capacity = hasAllFeatures && random.below(3) == 0 ? 2000 : nil
    let versions: [Int?] =
      hasAllFeatures ? random.pick([[1], [1], [1, 1, nil], [1, nil], [1, 2], [1, 2, nil], [nil]]) : [nil]
    profiles = (0..<2 + random.below(3)).map { _ in
      Profile(indexVersion: random.pick(versions), capacity: random.below(4) == 0 ? nil : capacity)
    }
    self.seed = seed
    self.hasAllFeatures = hasAllFeatures
    oracle = Oracle(inspector: inspector, hasAllFeatures: hasAllFeatures, seed: seed)
    maintenanceRunner = MaintenanceRunner(oracle: oracle)
  }

  package var transcript: [String] { history.map { $0() } }

  /// Generates the call numbered `number`, has a program make it, and checks the outcome.
  ///
  /// The call's random choices depend only on the seed and `number`, so a history can be shortened with little change
  /// to the remaining calls. `didEnd` runs before the check, and returns whether a fault was injected into the call.
  package func makeCall(_ number: Int, by index: Int, _ program: Program, blocking: Blocking, didEnd: () throws -> Bool)
    throws
  {
    var random = generator(forCall: number)
    // Clocks mostly advance, and sometimes step back.
    program.time += random.pick([0, 0, 0, 1, 1, 2, -2])
    let (call, isAsync) = call(number, at: program.time, loaded: program.loaded)
    let attempt = attempt(of: index, as: profiles[index], at: program.time, from: oracle.position)
    callCount += 1
    note("program \(index) at time \(attempt.time) begins \(call)")
    if case .maintenance(let maintenance) = call {
      let error = try maintenanceRunner.run(maintenance, by: program, in: attempt, didEnd: didEnd)
      note("program \(index) ends" + (error.map { " with \($0)" } ?? ""))
      return
    }
    if attempt.checksSeats, call.actions.contains(where: { $0.savedKey != nil }) { oracle.mayBindSeats = true }
    var outcome: Outcome
    do {
      let mustAwait = if case .observation = call { true } else { isAsync }
      outcome = .answers(try mustAwait ? blocking { try await program.performAwaiting(call) } : program.perform(call))
      note("program \(index) gets \(outcome)")
    } catch let error as ArchiveError {
      outcome = .failure(error.kind)
      note("program \(index) gets \(error)")
    }
    try judge(call, outcome, in: attempt, hadFault: try didEnd())
  }

  /// Generates the call numbered `number`, and decides whether to make it with `await`.
  package func call(_ number: Int, at time: Int, loaded: (key: String, item: Item)?) -> (call: Call, isAsync: Bool) {
    var random = generator(forCall: ~number)
    let isAsync = random.below(4) == 0
    var workload = Workload(
      random: random, nextID: number * 10, time: time, hasAllFeatures: hasAllFeatures, loaded: loaded)
    return (workload.nextCall(), isAsync)
  }

  package func attempt(of program: Int, as profile: Profile, at time: Int, from start: Int) -> Oracle.Attempt {
    Oracle.Attempt(
      program: program, start: start, time: time, checksSeats: profile.indexVersion != nil, capacity: profile.capacity)
  }

  /// Adds a line to the transcript. The text is only built if the transcript is asked for.
  package func note(_ line: @autoclosure @escaping () -> String) { history.append(line) }

  /// Throws a `Violation` unless the outcome is allowed. More errors are allowed if a fault was injected into the call.
  package func judge(_ call: Call, _ outcome: Outcome, in attempt: Oracle.Attempt, hadFault: Bool) throws {
    switch (call, outcome) {
    case (_, .failure(.outcomeUnknown)) where hadFault: try oracle.check(call.actions, gave: nil, in: attempt)
    case (_, .failure(.storage)) where hadFault, (_, .failure(.suspended)) where hadFault,
      (.snapshot, .failure(.conflict)) where hadFault:
      try oracle.checkChanges(of: attempt)
    case (_, .failure(.conflict)) where call.actions.contains(where: isRevisionCondition) && mayHaveNewRevisions:
      try oracle.checkChanges(of: attempt)
    default: try oracle.check(call.actions, gave: outcome, in: attempt)
    }
  }

  private func generator(forCall number: Int) -> SeededGenerator {
    SeededGenerator(seed: seed &* 1_000_003 &+ UInt64(truncatingIfNeeded: number))
  }

  /// Whether an unchanged value may have another revision, as it can after `rewrite` or a restore has stored it again.
  private var mayHaveNewRevisions: Bool { maintenanceRunner.hasStoredValuesAgain || mayLoseRevisions }

  private func isRevisionCondition(_ action: Action) -> Bool {
    if case .require(_, _?) = action { true } else { false }
  }
}
