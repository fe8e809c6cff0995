import StoreWorkload

/// A deterministic simulation of several programs that share one store. The same seed always gives the same run.
package enum Simulator {
  package struct Report {
    /// The number of points at which the scheduler could switch threads. Each call to the store has at least one.
    package let stepCount: Int
    /// How many calls the programs have made.
    package let callCount: Int
    fileprivate let run: Run

    /// A log of all calls and their results.
    package var transcript: [String] { run.transcript }
  }

  /// A fault at one step of a move: at a read or a write of either store, or at the end of a commit.
  package struct PlannedFault {
    /// The step at which the fault happens, counted from 1.
    let step: Int
    /// Whether the fault kills the program that runs the move. Otherwise only that one call fails.
    let kills: Bool

    package init(step: Int, kills: Bool) {
      self.step = step
      self.kills = kills
    }
  }

  /// Simulates the move of a store that is in use, with one fault. Returns the number of steps in the move's first run.
  package static func runMove(seed: UInt64, with fault: PlannedFault) throws -> Int {
    let world = try World(seed: seed, plannedFault: fault)
    try world.simulate()
    guard let violation = world.violation else { return world.moveStepCount }
    throw failure(of: world, titled: "Seed \(seed) with \(fault) on \(world.summary): \(violation)")
  }

  /// Runs the simulation of one seed.
  ///
  /// If a promise is broken, throws a `Violation` with the seed and the history. With `shortens`, the history has as
  /// few calls as could be found.
  @discardableResult
  package static func run(seed: UInt64, shortens: Bool = true) throws -> Report {
    var world = try World(seed: seed)
    try world.simulate()
    guard let violation = world.violation else {
      return Report(stepCount: world.scheduler.stepCount, callCount: world.run.callCount, run: world.run)
    }
    if shortens { world = try shortened(world, seed: seed) }
    throw failure(of: world, titled: "Seed \(seed) on \(world.summary): \(violation)\nShortened:")
  }

  private static func failure(of world: World, titled title: String) -> Violation {
    let lines = world.run.transcript
    let history = lines.prefix { !$0.hasPrefix("here:") }.suffix(60) + lines.filter { $0.hasPrefix("here:") }
    let text = ([title] + history).joined(separator: "\n")
    return Violation(text.replacing("Simulation.", with: "").replacing("StoreWorkload.", with: ""))
  }

  /// Leaves out ever smaller groups of calls, for as long as the run still fails.
  private static func shortened(_ failed: World, seed: UInt64) throws -> World {
    var shortest = failed
    var skipped = Set<Int>()
    for size in [32, 16, 8, 4, 2, 1, 1] {
      for start in stride(from: 0, to: failed.callCount, by: size).reversed() {
        let candidate = skipped.union(start..<start + size)
        guard candidate != skipped else { continue }
        let world = try World(seed: seed, skipping: candidate)
        try world.simulate()
        guard world.violation != nil else { continue }
        shortest = world
        skipped = candidate
      }
    }
    return shortest
  }
}
