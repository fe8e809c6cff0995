/// Finds the strongly connected components of the stored graph, on demand, with Gabow's algorithm and no recursion.
///
/// ``CycleResolver`` uses them to tell which containers share a cycle, and how deep the graph below each container is.
/// A container is identified by its object index in the plist.
final class Components {
  private struct Frame {
    let index: Int32
    var next: Int32 = 0
    var height: UInt8 = 0
    var leadsBack = false
  }

  /// The height (see `traits`) from which a graph is too tall to be built by recursion alone. In a debug build a level
  /// with a migration takes 20 KB of the stack, and a secondary thread on Apple's platforms has 512 KB.
  private static var tall: UInt8 { 16 }

  private unowned let reader: ArchiveReader
  /// The state of each plist object, indexed by object index. It is zero while the object is unvisited, then its
  /// position on the search's path (from 1) while its component is open, and then the bitwise complement of its
  /// component's number.
  private var marks: Buffer<Int32>
  /// Facts about each finished component, indexed by the component's number. `height` counts the components on the
  /// longest path that starts at this one, and is capped at `Self.tall`.
  private var traits = Buffer<(height: UInt8, isCycle: Bool)>()

  init(_ reader: ArchiveReader) {
    self.reader = reader
    marks = Buffer(repeating: 0, count: reader.plist.objectCount)
  }

  /// Returns the number of a container's component, searching the graph below it first if necessary.
  @inline(__always)
  func number(of index: Int32) throws -> Int32 {
    if marks[Int(index)] >= 0 { try search(from: index) }
    return ~marks[Int(index)]
  }

  /// Whether two containers are the same, or can each be reached from the other. False if `other` is negative.
  func inSameComponent(_ index: Int32, _ other: Int32) throws -> Bool {
    try other >= 0 && number(of: other) == number(of: index)
  }

  func isInCycle(_ node: Node) throws -> Bool { try traits(of: node).isCycle }

  func isTall(_ node: Node) throws -> Bool { try traits(of: node).height == Self.tall }

  private func traits(of node: Node) throws -> (height: UInt8, isCycle: Bool) {
    // Get the number before indexing `traits`, since the search can reallocate that buffer.
    let number = try number(of: node.object.index)
    return traits[Int(number)]
  }

  private func search(from start: Int32) throws {
    var frames = Buffer<Frame>()
    var path = Buffer<Int32>()
    var boundaries = Buffer<Int32>()
    func enter(_ object: BinaryPlist.Object) throws {
      try reader.charge(values: object.count / 2)
      path.append(object.index)
      marks[Int(object.index)] = Int32(path.count)
      boundaries.append(Int32(path.count))
      frames.append(Frame(index: object.index))
    }
    defer {
      // The path is empty here unless the search threw. In that case, mark its containers as unvisited again.
      for place in 0..<path.count { marks[Int(path[place])] = 0 }
    }
    try enter(reader.plist.object(Int(start)))
    descending: while frames.count > 0 {
      let top = frames.count - 1
      let object = try reader.plist.object(Int(frames[top].index))
      while Int(frames[top].next) < object.count {
        frames[top].next += 1
        guard let child = try reader.container(Int(frames[top].next - 1), in: object) else { continue }
        let mark = marks[Int(child.object.index)]
        if mark == 0 {
          try enter(child.object)
          continue descending
        }
        if mark < 0 { frames[top].height = max(frames[top].height, traits[Int(~mark)].height) }
        if mark > 0 { frames[top].leadsBack = true }
        while mark > 0, boundaries[boundaries.count - 1] > mark { boundaries.truncate(to: boundaries.count - 1) }
      }
      var done = frames[top]
      frames.truncate(to: top)
      let place = Int(marks[Int(done.index)])
      if boundaries[boundaries.count - 1] == place {
        boundaries.truncate(to: boundaries.count - 1)
        done.height = min(done.height + 1, Self.tall)
        for member in place - 1..<path.count { marks[Int(path[member])] = ~Int32(traits.count) }
        traits.append((done.height, done.leadsBack || place < path.count))
        path.truncate(to: place - 1)
      }
      if top > 0 { frames[top - 1].height = max(frames[top - 1].height, done.height) }
    }
  }
}
