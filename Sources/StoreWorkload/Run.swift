import ArchiveCore
import StoreSupport

/// The calls that several programs make to one store, each judged by the oracle as it ends.
///
/// `@unchecked Sendable` is safe because only one program runs at a time: in turn, or as the scheduler lets it.
package final class Run: @unchecked Sendable {
  /// How a program differs from the others.
  package struct Profile {
    package let indexVersion: Int?
    /// Set if its handle is a cache.
    package let capacity: Int?
  }

  /// Runs an `async` call, and blocks until it ends.
  package typealias Blocking = (@escaping @Sendable () async throws -> [Answer]) throws -> [Answer]

  package let oracle: Oracle
  package let profiles: [Profile]
  package let hasAllFeatures: Bool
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

  /// Makes the call with a number, which alone decides what it is. So leaving other calls out changes it little.
  ///
  /// - Parameters:
  ///   - didEnd: Runs before the call is judged. It says whether a fault was planted in the call.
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
      return note("program \(index) ends" + (error.map { " with \($0)" } ?? ""))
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

  /// The call with a number, and whether to make it with `await`.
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

  package func note(_ line: @autoclosure @escaping () -> String) { history.append(line) }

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

  /// Storing the same value again, as `rewrite` and a restore do, can give it another revision.
  private var mayHaveNewRevisions: Bool { maintenanceRunner.hasStoredValuesAgain || mayLoseRevisions }

  private func isRevisionCondition(_ action: Action) -> Bool {
    if case .require(_, _?) = action { true } else { false }
  }
}
