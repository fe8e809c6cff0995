/// Follows the links that the model will read within one stored cycle, depth first and without recursion.
///
/// The stored graph can have more links than the model, which ignores unknown fields and does not own what it holds weakly.
struct LinkWalk {
  private enum Visit { case open, leadsBack, isSelfContained }

  private struct Step {
    let node: Node
    var next = 0
  }

  private let reader: ArchiveReader
  private let objects: ObjectTable
  private let components: Components
  /// By plist object. Nil while the walk is below it.
  private var ranks: [Int32: Int?] = [:]
  private var lastRank = 0
  private var visits: [Int32: Visit] = [:]

  init(_ reader: ArchiveReader, objects: ObjectTable, components: Components) {
    self.reader = reader
    self.objects = objects
    self.components = components
  }

  /// The place at which a walk over the strong links is done with a value.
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

  /// Whether no way from a value goes round in a circle, or leads to an object that is still being created.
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

  /// The next container of the same cycle that the model reads from a step's node.
  private func advance(_ step: inout Step, links: inout StoredLinks) throws -> (child: Node, link: StoredLinks.Link)? {
    let shape = try links.shape(of: step.node)
    while step.next < step.node.object.count {
      let position = step.next
      step.next += 1
      guard let link = try links.link(at: position, of: step.node, shape: shape),
        let child = try reader.container(position, in: step.node.object),
        try components.join(child.object.index, step.node.object.index)
      else { continue }
      return (child, link)
    }
    return nil
  }
}
