// Usage: simulate SECONDS [FIRST_SEED]. Runs one seed after another, and stops at the first that breaks a promise.
import Foundation
import Simulation

let numbers = CommandLine.arguments.dropFirst().map { UInt64($0) }
guard (1...2).contains(numbers.count), let seconds = numbers[0], !numbers.contains(nil) else {
  print("Usage: simulate SECONDS [FIRST_SEED]")
  exit(2)
}
let firstSeed = numbers.count == 2 ? numbers[1] ?? 0 : UInt64.random(in: 0..<1 << 48)
let end = ContinuousClock.now + .seconds(min(seconds, 1 << 32))
var seed = firstSeed
var stepCount = 0
var callCount = 0
repeat {
  do {
    // With no time at all, the point is to see this one run as it is.
    let report = try Simulator.run(seed: seed, shortens: seconds > 0)
    if seconds == 0 { print(report.transcript.joined(separator: "\n")) }
    stepCount += report.stepCount
    callCount += report.callCount
  } catch {
    print(error)
    exit(1)
  }
  seed &+= 1
} while ContinuousClock.now < end
print("Seeds \(firstSeed) to \(seed &- 1): \(callCount) calls in \(stepCount) steps, and no failure.")
