/// Runs whole systems of programs on one store, each from a seed. The same seed gives the same run.
package enum Simulator {
  package struct Report {
    /// How often the seed has decided who goes on: once for each call to the store.
    package let stepCount: Int
    /// How many calls the programs have made.
    package let callCount: Int
    fileprivate let run: Run

    /// All calls, with what they gave.
    package var transcript: [String] { run.transcript }
  }

  /// If a promise is broken, throws its description, the seed and a history with as few calls as could be found.
  @discardableResult
  package static func run(seed: UInt64, shortens: Bool = true) throws -> Report {
    var world = try World(seed: seed)
    try world.simulate()
    guard let violation = world.violation else {
      return Report(stepCount: world.scheduler.stepCount, callCount: world.run.callCount, run: world.run)
    }
    if shortens { world = try shortened(world, seed: seed) }
    let lines = world.run.transcript
    let history = lines.prefix { !$0.hasPrefix("here:") }.suffix(60) + lines.filter { $0.hasPrefix("here:") }
    let text = "Seed \(seed) on \(world.summary): \(violation)\nShortened:\n" + history.joined(separator: "\n")
    throw Violation(text.replacing("Simulation.", with: ""))
  }

  /// Leaves out ever smaller groups of calls, for as long as the run still fails.
  private static func shortened(_ failed: World, seed: UInt64) throws -> World {
    var shortest = failed
    var skipped = Set<Int>()
    for size in [32, 16, 8, 4, 2, 1, 1] {
      for start in stride(from: 0, to: World.callCount, by: size).reversed() {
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
