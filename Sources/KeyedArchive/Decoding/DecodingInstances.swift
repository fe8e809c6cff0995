// Creating objects once each, closing cycles, and keeping the recursion shallow.
//
// A field waits only if it leads back to its owner, through something that does not exist yet. Everything else is set by the
// initialiser, so property observers do not run and other code sees complete objects.
extension DecodingSession {
  /// From here on, the objects below are created first, the deepest first.
  private static var bottomUpDepth: Int { 16 }
  /// Only code that hides its references gets this deep. Then every field waits that can.
  static var waitingDepth: Int { 48 }

  private var isDeep: Bool { instances.isBuildingBottomUp || depth > Self.bottomUpDepth }

  /// The object for a node, of the class that the allow-list selected.
  func instance(_ node: Node, plan: AnyPlan) throws -> AnyObject {
    if extras.externals != nil, let external = try external(node) { return external }
    if let known = try existing(node, plan: plan) { return known }
    if plan.layout != nil, let inner = try valueInWrapper(node) {
      try descend()
      defer { ascend() }
      return try plan.decodeErased(inner, from: self) as AnyObject
    }
    let mark = instances.waiting.count
    if depth >= Self.bottomUpDepth, plan.layout != nil, node.uid >= 0,
      instances.positions[Int(node.uid)] == InstanceTable.absent
    {
      try buildBottomUp(below: (node, plan))
      if let known = try existing(node, plan: plan) { return known }
    }
    let object = try create(node) { try plan.make(node, from: self) }
    // The first object of a cycle closes it, so that whatever holds the cycle gets it complete.
    if instances.waiting.count > mark, !isDeep, try !isInCycle(node.object.index, with: instances.owner.index) {
      try fillWaitingFields(from: mark, within: node)
    }
    return object
  }

  /// The object that was already created for a node. Throws if it is still being created.
  @inline(__always)
  func existing(_ node: Node, plan: AnyPlan?) throws -> AnyObject? {
    guard node.uid >= 0 else { return nil }
    if instances.positions.count == 0 { instances.positions.append(InstanceTable.absent, times: objectCount) }
    let position = instances.positions[Int(node.uid)]
    guard position >= 0 else { return nil }
    guard let object = instances.objects[Int(position)] else { throw try unfinished(node, plan: plan) }
    instances.noteUse(of: position)
    return object
  }

  func isBeingCreated(_ node: Node) -> Bool { position(of: node).map { instances.objects[$0] == nil } ?? false }

  /// Whether an object is being created, or waits for those below it.
  func isUnfinished(_ node: Node) -> Bool {
    isBeingCreated(node)
      || node.uid >= 0 && instances.positions.count > 0 && instances.positions[Int(node.uid)] == InstanceTable.searched
  }

  private func position(of node: Node) -> Int? {
    guard node.uid >= 0, instances.positions.count > 0, instances.positions[Int(node.uid)] >= 0 else { return nil }
    return Int(instances.positions[Int(node.uid)])
  }

  /// Runs `make` as the owner of whatever it decodes. `existing` must have been asked first, if `isShared`.
  @inline(__always)
  func create(_ node: Node, isShared: Bool = true, make: () throws -> AnyObject) throws -> AnyObject {
    try descend()
    let position = Int32(truncatingIfNeeded: instances.objects.count)
    let (outer, outerHashing) = (instances.owner, hashingDepth)
    let uid = isShared ? Int(node.uid) : -1
    instances.objects.append(nil)
    instances.noteUse(of: position)
    instances.owner = InstanceTable.Owner(position: position, index: node.object.index)
    if uid >= 0 { (instances.positions[uid], hashingDepth) = (position, 0) }
    defer {
      (instances.owner, hashingDepth) = (outer, outerHashing)
      ascend()
    }
    do {
      let object = try make()
      instances.objects[Int(position)] = object
      return object
    } catch {
      if uid >= 0 { instances.positions[uid] = InstanceTable.absent }
      throw error
    }
  }

  /// Makes the object that is being created available to those that refer back to it.
  func publish(_ object: AnyObject) {
    instances.hasIncompleteObjects = true
    if instances.owner.position >= 0 { instances.objects[Int(instances.owner.position)] = object }
  }

  /// Queues a field of the object that is being created, if it has to wait.
  func putOff(field: Int, of layout: RecordLayout, stored: Int, owner: Int32) throws -> Bool {
    do {
      guard try mustWait(node(stored), plan: layout.fields[field].plan, owner: owner) else { return false }
    } catch {
      throw ArchiveError.inside(layout.fields[field].key, error)
    }
    putOff(field: field, of: layout, value: .stored(index: Int32(truncatingIfNeeded: stored)))
    return true
  }

  func putOff(field: Int, of layout: RecordLayout, value: Slot) {
    instances.hasIncompleteObjects = true
    instances.waiting.append(.init(owner: instances.owner, layout: layout, field: field, value: value))
  }

  func mustWait(_ value: Node, plan: AnyPlan, owner: Int32) throws -> Bool {
    guard value.kind == .dictionary || value.kind == .array, isKeyed, extras.externals == nil else { return false }
    if let position = position(of: value), instances.objects[position] != nil, try isModelObject(value),
      (plan.isOptional ? plan.children[0] : plan).isReference
    {
      return false
    }
    if depth >= Self.waitingDepth, !instances.needsCompleteValues { return true }
    // Down here cycles are closed later, so an object that reaches one is not ready to be hashed.
    if isDeep, plan.hashesInstances { return try reachesCycle(value.object.index) }
    return try isInCycle(value.object.index, with: owner)
  }

  private func buildBottomUp(below top: StoredInstance) throws {
    // A migration can start this again from within.
    try descend()
    defer { ascend() }
    let wasBuilding = instances.isBuildingBottomUp
    instances.isBuildingBottomUp = true
    defer { instances.isBuildingBottomUp = wasBuilding }
    var stack = [(instance: top, isSearched: false)]
    while let (next, isSearched) = stack.popLast() {
      try acting(as: instances.owner, on: next.node.object.index, within: top.node) {
        if isSearched {
          if !stack.isEmpty { _ = try instance(next.node, plan: next.plan) }
        } else if let layout = next.plan.layout, next.node.uid >= 0,
          instances.positions[Int(next.node.uid)] == InstanceTable.absent
        {
          instances.positions[Int(next.node.uid)] = InstanceTable.searched
          var below: [StoredInstance] = []
          try findInstances(inRecord: next.node, layout: layout, into: &below)
          stack.append((next, true))
          stack += below.map { ($0, false) }
        }
      }
    }
  }

  /// Does work out of turn, where the call stack says nothing about the path of an error.
  func acting(
    as owner: InstanceTable.Owner, on index: Int32? = nil, within start: Node, _ work: () throws -> Void
  ) throws {
    let outer = instances.owner
    instances.owner = owner
    defer { instances.owner = outer }
    do {
      try work()
    } catch let error as ArchiveError where error.kind == .cycle && instances.isOnTrial {
      // Finding the path of each such failure would take quadratic time.
      throw error
    } catch {
      throw ArchiveError.inside(try path(from: start, to: index ?? owner.index), error)
    }
  }

  private func unfinished(_ node: Node, plan: AnyPlan?) throws -> ArchiveError {
    guard let plan else { return ArchiveError(.cycle, "\(try describe(node)) contains itself") }
    guard plan.layout == nil else { return .rigidCycle(through: plan.type) }
    return ArchiveError(
      .cycle, "\(plan.type) is needed while its init(coder:) is still running",
      remedy: "Call coder.allowCycles(through: self) after super.init(), before decoding references.")
  }
}
