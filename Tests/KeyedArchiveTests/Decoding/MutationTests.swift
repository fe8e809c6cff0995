import TestSupport
import Testing

/// A short, seeded run of what `make fuzz` does at length.
@Suite struct MutationTests {
  /// Any bytes are text, so that target has a test of its own.
  @Test(arguments: FuzzTarget.allCases.filter { $0 != .text })
  func damagedInputOnlyThrows(target: FuzzTarget) throws {
    var random = SeededGenerator(seed: 11)
    let seeds = try target.seeds()
    #expect(try seeds.allSatisfy(target.run))
    let refused = try (0..<1000).count { _ in
      var data = random.pick(seeds)
      for _ in 0...random.below(3) {
        let position = random.below(data.count)
        switch random.below(8) {
        case 0: data.remove(at: position)
        case 1, 2: data[position] = data[random.below(data.count)]
        case 3, 4: data[position] &+= random.pick([1, 255])
        default: data[position] ^= 1 << random.below(8)
        }
      }
      return try !target.run(data)
    }
    #expect(refused > 300)
  }
}
