import ArchiveKit
import ArchiveStoreTesting

/// The simulator's workload on a real store. Its programs take turns, and no fault is planted.
package enum Replay {
  /// Throws a description of the first broken promise. `url` must name an empty store, and end in its options.
  package static func run(seed: UInt64, callCount: Int, url: String, backends: BackendRegistry = .standard) throws {
    let inspector = try Archives(url: url + "&readonly=true", backends: backends)
    let run = Run(seed: seed, inspector: inspector, hasAllFeatures: true)
    let programs = try run.profiles.map { try $0.open(url, backends: backends) }
    var random = SeededGenerator(seed: seed)
    do {
      for number in 0..<callCount {
        let index = random.below(programs.count)
        try run.makeCall(number, by: index, programs[index], blocking: SystemEnvironment().blocking) {
          try run.oracle.noteCommit(by: index)
          return false
        }
      }
    } catch {
      throw Violation("Seed \(seed) on \(url): \(error)\n" + run.transcript.suffix(12).joined(separator: "\n"))
    }
  }
}
