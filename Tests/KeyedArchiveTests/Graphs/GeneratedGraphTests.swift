import TestSupport
import Testing

/// Random graphs of all kinds of model. ARCHIVEKIT_GRAPHS sets how many.
@Suite struct GeneratedGraphTests {
  private static let count = ProcessInfo.processInfo.environment["ARCHIVEKIT_GRAPHS"].flatMap(Int.init) ?? 400

  @Test func whateverCanBeBuiltLoadsTheSameAtAnyDepth() throws {
    let outcomes = try inThreads(2) { thread in
      try stride(from: thread, to: Self.count, by: 2).map { try check(seed: UInt64($0)) }
    }.joined()
    for outcome in Outcome.allCases { #expect(outcomes.count { $0 == outcome } > Self.count / 100, "\(outcome)") }
  }

  private enum Outcome: CaseIterable { case loadedAcyclic, loadedCyclic, refusedOnSaving, refusedOnLoading }

  private struct Mismatch: Error {
    let seed: UInt64
    let problem: String
  }

  private func check(seed: UInt64) throws -> Outcome {
    func require(_ condition: Bool, _ problem: @autoclosure () -> String) throws {
      guard condition else { throw Mismatch(seed: seed, problem: problem()) }
    }
    var random = SeededGenerator(seed: seed)
    let vertices = generate(using: &random)
    defer { for vertex in vertices { vertex.dismantle() } }
    let root = vertices[0]
    let depths = [1, 2 + random.below(60), seed % 200 == 7 ? 10_000 : 2 + random.below(25)]
    func archive(atDepth depth: Int) throws -> Data {
      let hooks = (0..<depth).map { _ in Hook() }
      for (hook, next) in zip(hooks, hooks.dropFirst()) { hook.next = next }
      hooks[depth - 1].load = Edge(target: root)
      defer { _ = hooks[0].unhook() }
      return try Archiver().encode(hooks[0])
    }
    guard canBuild(vertices, withMigrations: false) else {
      try require(depths.allSatisfy { depth in failure { try archive(atDepth: depth) }?.kind == .cycle }, "it saved")
      return .refusedOnSaving
    }
    guard canBuild(vertices, withMigrations: true) else {
      for depth in depths {
        let data = try archive(atDepth: depth)
        let error = failure { try Unarchiver().decode(Hook.self, from: data) }
        try require(
          error?.remedy?.contains("rename or copy") == true, "at depth \(depth): \(String(describing: error))")
      }
      return .refusedOnLoading
    }
    let reach = Dictionary(uniqueKeysWithValues: vertices.map { ($0.id, Set($0.all().map(\.id))) })
    func join(_ one: any Vertex, _ other: any Vertex) -> Bool {
      reach[one.id]?.contains(other.id) == true && reach[other.id]?.contains(one.id) == true
    }
    var firstSeen: [Int: [[[Int]]]]?
    for depth in depths {
      let data = try archive(atDepth: depth)
      let witness = Witness()
      let loaded = Result { try Witness.$current.withValue(witness) { try Unarchiver().decode(Hook.self, from: data) } }
      guard let copy = try? loaded.get().unhook() else { throw Mismatch(seed: seed, problem: "\(depth): \(loaded)") }
      defer { for vertex in copy.all() { vertex.dismantle() } }
      try require(copy.shape == root.shape, "another shape at depth \(depth)")
      let begun = witness.begun.withLock { $0 }
      let seen = witness.seen.withLock { $0 }
      try require(seen == firstSeen ?? seen, "the initialisers saw something else at depth \(depth)")
      firstSeen = seen
      for vertex in vertices where !(vertex is MacroVertex) {
        // Only what decodes a hand-written object that needs it in turn is begun again.
        let mayBeginAgain =
          (vertex is CodableVertex || vertex is EarlierVertices.DecodingVertex)
          && vertices.contains { $0 is CodingVertex && join($0, vertex) }
        try require(mayBeginAgain || begun.count { $0 == vertex.id } == 1, "\(vertex.id) was not begun once")
        guard !(vertex is EarlierVertices.RenamingVertex) else { continue }
        for (position, target) in vertex.targets.enumerated() where !join(vertex, target) {
          try require(seen[vertex.id]?[position] == target.shape, "\(vertex.id) saw \(target.id) incomplete")
        }
      }
    }
    return vertices.contains { vertex in vertex.targets.contains { join(vertex, $0) } } ? .loadedCyclic : .loadedAcyclic
  }

  /// The vertices that the first one holds.
  private func generate(using random: inout SeededGenerator) -> [any Vertex] {
    var vertices: [any Vertex] = []
    let size = 2 + random.below(random.pick([4, 12, 40]))
    let macroShare = random.pick([0, 3, 12])
    func edges(_ most: Int, among targets: [any Vertex]) -> [Edge] {
      targets.isEmpty ? [] : (0..<random.below(most + 1)).map { _ in Edge(target: random.pick(targets)) }
    }
    for id in 0..<size {
      switch random.below(5 + macroShare) {
      case 0: vertices.append(CodingVertex(id))
      case 1: vertices.append(CodableVertex(id))
      case 2: vertices.append(EarlierVertices.DecodingVertex())
      case 3: vertices.append(EarlierVertices.RenamingVertex())
      default:
        let constant = edges(1, among: vertices).first?.target as? MacroVertex
        vertices.append(MacroVertex(id, fixed: edges(1, among: vertices), constant: constant))
      }
      (vertices[id] as? EarlierVertices.DecodingVertex)?.id = id
      (vertices[id] as? EarlierVertices.RenamingVertex)?.id = id
    }
    let backShare = random.pick([0, 1, 3, 10])
    for vertex in vertices {
      func some(_ most: Int) -> [Edge] {
        edges(most, among: random.below(10) < backShare ? vertices : Array(vertices[..<vertex.id].suffix(4)))
      }
      if let macro = vertex as? MacroVertex {
        macro.typed = some(2).compactMap { $0.target as? MacroVertex }
        macro.list = some(1)
        macro.set = Set(some(1))
        for edge in some(1) { if random.below(2) == 0 { macro.weights[edge] = 1 } else { macro.names["a"] = edge } }
      } else {
        (vertex as? any ListingVertex)?.edges = some(3)
      }
    }
    let held = (backShare == 10 ? random.pick(vertices) : vertices[size - 1]).all()
    for vertex in vertices where !held.contains(where: { $0 === vertex }) { vertex.dismantle() }
    for case let macro as MacroVertex in held where backShare > 0 {
      macro.back = edges(1, among: held.filter { !($0 is CodableVertex) }).first?.target
    }
    return held
  }

  /// Whether some order exists. A hand-written object is there from its start, so nothing has to wait for one.
  private func canBuild(_ vertices: [any Vertex], withMigrations: Bool) -> Bool {
    var unbuilt = vertices
    func needs(_ vertex: any Vertex) -> [any Vertex] {
      let decodes = vertex is CodableVertex || withMigrations && vertex is EarlierVertices.DecodingVertex
      return (vertex as? MacroVertex)?.required ?? (decodes ? vertex.targets : [])
    }
    while let next = unbuilt.firstIndex(where: { needs($0).allSatisfy { need in !unbuilt.contains { $0 === need } } }) {
      unbuilt.remove(at: next)
    }
    return unbuilt.isEmpty
  }
}
