/// Creates `@Archivable` objects before they are asked for, deepest first, so that decoding never recurses far.
///
/// ``CycleResolver`` uses it for objects in a cycle or above a long chain of references (see `Components.isTall`). If
/// creating an object early fails, the error is stored and thrown only when the object is asked for, which may never
/// happen.
final class BuildOrder {
  /// How far `buildWithinCycle` has got with a container.
  private enum State: UInt8 {
    case unseen
    /// On the current path of a walk.
    case open
    /// On the current path of a walk, and certain to be decoded.
    case needed
    /// Decoding it now could need an object that does not exist yet.
    case blocked
    /// All that it needs exists, so it can be decoded now.
    case ready
  }

  /// What is known about one entry of `$objects`.
  ///
  /// `epoch` advances whenever ``StoredLinks`` learns the type of a stored class. The `state` and `isScouted` of an
  /// older mark were found without that knowledge, so the subscript resets them.
  private struct Mark {
    var epoch: UInt32 = 0
    var state = State.unseen
    /// Whether `buildComponents` has visited the entry.
    var isScouted = false
    /// Whether the object was created early and has not been asked for yet.
    var isUnclaimed = false
    /// Whether the object's class is still a guess, since only objects that were created early have asked for it.
    var isGuessed = false
  }

  /// One frame of the explicit stack that the walks use instead of recursion.
  private struct Step {
    /// The container's UID or, if it is stored inline, the bitwise complement of its index in the plist.
    let place: Int32
    var next: Int32 = 0
    var isNeeded = false
    var isBlocked = false
    /// Whether the container's holder can be created first, and be given the container later.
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
  /// How many calls of `attempt` are running. Above zero, whoever asks for an object is itself being created early.
  private var attemptDepth = 0
  /// Maps the UID of an object that could not be created early to its error.
  private var failures: [Int32: (plan: AnyPlan, error: any Error)] = [:]
  /// Maps the number that ``Components`` gives a cycle to the error with which that cycle failed.
  private var failedCycles: [Int32: any Error] = [:]
  /// The fields that were left empty while a migration could see them, other than plain references back to an object
  /// that was being created.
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

  /// Call this whenever an object is asked for. It throws any error that was stored for the object or its cycle. If the
  /// object was created early as a class other than `plan`, it is dropped, so that the caller creates it anew.
  func claim(_ node: Node, as plan: AnyPlan) throws {
    guard node.uid >= 0 else { return }
    if let failure = failures[node.uid], failure.plan === plan { throw failure.error }
    if !failedCycles.isEmpty, let error = try failedCycles[components.number(of: node.object.index)] { throw error }
    let position = objects.position(of: node.identity)
    let wasGuessed = marks[Int(node.uid)].isGuessed
    marks[Int(node.uid)].isGuessed = attemptDepth > 0 && (wasGuessed || position == nil)
    marks[Int(node.uid)].isUnclaimed = false
    guard wasGuessed, let position, let made = objects[position], type(of: made) != plan.type else { return }
    objects.drop(node.identity)
  }

  /// Makes every later request for an object in the node's cycle throw `error`.
  func failCycle(of node: Node, for error: any Error) throws {
    failedCycles[try components.number(of: node.object.index)] = error
  }

  /// Creates what an object needs before its initialiser runs: first the parts of the graph below it that are too deep
  /// for recursion (see `Components.isTall`), then the objects of its own cycle that can already be created.
  func prepare(_ node: Node, as plan: AnyPlan) throws {
    let hasLearnedClass = try links.learn(plan, from: node)
    if hasLearnedClass { epoch += 1 }
    if try components.isTall(node), !self[node].isScouted {
      try objects.working(for: ObjectTable.Owner()) { try buildComponents(below: node) }
    }
    if try components.isInCycle(node) { try buildWithinCycle(from: node, isNeeded: true) }
  }

  /// Creates the objects that a value in a cycle holds, such as the members of a set, without decoding the value
  /// itself.
  func createMembers(of value: Node) throws { try buildWithinCycle(from: value, isNeeded: true) }

  /// Returns a number that is higher for a value than for everything that it holds strongly, except for what also holds
  /// the value.
  func rank(of value: Node) throws -> Int { try walk.rank(of: value, links: &links) }

  /// Tries to create what a field's value needs, where the value is in the same cycle as the object being created.
  /// Returns true if the value can be decoded now, and false if the field must be set later.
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
    // A set or dictionary normally waits for the rest of its cycle. A migration can have the collection now if it is in
    // the cycle only through stored fields that the model never reads.
    if isWatched, link.isHashed, try walk.isSelfContained(value, links: &links) { return true }
    let isWayBack = isBeingCreated || self[value].state == .open || self[value].state == .needed
    if isWatched, !isWayBack { unfilled.append((objects.owner.position, layout, field.key)) }
    return false
  }

