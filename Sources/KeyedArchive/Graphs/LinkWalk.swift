/// Walks the references that the model will read within one stored cycle, depth first and without recursion.
///
/// ``Components`` sees every stored reference. The model's graph can have fewer, since the model ignores unknown fields
/// and does not own what it holds weakly. ``BuildOrder`` uses this walk where the difference matters.
struct LinkWalk {
  private enum Visit { case open, leadsBack, isSelfContained }

  private struct Step {
    let node: Node
    var next = 0
  }

  private let reader: ArchiveReader
  private let objects: ObjectTable
  private let components: Components
  /// Maps a container's plist index to its result from `rank(of:links:)`. The value is nil while the walk is still
  /// inside that container.
  private var ranks: [Int32: Int?] = [:]
  private var lastRank = 0
  private var visits: [Int32: Visit] = [:]

  init(_ reader: ArchiveReader, objects: ObjectTable, components: Components) {
    self.reader = reader
    self.objects = objects
    self.components = components
  }

  /// Returns a value's post-order number in a walk over the strong links. A value thus ranks higher than what it holds.
  mutating func rank(of start: Node, links: inout StoredLinks) throws -> Int {
    if case let rank?? = ranks[start.object.index] { return rank }
    ranks[start.object.index] = .some(nil)
    var steps = [Step(node: start)]
    while let node = steps.last?.node {
      if let (child, link) = try advance(&steps[steps.count - 1], links: &links) {
        guard link.kind != .weak, ranks[child.object.index] == nil else { continue }
        ranks[child.object.index] = .some(nil)
        steps.append(Step(node: child))
      } else {
        lastRank += 1
        ranks[node.object.index] = lastRank
        steps.removeLast()
      }
    }
    return lastRank
  }

  /// Whether no path from a value runs into a cycle, or reaches an object that is still being created.
  mutating func isSelfContained(_ start: Node, links: inout StoredLinks) throws -> Bool {
    var steps: [Step] = []
    var candidate: Node? = start
    repeat {
      if let node = candidate, visits[node.object.index] != .isSelfContained {
        guard visits[node.object.index] == nil, !objects.isBeingCreated(node) else {
          for step in steps { visits[step.node.object.index] = .leadsBack }
          return false
        }
        visits[node.object.index] = .open
        steps.append(Step(node: node))
      }
      guard !steps.isEmpty else { break }
      candidate = try advance(&steps[steps.count - 1], links: &links)?.child
      if candidate == nil { visits[steps.removeLast().node.object.index] = .isSelfContained }
    } while !steps.isEmpty
    return true
  }

  /// Advances `step` to the next container in the same cycle that the model reads from its node. Returns nil at the
  /// end.
  private func advance(_ step: inout Step, links: inout StoredLinks) throws -> (child: Node, link: StoredLinks.Link)? {
    let shape = try links.shape(of: step.node)
    while step.next < step.node.object.count {
      let position = step.next
      step.next += 1
      guard let link = try links.link(at: position, of: step.node, shape: shape),
        let child = try reader.container(position, in: step.node.object),
        try components.inSameComponent(child.object.index, step.node.object.index)
      else { continue }
      return (child, link)
    }
    return nil
  }
}
