import TestSupport
import Testing

private struct Part: Codable, Hashable { var number: Int }

@Archivable private final class Label: Hashable {
  var parts: Set<Part> = []

  static func == (left: Label, right: Label) -> Bool { left.parts == right.parts }
  func hash(into hasher: inout Hasher) { hasher.combine(parts) }
}

@Archivable private final class Shelf {
  let labels: Set<Label>
  var next: Shelf?

  init(next: Shelf?) {
    self.next = next
    labels = Set(
      (1...2).map { number in
        let label = Label()
        label.parts = [Part(number: number)]
        return label
      })
  }
}

@Archivable(name: "Shelf", version: 2) private final class MigratedShelf {
  var partCount = 0
  var rest: MigratedShelf?

  @ArchiveMigration(from: 1) static func count(_ record: inout ArchiveRecord) throws {
    record.set(try record.remove([Label].self, forKey: "labels").flatMap(\.parts).count, forKey: "partCount")
    record.set(try record.remove(MigratedShelf?.self, forKey: "next"), forKey: "rest")
  }
}

@Archivable private class Base { var size = 1 }

@Archivable(formerNames: ["OldSub"]) private final class Sub: Base {
  @ArchiveKey("size") var ownSize = 2
}

private enum Twin {
  @Archivable(name: "Base") final class Item: Base {}
}

@Archivable private enum Shade: String { @ArchiveKey(formerNames: ["grey"]) case gray }
@Archivable private indirect enum Bush: Hashable {
  case leaf
  case node(Set<Bush>)
}
@Archivable private struct Back { weak var owner: Holder? }

@Archivable private final class Holder {
  var back: Back
  init() { back = Back() }
}

private class PlainParent: Codable {}
private final class PlainChild: PlainParent {}

@Archivable private struct Watcher {
  var strong: PlainParent
  weak var weak: PlainParent?
}

private struct Nesting: RawRepresentable, Equatable { var rawValue: [Nesting] }
private struct Packed: Codable { @Archived var numbers: [Int] }

private struct Wrapped<Value: Codable & Equatable>: Codable, Equatable {
  let value: Value

  init(_ value: Value) { self.value = value }
  init(from decoder: any Decoder) throws { value = try Value(from: decoder) }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.singleValueContainer()
    try container.encode(value)
  }
}

private final class Hoarder: Encodable {
  var kept: (any Encoder)?
  func encode(to encoder: any Encoder) { kept = encoder }
}

@Suite struct EdgeCaseTests {
  private func shelves(_ count: Int) -> Shelf { (1..<count).reduce(Shelf(next: nil)) { next, _ in Shelf(next: next) } }

  @Test func setsDeepInAGraphAreCompleteWhenOthersReadThem() throws {
    #expect(
      try sequence(first: roundTrip(shelves(60)), next: \.next).allSatisfy { $0.labels == Shelf(next: nil).labels })
    #expect(
      try sequence(first: reread(shelves(60), as: MigratedShelf.self), next: \.rest).map(\.partCount)
        == Array(repeating: 2, count: 60))
  }

  @Test func migrationsMayReadAChainThatIsLongerThanTheLimit() throws {
    let data = try Archiver().encode(shelves(400))
    let first = try Unarchiver(limits: .init(maxObjectDepth: 20)).decode(MigratedShelf.self, from: data)
    #expect(sequence(first: first, next: \.rest).map(\.partCount) == Array(repeating: 2, count: 400))
  }

  @Test func namesOfSubclassesAndRawCases() throws {
    let old = try ArchiveGraph.data(className: "OldSub") { _ in ["size": .integer(5), "OldSub.size": .integer(99)] }
    #expect(try Unarchiver().decode(Sub.self, from: old).ownSize == 99)
    #expect(failure { try Archiver().encode(Twin.Item()) }?.kind == .configuration)
    #expect(try reread(["grey", "gray"], as: [Shade].self) == [.gray, .gray])
    #expect(failure { try reread("pink", as: Shade.self) }?.kind == .typeMismatch)
  }

  @Test func ofTwoEqualKeysTheFirstWins() throws {
    let data = Data(objects: [[0xD2, 1, 1, 2, 3], [0x54] + "size".utf8, [0x10, 7], [0x10, 8]])
    #expect(try Unarchiver().decode(Base.self, from: data).size == 7 && PlistValue(data: data)["size"] == .integer(7))
  }

  @Test func valuesInsideAnyKeepTheirType() throws {
    let copy = try roundTrip(
      [[Shade.gray], Shade?.some(.gray) as Any, ["a": [Shade.gray]], Set([Shade.gray])] as [Any],
      allowing: [Shade.self, NSSet.self])
    #expect(
      copy[0] as? [Shade] == [.gray] && copy[1] as? Shade == .gray && copy[2] as? [String: [Shade]] == ["a": [.gray]])
    #expect(copy[3] as? Set<Shade> == [.gray])
  }

  @Test func whatCouldNotBeReadBackIsRefused() {
    let holder = Holder()
    let child = PlainChild()
    let array = NSMutableArray()
    holder.back.owner = holder
    array.add(array)
    #expect(
      failure { try Archiver().encode(holder) }?.kind == .cycle
        && failure { try Archiver().encode(array) }?.kind == .cycle)
    #expect(failure { try Archiver().encode(Watcher(strong: child, weak: child)) }?.kind == .unsupported)
    let deep = (0..<20).reduce(1 as Any) { inner, _ in [inner] }
    #expect(failure { try Archiver(limits: .init(maxDepth: 10)).encode(deep) }?.kind == .limit)
  }

  @Test func theBudgetsAdmitOurOwnOutput() throws {
    let tight = Unarchiver(limits: .init(maxSize: 100_000, maxExpansion: 1000))
    #expect(try tight.decode(NSData.self, from: Archiver().encode(Data(count: 90_000))).length == 90_000)
    let urls = Array(repeating: URL(filePath: "/" + String(repeating: "a", count: 2000)), count: 100)
    #expect(try tight.decode([URL].self, from: Archiver().encode(urls)) == urls)
    let packed = Array(repeating: Packed(numbers: Array(repeating: 1, count: 1000)), count: 40)
    #expect(try tight.decode([Packed].self, from: Archiver().encode(packed)).count == 40)
  }

  @Test func recursiveSetsAndRawValues() throws {
    let bush = (0..<30).reduce(Bush.node([])) { inner, _ in .node([.leaf, inner]) }
    #expect(try Archiver().encode(roundTrip(bush)) == Archiver().encode(bush))
    let nesting = Nesting(rawValue: [Nesting(rawValue: [])])
    #expect(try roundTrip(nesting) == nesting)
  }

  @Test func codableTypesThatMixContainersAndInitialisers() throws {
    let id = Wrapped(UUID())
    let date = Wrapped(Date(timeIntervalSinceReferenceDate: 0.5))
    #expect(
      try roundTrip(id) == id && roundTrip(date) == date && roundTrip(Wrapped(["$class": 1])) == Wrapped(["$class": 1]))
  }

  @Test func anEncoderThatIsKeptThrows() throws {
    let hoarder = Hoarder()
    _ = try Archiver().encode(hoarder)
    #expect(failure { try hoarder.kept.map("late".encode) }?.kind == .unsupported)
  }
}
