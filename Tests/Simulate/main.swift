import ArchiveKit
import Simulation

for seed in UInt64(1)...300 {
  let store = MemoryStore()
  let shared = Backend(scheme: "shared", summary: "") { _ in store }
  do {
    try Replay.run(seed: seed, callCount: 150, url: "shared:?", backends: .standard.adding(shared))
  } catch {
    print(
      "\(error)".split(separator: "\n").enumerated().filter { $0.offset == 0 || $0.offset >= 11 }.map(\.element).joined(
        separator: " ## "))
  }
}
