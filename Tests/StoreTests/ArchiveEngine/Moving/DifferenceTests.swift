import TestSupport
import Testing

@Suite struct DifferenceTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test(arguments: Schemes.plain)
  func eachKindOfDifferenceIsNamed(scheme: String) throws {
    let first = try Archives(url: scratch.url(scheme))
    let second = try Archives(url: "zlib+memory:")
    let clock = TestClock(for: first, second)
    for key in ["changed", "deadline", "removed", "same"] { try first.save(1, forKey: key) }
    for key in ["added", "same"] { try second.save(1, forKey: key) }
    try second.save(2, forKey: "changed")
    try second.save(1, forKey: "deadline", expiresIn: .seconds(9))
    try second.save(1, forKey: "expired", expiresIn: .seconds(1))
    clock.advance(1)
    let differences = try first.differences(from: second)
    #expect(differences.map(\.key) == ["added", "changed", "deadline", "removed"])
    #expect(differences.allSatisfy { $0.key == "\($0.kind)" })
  }

  @Test func anUnreadableValueDiffersAndAnAppsFileDoesNot() throws {
    let first = try Archives(url: scratch.url("checked+file"))
    let second = try Archives(url: "memory:")
    for archives in [first, second] { try archives.save(1, forKey: "k") }
    try scratch.write(scratch.read("store/k").dropFirst(), to: "store/k")
    try scratch.write(Data([0xFF, 0xD8]), to: "store/photo.jpg")
    #expect(try first.differences(from: second).map { "\($0.key) \($0.kind)" } == ["k unreadable"])
  }

  /// The stores' keys fall into pages differently.
  @Test(arguments: 1...4)
  func longRunsOfKeysInOneStoreAreFound(seed: UInt64) throws {
    var random = SeededGenerator(seed: seed)
    let stores = try (0..<2).map { _ in try Archives(url: "memory:") }
    let keys = try stores.map { archives in
      let runs = (0..<5).filter { _ in random.below(3) > 0 }
      let keys = runs.flatMap { run in (0..<random.below(3000)).map { "\(run):\($0)" } }
      try archives.batch { batch in for key in keys { batch.saveData(Data([1]), forKey: key) } }
      return Set(keys)
    }
    #expect(try stores[0].differences(from: stores[1]).map(\.key) == keys[0].symmetricDifference(keys[1]).sorted())
  }
}
