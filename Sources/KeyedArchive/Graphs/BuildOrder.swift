/// Creates `@Archivable` objects before they are asked for, leaves first, so that decoding never recurses far.
///
/// An error in such an object is kept until the object is asked for, since perhaps it never is.
final class BuildOrder {
  private enum State: UInt8 {
    case unseen
    /// On the way of a walk.
    case open
    /// The same, and certain to be decoded.
    case needed
    /// Decoding it could need an object that does not exist yet.
    case blocked
    case ready
  }

  /// What holds for an entry of `$objects`. A mark of an earlier epoch was made without knowing some class.
  private struct Mark {
    var epoch: UInt32 = 0
    var state = State.unseen
    var isScouted = false
    /// Created ahead, and not asked for yet.
    var isSpare = false
    /// Asked for only by objects that were created ahead, so its class is still a guess.
    var isGuessed = false
  }

  private struct Step {
    /// The entry of `$objects`, or the inverted index of a container that stands inline.
    let place: Int32
    var next: Int32 = 0
    var isNeeded = false
    var isBlocked = false
    /// Whether its holder can be created without it.
    var canBeCut = false

    init(_ node: Node) { place = node.uid >= 0 ? node.uid : ~node.object.index }
  }

  private unowned let session: DecodingSession
  private let reader: ArchiveReader
  private let objects: ObjectTable
  private let components: Components
  private var links: StoredLinks
  private var walk: LinkWalk
  private var marks: Buffer<Mark>
  private var epoch: UInt32 = 1
  private var attemptDepth = 0
  private var failures: [Int32: (plan: AnyPlan, error: any Error)] = [:]
  private var failedCycles: [Int32: any Error] = [:]
  /// The fields that a migration may have seen empty, although they hold more than a way back.
  private var unfilled: [(owner: Int32, layout: RecordLayout, key: String)] = []

  init(_ session: DecodingSession) {
    self.session = session
    reader = session.reader
    objects = session.objects
    components = session.cycles.components
    links = StoredLinks(session)
    walk = LinkWalk(reader, objects: objects, components: components)
    marks = Buffer(repeating: Mark(), count: reader.objectCount)
  }

  /// Call it when an object is asked for. One that was made ahead as another class is dropped.
  func claim(_ node: Node, as plan: AnyPlan) throws {
    guard node.uid >= 0 else { return }
    if let failure = failures[node.uid], failure.plan === plan { throw failure.error }
    if !failedCycles.isEmpty, let error = try failedCycles[components.number(of: node.object.index)] { throw error }
    let position = objects.position(of: node.identity)
    let wasGuessed = marks[Int(node.uid)].isGuessed
    marks[Int(node.uid)].isGuessed = attemptDepth > 0 && (wasGuessed || position == nil)
    marks[Int(node.uid)].isSpare = false
    guard wasGuessed, let position, let made = objects[position], type(of: made) != plan.type else { return }
    objects.drop(node.identity)
  }

  func condemnCycle(of node: Node, for error: any Error) throws {
    failedCycles[try components.number(of: node.object.index)] = error
  }

  /// Creates what an object needs: the components below it, and then what it can have of its own.
  func prepare(_ node: Node, as plan: AnyPlan) throws {
    if try links.learn(plan, from: node) { epoch += 1 }
    if try components.isTall(node), !self[node].isScouted {
      try objects.working(for: ObjectTable.Owner()) { try buildComponents(below: node) }
    }
    if try components.isInCycle(node) { try buildWithinCycle(from: node, isNeeded: true) }
  }

  /// Creates the objects that a value in a cycle holds directly.
  func createMembers(of value: Node) throws { try buildWithinCycle(from: value, isNeeded: true) }

  /// A number that is higher for a value than for all that it holds strongly, unless these hold it too.
  func rank(of value: Node) throws -> Int { try walk.rank(of: value, links: &links) }

