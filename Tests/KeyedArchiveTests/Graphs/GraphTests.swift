import TestSupport
import Testing

@Archivable private final class Knot: Hashable {
  let id: Int
  var next: Knot?
  var list: [Knot] = []
  var set: Set<Knot> = []
  var byName: [String: Knot] = [:]
  var weights: [Knot: Int] = [:]
  weak var parent: Knot?
  @ArchiveConditional var peer: Knot?

  init(_ id: Int) { self.id = id }

  static func == (left: Knot, right: Knot) -> Bool { left.id == right.id }
  func hash(into hasher: inout Hasher) { hasher.combine(id) }

  var held: [Knot] {
    (next.map { [$0] } ?? []) + list + set.sorted { $0.id < $1.id } + byName.sorted { $0.key < $1.key }.map(\.value)
      + weights.keys.sorted { $0.id < $1.id }
  }

  /// Each object that is held from here, once.
  var all: [Knot] {
    var found = [self]
    var seen = Set([ObjectIdentifier(self)])
    var position = 0
    while position < found.count {
      found += found[position].held.filter { seen.insert(ObjectIdentifier($0)).inserted }
      position += 1
    }
    return found
  }

  var shape: [[Int]] { all.map { [$0.id, $0.parent?.id ?? -1, $0.weights.values.reduce(0, +)] + $0.held.map(\.id) } }

  /// Releasing a long chain at once would overflow the test's own stack.
  func dismantle() {
    for knot in all {
      knot.next = nil
      knot.list = []
      knot.set = []
      knot.byName = [:]
      knot.weights = [:]
    }
  }
}

@Archivable private final class Owner {
  var cards: [Card] = []
}

@Archivable private final class Card {
  unowned let owner: Owner
  init(owner: Owner) { self.owner = owner }
}

@Archivable private final class Rigid {
  let other: Rigid?
  init(other: Rigid?) { self.other = other }
}

@Archivable private indirect enum Nest {
  case end
  case inside(Nest)
}

@Suite struct GraphTests {
  @Test(arguments: ArchiveFormat.allCases)
  func sharingAndCyclesThroughEveryCollection(format: ArchiveFormat) throws {
    let first = Knot(1)
    let second = Knot(2)
    first.next = first
    first.list = [second, second]
    first.set = [first, second]
    first.byName = ["b": second]
    second.parent = first
    second.weights = [first: 7]
    second.peer = first
    let copy = try roundTrip(first, format)
    let other = try #require(copy.list.first)
    #expect(copy.next === copy && copy.list[1] === other && copy.byName["b"] === other)
    #expect(copy.set.contains(copy) && copy.set.contains(other) && other.weights[copy] == 7)
    #expect(other.parent === copy && other.peer === copy)
  }

  @Test func weakAndConditionalReferencesDoNotPullObjectsIn() throws {
    let child = Knot(1)
    let outside = Knot(2)
    child.parent = outside
    child.peer = outside
    let alone = try roundTrip(child)
    #expect(alone.parent == nil && alone.peer == nil)
    let both = try roundTrip([child, outside])
    #expect(both[0].parent === both[1] && both[0].peer === both[1])
  }

  @Test func unownedReferences() throws {
    let owner = Owner()
    owner.cards = [Card(owner: owner)]
    let copy = try roundTrip(owner)
    #expect(copy.cards.first?.owner === copy)
    #expect(failure { try Archiver().encode(owner.cards) }?.kind == .missingValue)
  }

  @Test func aCycleOfConstantsThrows() throws {
    let data = try ArchiveGraph.editing(Archiver().encode(Rigid(other: nil)), className: "Rigid") {
      $0.fields["other"] = .uid(1)
    }
    #expect(failure { try Unarchiver().decode(Rigid.self, from: data) }?.kind == .cycle)
  }

  @Test(arguments: ["next", "list", "set", "doubly", "dense"])
  func tenThousandObjectsOnASmallStack(link: String) throws {
    let isEqual = try inThreads { _ in
      var random = SeededGenerator(seed: 3)
      let knots = (0..<10_000).map(Knot.init)
      for (knot, next) in zip(knots, knots.dropFirst()) {
        switch link {
        case "next": knot.next = next
        case "list": knot.list = [next]
        case "set": knot.set = [next]
        case "doubly":
          knot.next = next
          next.parent = knot
        default:
          knot.list = [next] + (0..<6).map { _ in random.pick(knots) }
          knot.set = [random.pick(knots), random.pick(knots)]
        }
      }
      let copy = try roundTrip(knots[0])
      defer { for root in [copy, knots[0]] { root.dismantle() } }
      return copy.all.count == 10_000 && copy.shape == knots[0].shape
    }
    #expect(isEqual == [true])
  }

  @Test func aFailureReleasesALongChainWithoutRecursion() throws {
    let errors = try inThreads { _ in
      let knots = (0..<10_000).map(Knot.init)
      for (knot, next) in zip(knots, knots.dropFirst()) { knot.list = [next] }
      defer { knots[0].dismantle() }
      let data = try ArchiveGraph.editing(Archiver().encode(knots[0]), className: "Knot") {
        if $0.fields["id"] == .integer(2) { $0.fields["peer"] = .bool(true) }
      }
      return failure { try Unarchiver().decode(Knot.self, from: data) }
    }
    #expect(errors[0]?.kind == .typeMismatch && errors[0]?.path == "list[0].list[0].peer")
  }

  @Test func recursionThatIsTooDeepThrows() throws {
    var graph = ArchiveGraph()
    let inside = graph.add(.value(.string("inside")))
    let end = graph.add(.value(.string("end")))
    graph.top["root"] = (0..<50_000).reduce(end) { inner, _ in
      graph.add(.object(.init(className: "Nest", fields: ["AK.case": inside, "_0": inner])))
    }
    let data = try graph.encoded(as: .binary)
    let kinds = try inThreads { _ in
      let deep = (0..<2500).reduce(Nest.end) { inner, _ in .inside(inner) }
      return [
        failure { try Unarchiver().decode(Nest.self, from: data) }?.kind, failure { try Archiver().encode(deep) }?.kind,
      ]
    }
    #expect(kinds == [[.limit, .limit]])
  }

  @Test(arguments: 1...UInt64(40))
  func randomGraphs(seed: UInt64) throws {
    var random = SeededGenerator(seed: seed)
    let knots = (0...random.below(120)).map(Knot.init)
    for (knot, next) in zip(knots, knots.dropFirst() + [knots[0]]) {
      for target in [next] + (0..<random.below(3)).map({ _ in random.pick(knots) }) {
        switch random.below(4) {
        case 0: knot.list.append(target)
        case 1: knot.set.insert(target)
        case 2: knot.byName["\(target.id)"] = target
        default: knot.weights[target] = random.below(100)
        }
      }
      knot.parent = random.pick([nil] + knots)
      knot.next = random.below(3) == 0 ? random.pick(knots) : nil
    }
    let copy = try roundTrip(knots[0], seed.isMultiple(of: 4) ? .xml : .binary)
    #expect(copy.shape == knots[0].shape)
    #expect(copy.all.allSatisfy { knot in knot.set.allSatisfy(knot.set.contains) })
    #expect(try Archiver().encode(copy) == Archiver().encode(knots[0]))
  }
}
