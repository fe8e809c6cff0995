/// The strongly connected components of the stored graph, found on demand with Gabow's algorithm and no recursion.
struct ComponentFinder: ~Copyable {
  /// For each plist object: zero if unseen, its place on the path while open, and its component negated once known.
  /// The number of a component is odd if a cycle can be reached from it.
  fileprivate var marks = Buffer<Int32>()
  fileprivate var count: Int32 = 0
}

extension DecodingSession {
  /// Whether two containers can each be reached from the other.
  func isInCycle(_ index: Int32, with other: Int32) throws -> Bool {
    try other >= 0 && component(of: Int(other)) == component(of: Int(index))
  }

  func reachesCycle(_ index: Int32) throws -> Bool { try component(of: Int(index)) & 1 == 1 }

  /// The shortest path between two containers, in the model's terms. Used for errors only.
  func path(from start: Node, to target: Int32) throws -> String {
    var steps: [Int32: (parent: Node, position: Int)] = [:]
    var queue = [start][...]
    while steps[target] == nil, let parent = queue.popFirst() {
      for position in 0..<(parent.isContainer ? parent.object.count : 0) {
        guard let child = try container(position, in: parent.object), child.object.index != start.object.index,
          steps[child.object.index] == nil
        else { continue }
        steps[child.object.index] = (parent, position)
        queue.append(child)
      }
    }
    var parts: [String] = []
    var current = target
    while parts.count < 200, let step = steps[current] {
      let key = step.parent.kind == .dictionary ? try key(step.position, of: step.parent) : nil
      if key?.hasPrefix("NS.") != true { parts.append(key.map { "." + $0.prefix(100) } ?? "[\(step.position)]") }
      current = step.parent.object.index
    }
    return String(parts.reversed().joined().drop { $0 == "." })
  }

  private func container(_ position: Int, in parent: BinaryPlist.Object) throws -> Node? {
    let child = try node(
      plist.reference(in: parent, at: parent.kind == .dictionary ? parent.count + position : position))
    return child.isContainer ? child : nil
  }

  private func component(of start: Int) throws -> Int32 {
    if instances.components.marks.count == 0 { instances.components.marks.append(0, times: plist.objectCount) }
    if instances.components.marks[start] >= 0 { try findComponents(from: plist.object(start)) }
    return instances.components.marks[start]
  }

  private func findComponents(from start: BinaryPlist.Object) throws {
    var frames = Buffer<(object: BinaryPlist.Object, next: Int, reachesCycle: Bool)>()
    var path = Buffer<Int32>()
    var boundaries = Buffer<Int32>()
    func enter(_ object: BinaryPlist.Object) throws {
      try charge(values: object.count / 2)
      path.append(object.index)
      instances.components.marks[Int(object.index)] = Int32(path.count)
      boundaries.append(Int32(path.count))
      frames.append((object, 0, false))
    }
    defer {
      // Only left over after an error.
      for place in 0..<path.count { instances.components.marks[Int(path[place])] = 0 }
    }
    try enter(start)
    while frames.count > 0 {
      let (object, next, reachesCycle) = frames[frames.count - 1]
      if next < object.count {
        frames[frames.count - 1].next += 1
        guard let child = try container(next, in: object) else { continue }
        let mark = instances.components.marks[Int(child.object.index)]
        if mark > 0 || mark & 1 == 1 { frames[frames.count - 1].reachesCycle = true }
        if mark == 0 { try enter(child.object) }
        while mark > 0, boundaries[boundaries.count - 1] > mark { boundaries.truncate(to: boundaries.count - 1) }
        continue
      }
      frames.truncate(to: frames.count - 1)
      if reachesCycle, frames.count > 0 { frames[frames.count - 1].reachesCycle = true }
      let place = Int(instances.components.marks[Int(object.index)])
      guard boundaries[boundaries.count - 1] == place else { continue }
      boundaries.truncate(to: boundaries.count - 1)
      instances.components.count += 1
      for member in place - 1..<path.count {
        instances.components.marks[Int(path[member])] = -2 * instances.components.count - (reachesCycle ? 1 : 0)
      }
      path.truncate(to: place - 1)
    }
  }
}

extension Node {
  var isContainer: Bool { kind == .dictionary || kind == .array || kind == .set }
}
