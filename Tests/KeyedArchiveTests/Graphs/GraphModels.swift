import Synchronization
import TestSupport

// One class for each way of being decoded. Any can refer to any other.

protocol Vertex: AnyObject {
  var id: Int { get }
  /// Its strong references, in a fixed order.
  var targets: [any Vertex] { get }
  func dismantle()
}

@Archivable struct Edge: Hashable {
  let target: any Vertex

  static func == (left: Edge, right: Edge) -> Bool { left.target.id == right.target.id }
  func hash(into hasher: inout Hasher) { hasher.combine(target.id) }
}

/// What the models' own code saw while it was decoding.
final class Witness: Sendable {
  @TaskLocal static var current = Witness()

  let begun = Mutex<[Int]>([])
  /// For each vertex, the shape below each of its targets.
  let seen = Mutex<[Int: [[[Int]]]]>([:])

  static func begin(_ id: Int) { current.begun.withLock { $0.append(id) } }

  static func see(_ edges: [Edge], from id: Int) {
    let shapes = edges.map(\.target.shape)
    current.seen.withLock { $0[id] = shapes }
  }
}

extension Vertex {
  var weakTarget: (any Vertex)? { (self as? MacroVertex)?.back }

  /// Each object that can be reached, once.
  func all(followingWeak: Bool = true) -> [any Vertex] {
    var found: [any Vertex] = [self]
    var known: Set = [ObjectIdentifier(self)]
    var position: Int = 0
    while position < found.count {
      let weak = (followingWeak ? found[position].weakTarget : nil).map { [$0] } ?? []
      found += (found[position].targets + weak).filter { known.insert(ObjectIdentifier($0)).inserted }
      position += 1
    }
    return found
  }

  /// A duplicate shows as one more row.
  var shape: [[Int]] { all().map { [$0.id, $0.weakTarget?.id ?? -1] + $0.targets.map(\.id) } }
}

@Archivable final class MacroVertex: Vertex {
  let id: Int
  let fixed: [Edge]
  let constant: MacroVertex?
  var typed: [MacroVertex] = []
  var list: [Edge] = []
  var set: Set<Edge> = []
  var weights: [Edge: Int] = [:]
  var names: [String: Edge] = [:]
  weak var back: (any Vertex)?

  init(_ id: Int, fixed: [Edge], constant: MacroVertex?) {
    self.id = id
    self.fixed = fixed
    self.constant = constant
  }

  var required: [any Vertex] { fixed.map(\.target) + (constant.map { [$0] } ?? []) }

  var targets: [any Vertex] {
    let unordered = [Array(set), Array(weights.keys), Array(names.values)].flatMap {
      $0.sorted { $0.target.id < $1.target.id }
    }
    return required + typed + (list + unordered).map(\.target)
  }

  func dismantle() {
    typed = []
    list = []
    set = []
    weights = [:]
    names = [:]
  }
}

protocol ListingVertex: Vertex { var edges: [Edge] { get set } }

extension ListingVertex {
  var targets: [any Vertex] { edges.map(\.target) }

  func dismantle() { edges = [] }
}

final class CodingVertex: NSObject, NSSecureCoding, ListingVertex {
  static var supportsSecureCoding: Bool { true }
  let id: Int
  var edges: [Edge] = []

  init(_ id: Int) { self.id = id }

  init?(coder: NSCoder) {
    id = coder.decodeInteger(forKey: "id")
    super.init()
    Witness.begin(id)
    coder.allowCycles(through: self)
    guard let edges = coder.decodeValue([Edge].self, forKey: "edges") else { return nil }
    Witness.see(edges, from: id)
    self.edges = edges
  }

  func encode(with coder: NSCoder) {
    coder.encode(id, forKey: "id")
    try? coder.encodeValue(edges, forKey: "edges")
  }
}

final class CodableVertex: Codable, ListingVertex {
  let id: Int
  @Archived var edges: [Edge] = []

  init(_ id: Int) { self.id = id }

  init(from decoder: any Decoder) throws {
    let container = try decoder.container(keyedBy: CodingKeys.self)
    id = try container.decode(Int.self, forKey: .id)
    Witness.begin(id)
    _edges = try container.decode(Archived<[Edge]>.self, forKey: .edges)
    Witness.see(edges, from: id)
  }
}

/// What the two migrated classes were.
enum EarlierVertices {
  @Archivable final class DecodingVertex: ListingVertex {
    var id = 0
    @ArchiveKey("old") var edges: [Edge] = []
  }

  @Archivable final class RenamingVertex: ListingVertex {
    var id = 0
    @ArchiveKey("old") var edges: [Edge] = []
  }
}

@Archivable(version: 2) final class DecodingVertex: ListingVertex {
  var id = 0
  var edges: [Edge] = []

  @ArchiveMigration(from: 1) static func decode(_ record: inout ArchiveRecord) throws {
    let id = try record.value(Int.self, forKey: "id")
    Witness.begin(id)
    let edges = try record.remove([Edge].self, forKey: "old")
    Witness.see(edges, from: id)
    record.set(edges, forKey: "edges")
  }
}

@Archivable(version: 2) final class RenamingVertex: ListingVertex {
  var id = 0
  var edges: [Edge] = []

  @ArchiveMigration(from: 1) static func rename(_ record: inout ArchiveRecord) throws {
    Witness.begin(try record.value(Int.self, forKey: "id"))
    record.rename("old", to: "edges")
  }
}

/// A link of the chain from which a graph hangs.
@Archivable final class Hook {
  @ArchiveAllowed static let kinds: [Any.Type] = [
    MacroVertex.self, CodingVertex.self, CodableVertex.self, DecodingVertex.self, RenamingVertex.self,
  ]

  var next: Hook?
  var load: Edge?

  /// Takes the chain apart, since releasing it at once would overflow the stack.
  func unhook() -> (any Vertex)? {
    var hook = self
    while let next = hook.next.take() { hook = next }
    return hook.load?.target
  }
}
