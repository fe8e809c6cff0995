import Simulation
import TestSupport
import Testing

@Suite struct SimulationTests {
  @Test func fixedSeedsBreakNoPromise() throws {
    for seed in UInt64(1)...60 { try Simulator.run(seed: seed, shortens: false) }
  }

  /// A failure and a kill take turns, and the second seed starts with the other one.
  @Test(arguments: [1, 2])
  func aMoveSurvivesAFaultAtEachStep(seed: UInt64) throws {
    var step = 1
    while try Simulator.runMove(seed: seed, with: .init(step: step, kills: (step + Int(seed)).isMultiple(of: 2)))
      >= step
    {
      step += 1
    }
    #expect(step > 100)
  }

  /// Each process orders its dictionaries differently, and that must not show.
  @Test(arguments: [1, 2, 3])
  func aSeedGivesTheSameRunInAnotherProcess(seed: UInt64) throws {
    let report = try Simulator.run(seed: seed)
    let lines = try Child([Child.product("simulate"), "0", "\(seed)"]).succeed().lines
    #expect(
      lines.dropLast().elementsEqual(report.transcript) && lines.last?.contains(" \(report.stepCount) steps") == true)
  }
}