  /// Whether a value in the cycle of the object being created can be decoded now.
  func makeAvailable(_ value: Node, for field: RecordLayout.Field, of layout: RecordLayout) throws -> Bool {
    let isDirect = field.plan.unwrapped.isReference
    if isDirect, objects.exists(value), try reader.isModelObject(value) { return true }
    let link = StoredLinks.Link(field)
    let isWatched = try session.cycles.isWatchedByMigration(value)
    guard link.kind != .weak else { return false }
    let isBeingCreated = objects.isBeingCreated(value)
    if !isBeingCreated, try mayFollow(link, to: value, isWatched: isWatched) {
      if self[value].state == .unseen { try buildWithinCycle(from: value, isNeeded: false) }
      if self[value].state == .ready { return true }
    }
    // A set waits for the rest of its cycle, unless only fields that nothing reads make it part of one.
    if isWatched, link.isHashed, try walk.isSelfContained(value, links: &links) { return true }
    let isWayBack = isBeingCreated || self[value].state == .open || self[value].state == .needed
    if isWatched, !isWayBack { unfilled.append((objects.owner.position, layout, field.key)) }
    return false
  }

  /// An object that nothing holds in the end was taken apart, and what it was still waiting for went with it.
  func checkThatMigrationsDroppedNothing() throws {
    guard !unfilled.isEmpty else { return }
    let spares = Set(
      (0..<marks.count).filter { marks[$0].isSpare }.compactMap { objects.position(of: .entry(Int32($0))) })
    for (owner, layout, key) in unfilled
    where !spares.contains(owner) && objects.isOrphan(owner) {
      throw ArchiveError(
        .cycle, "a migration dropped a \(layout.name) whose \(key) could not be filled yet",
        remedy: "Read its fields through record(forKey:), and move them with copy(_:from:to:).")
    }
  }

  /// Builds each tall component below a node, whole and from the object at which it is entered.
  private func buildComponents(below start: Node) throws {
    var steps = Buffer<Step>()
    try push(start, onto: &steps)
    self[start].isScouted = true
    while steps.count > 0 {
      let node = try node(at: steps[steps.count - 1])
      let unscouted = try nextLink(of: node, in: &steps[steps.count - 1]) { child, _ in
        try components.isTall(child) && !self[child].isScouted && objects.position(of: child.identity) == nil
      }
      if let child = unscouted?.node {
        try push(child, onto: &steps)
        self[child].isScouted = true
        continue
      }
      steps.truncate(to: steps.count - 1)
      guard steps.count > 0, let plan = try creatableClass(of: node),
        try !components.join(node.object.index, self.node(at: steps[steps.count - 1]).object.index)
      else { continue }
      let earlier = session.failure
      if !attempt(node, as: plan, keepsError: true, { try session.instance(node, plan: plan) }) {
        session.failure = earlier
      }
    }
  }