  /// Throws if a migration discarded an object whose fields were still waiting for their values.
  ///
  /// If only the object table holds such an object at the end, the migration took it apart. The migration saw those
  /// fields empty, so their data would be lost.
  func checkThatMigrationsDroppedNothing() throws {
    guard !unfilled.isEmpty else { return }
    let unclaimed = Set(
      (0..<marks.count).filter { marks[$0].isUnclaimed }.compactMap { objects.position(of: .entry(Int32($0))) })
    for (owner, layout, key) in unfilled
    where !unclaimed.contains(owner) && objects.isOrphan(owner) {
      throw ArchiveError(
        .cycle, "a migration dropped a \(layout.name) whose \(key) could not be filled yet",
        remedy: "Read its fields through record(forKey:), and move them with copy(_:from:to:).")
    }
  }

  /// Builds each strongly connected component below `start` for which `Components.isTall` is true, deepest first. Each
  /// is built whole, by asking for the object through which the walk entered it.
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
        try !components.inSameComponent(node.object.index, self.node(at: steps[steps.count - 1]).object.index)
      else { continue }
      let earlier = session.failure
      let wasCreated = attempt(node, as: plan, keepsError: true) { try session.instance(node, plan: plan) }
      // The object may never be asked for, so a failed attempt must not fail the decode.
      if !wasCreated { session.failure = earlier }
    }
  }

  /// Walks the strong references (see `StoredLinks.Link`) of a cycle depth first, and creates each object once all that
  /// it requires exists.
  ///
  /// A link to a property that can be set later is cut where it would close the cycle. With `isNeeded`, the objects
  /// that `start` certainly requires are created even if their `State` would be `blocked`.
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
        guard link.kind != .weak, try components.inSameComponent(child.object.index, node.object.index),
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

  /// Whether a walk may follow a link, and so decode its value early.
  ///
  /// Hashing and the model's own code see more of a cycle the later they run. So links to hashed collections are never
  /// followed, and links that run the model's code are followed only if a migration is about to see the value
  /// (`isWatched`).
  private func mayFollow(_ link: StoredLinks.Link, to node: Node, isWatched: Bool) throws -> Bool {
    try !link.isHashed && (isWatched || !(link.kind == .possible || link.isOpaque || links.shape(of: node).runsCode))
  }

  /// Returns the class as which a node can be created early, or nil if it cannot be, or has been started already.
  private func creatableClass(of node: Node) throws -> AnyPlan? {
    guard node.uid >= 0, objects.position(of: node.identity) == nil else { return nil }
    return try links.shape(of: node).classToCreateEarly
  }

  /// Runs `create` to make an object early, and returns whether that succeeded.
  ///
  /// An error is stored for when the object is asked for. The exception is a `cycle` error without `keepsError`: that
  /// object is tried again when it is asked for, by which time more of its cycle exists.
  private func attempt(_ node: Node, as plan: AnyPlan, keepsError: Bool, _ create: () throws -> AnyObject) -> Bool {
    guard failures[node.uid] == nil else { return false }
    attemptDepth += 1
    defer { attemptDepth -= 1 }
    do {
      _ = try create()
      marks[Int(node.uid)].isUnclaimed = true
      marks[Int(node.uid)].isGuessed = true
      return true
    } catch {
      if keepsError || ArchiveError(wrapping: error).kind != .cycle { failures[node.uid] = (plan, error) }
      return false
    }
  }

  /// Advances `step` to the next container that `node` refers to and that `isWanted` accepts. Returns nil at the end.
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
    // Inline containers have no `Mark`, so a walk cannot see that one holds itself. Detect that by the path's length.
    guard steps.count <= reader.plist.objectCount else { throw ArchiveError.malformed("a container holds itself") }
    steps.append(Step(node))
  }

  private func node(at step: Step) throws -> Node {
    try step.place >= 0 ? reader.entry(Int(step.place)) : reader.inlineNode(Int(~step.place))
  }

  private subscript(node: Node) -> Mark {
    get {
      guard node.uid >= 0, case let mark = marks[Int(node.uid)] else { return Mark() }
      return mark.epoch == epoch ? mark : Mark(epoch: epoch, isUnclaimed: mark.isUnclaimed, isGuessed: mark.isGuessed)
    }
    set { if node.uid >= 0 { marks[Int(node.uid)] = newValue } }
  }
}
