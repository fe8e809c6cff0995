import TestSupport
import Testing

@Archivable private class Card {
  var name = ""
  @ArchiveKey("root") var age = 0
  @ArchiveKey("$class") var flag = false
  var tags: [String] = []
  var next: Card?
}

@Archivable private final class GoldCard: Card { var points = 0.5 }

@Archivable private struct Tiny: Equatable { var a = 1 }

/// A template only saves time: the bytes and the values are those of the general way.
@Suite struct TemplateTests {
  private func cards(_ random: inout SeededGenerator) -> [Card] {
    let words = ["", "name", "$null", "$top", "NSArray", "Card", "é", "a text of more than fifteen bytes"]
    return (0..<random.pick([0, 1, 1, 2, 30, 200])).map { _ in
      let card = random.below(4) == 0 ? GoldCard() : Card()
      card.name = random.pick(words)
      card.age = random.pick([0, 100_000, random.below(1000)])
      card.tags = (0..<random.below(4)).map { _ in random.pick(words) }
      card.next = random.pick([nil, nil, Card()])
      return card
    }
  }

  @Test func anArchiveDoesNotDependOnEarlierOnes() throws {
    var random = SeededGenerator(seed: 3)
    let values = (0..<200).map { _ in cards(&random) }
    let archives = try values.map(Archiver().encode)
    #expect(try values.reversed().map(Archiver().encode) == archives.reversed())
    for (value, data) in zip(values, archives) {
      // With an alias there is no template.
      let general = try Archiver(aliases: ["Other": Tiny.self]).encode(value)
      let copy = try Unarchiver(allowing: [GoldCard.self]).decode([Card].self, from: data)
      #expect(try data.count == general.count && Archiver().encode(copy) == data)
      #expect(try PlistValue(data: data) == PlistValue(data: general))
      #expect(copy.map { [$0.name] + $0.tags } == value.map { [$0.name] + $0.tags })
    }
  }

  @Test func aFailureLeavesNothingBehind() throws {
    let card = Card()
    let expected = try Archiver().encode(Card())
    card.name = String(repeating: "a", count: 900)
    #expect(failure { try Archiver(limits: ArchiveLimits(maxSize: 800)).encode(card) }?.kind == .limit)
    #expect(try Archiver().encode(Card()) == expected)
  }

  @Test func noObjectOutlivesItsArchiving() throws {
    var card: Card? = Card()
    weak let watched = card
    _ = try card.map(Archiver().encode)
    card = nil
    #expect(watched == nil)
  }

  @Test func damagedArchivesReadAlikeBothWays() throws {
    func compare<Value>(_ value: Value) throws {
      var random = SeededGenerator(seed: 4)
      let sound = try Archiver().encode(value)
      let loaded = try (0..<3000).count { _ in
        var data = sound
        for _ in 0...random.below(2) {
          data[8 + random.below(data.count - 8)] = UInt8(random.pick([random.below(50), random.below(256)]))
        }
        return try FuzzTarget.decodeBothWays(Value.self, from: data) != nil
      }
      #expect((100..<2900).contains(loaded))
    }
    try compare([Card()])
    try compare(Tiny())
  }
}