  /// Walks a cycle without its weak links, and creates each object once all that it must have is there.
  ///
  /// A link that can be set later is cut where it would close the cycle. What `start` certainly needs is created anyway.
  private func buildWithinCycle(from start: Node, isNeeded: Bool) throws {
    let isWatched = try session.cycles.isWatchedByMigration(start)
    var steps = Buffer<Step>()
    func enter(_ node: Node, isNeeded: Bool, canBeCut: Bool) throws {
      try push(node, onto: &steps)
      steps[steps.count - 1].isNeeded = isNeeded
      steps[steps.count - 1].canBeCut = canBeCut
      self[node].state = isNeeded ? .needed : .open
    }
    try enter(start, isNeeded: isNeeded, canBeCut: false)
    while steps.count > 0 {
      var step = steps[steps.count - 1]
      let node = try node(at: step)
      let isNeeded = step.isNeeded
      var isBlocked = step.isBlocked
      let next = try nextLink(of: node, in: &step) { child, link in
        guard link.kind != .weak, try components.join(child.object.index, node.object.index),
          try !(objects.exists(child) && reader.isModelObject(child))
        else { return false }
        let state = objects.isBeingCreated(child) ? .needed : self[child].state
        if isNeeded, link.kind == .required, state != .needed, state != .ready { return true }
        let mayFollow = try mayFollow(link, to: child, isWatched: isWatched)
        if mayFollow, state == .unseen { return true }
        if link.kind != .settable, !mayFollow || state != .ready { isBlocked = true }
        return false
      }
      step.isBlocked = isBlocked
      steps[steps.count - 1] = step
      if let (child, link) = next {
        try enter(child, isNeeded: isNeeded && link.kind == .required, canBeCut: link.kind == .settable)
        continue
      }
      steps.truncate(to: steps.count - 1)
      if steps.count > 0, isNeeded || !isBlocked, let plan = try creatableClass(of: node) {
        isBlocked = !attempt(node, as: plan, keepsError: isNeeded) {
          try session.cycles.create(node.identity, node, in: session) { try plan.make(node, from: session) }
        }
      }
      self[node].state = isBlocked ? .blocked : .ready
      if isBlocked, !step.canBeCut, steps.count > 0 { steps[steps.count - 1].isBlocked = true }
    }
  }

  /// Hashes and the model's own code see more of a cycle the later they run, so they wait unless a migration looks.
  private func mayFollow(_ link: StoredLinks.Link, to node: Node, isWatched: Bool) throws -> Bool {
    try !link.isHashed && (isWatched || !(link.kind == .possible || link.isOpaque || links.shape(of: node).runsCode))
  }

  private func creatableClass(of node: Node) throws -> AnyPlan? {
    guard node.uid >= 0, objects.position(of: node.identity) == nil else { return nil }
    return try links.shape(of: node).linkedClass
  }

  /// Without `keepsError`, the object is tried again when it is asked for, by which time more of its cycle exists.
  private func attempt(_ node: Node, as plan: AnyPlan, keepsError: Bool, _ create: () throws -> AnyObject) -> Bool {
    guard failures[node.uid] == nil else { return false }
    attemptDepth += 1
    defer { attemptDepth -= 1 }
    do {
      _ = try create()
      marks[Int(node.uid)].isSpare = true
      marks[Int(node.uid)].isGuessed = true
      return true
    } catch {
      if keepsError || ArchiveError(wrapping: error).kind != .cycle { failures[node.uid] = (plan, error) }
      return false
    }
  }

  /// The next container that a node refers to and that `isWanted`.
  @inline(__always)
  private func nextLink(of node: Node, in step: inout Step, where isWanted: (Node, StoredLinks.Link) throws -> Bool)
    throws -> (node: Node, link: StoredLinks.Link)?
  {
    let shape = try links.shape(of: node)
    while Int(step.next) < node.object.count {
      let position = Int(step.next)
      step.next += 1
      guard let link = try links.link(at: position, of: node, shape: shape),
        let child = try reader.container(position, in: node.object), try isWanted(child, link)
      else { continue }
      return (child, link)
    }
    return nil
  }

  private func push(_ node: Node, onto steps: inout Buffer<Step>) throws {
    try reader.charge(values: 1 + node.object.count / 4)
    // Inline containers carry no marks.
    guard steps.count <= reader.plist.objectCount else { throw ArchiveError.malformed("a container holds itself") }
    steps.append(Step(node))
  }

  private func node(at step: Step) throws -> Node {
    try step.place >= 0 ? reader.entry(Int(step.place)) : reader.inlineNode(Int(~step.place))
  }

  private subscript(node: Node) -> Mark {
    get {
      guard node.uid >= 0, case let mark = marks[Int(node.uid)] else { return Mark() }
      return mark.epoch == epoch ? mark : Mark(epoch: epoch, isSpare: mark.isSpare, isGuessed: mark.isGuessed)
    }
    set { if node.uid >= 0 { marks[Int(node.uid)] = newValue } }
  }
}
