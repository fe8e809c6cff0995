// Creating each object once, and handing it out complete unless the one who asks is part of its cycle.
extension DecodingSession {
  var components: Components {
    if let components = extras.components { return components }
    let components = Components(self)
    extras.components = components
    return components
  }

  var order: BuildOrder {
    if let order = extras.order { return order }
    let order = BuildOrder(self)
    extras.order = order
    return order
  }

  /// The object for a node, of the class that the allow-list selected.
  func instance(_ node: Node, plan: AnyPlan) throws -> AnyObject {
    if extras.externals != nil, let external = try external(node) { return external }
    if hashingDepth > 0, plan.type == NSError.self { try refuseOnLinux("hashes an NSError", instead: "an array") }
    try extras.order?.claim(node, as: plan)
    if let known = try existing(node.identity, node, plan: plan) { return known }
    if plan.layout != nil, let inner = try valueInWrapper(node) {
      try descend()
      defer { ascend() }
      return try plan.decodeErased(inner, from: self) as AnyObject
    }
    return try completing(node) {
      if plan.hasLinks, node.uid >= 0, node.isContainer, extras.externals == nil,
        try components.isInCycle(node) || components.isTall(node)
      {
        try order.prepare(node, as: plan)
        if instances.exists(node), let known = try existing(node.identity, node, plan: plan) { return known }
      }
      return try create(node.identity, node) { try plan.make(node, from: self) }
    }
  }

  /// The object that was already created for a node. Nil if it is to be created now.
  @inline(__always)
  func existing(_ identity: InstanceTable.Identity, _ node: Node, plan: AnyPlan?) throws -> AnyObject? {
    let position = instances.position(of: identity)
    guard position >= 0 else { return nil }
    if let object = instances.objects[Int(position)] {
      instances.noteUse(of: position)
      return object
    }
    // It is waiting for a hand-written object that has allowed cycles since. So it can be begun again, and will get that.
    guard plan != nil, instances.published > position else { throw try unfinished(node, plan: plan) }
    return nil
  }

  /// Runs `make`. If that has entered a cycle from outside, this then links the whole cycle.
  @inline(__always)
  func completing(_ node: Node, _ make: () throws -> AnyObject) throws -> AnyObject {
    let mark = instances.waiting.count
    let object: AnyObject
    do {
      object = try make()
      if instances.waiting.count > mark, try isEntrance(node) { try Linker(self, entrance: node).link(from: mark) }
    } catch {
      if instances.hasIncompleteObjects { try abandon(node, from: mark, after: error) }
      throw error
    }
    // No other kind of error passes through a `Decodable` without failing the whole decode.
    guard !instances.isOwnerReplaced else { throw ArchiveError(.model, "the object has been created meanwhile") }
    return object
  }

  /// Runs `make` as the owner of whatever it decodes.
  @inline(__always)
  func create(_ identity: InstanceTable.Identity, _ node: Node, make: () throws -> AnyObject) throws -> AnyObject {
    try descend()
    let (position, earlier) = (Int32(truncatingIfNeeded: instances.objects.count), instances.position(of: identity))
    let outer = (instances.owner, instances.published, hashingDepth)
    instances.objects.append(nil)
    instances.noteUse(of: position)
    instances.owner = InstanceTable.Owner(position: position, index: node.object.index)
    instances.register(identity, at: position, entryCount: objectCount)
    if case .entry = identity { hashingDepth = 0 }
    defer {
      (instances.owner, instances.published, hashingDepth) = outer
      ascend()
    }
    do {
      let object = try make()
      if instances.isOwnerReplaced, let other = replacement(handingOn: earlier) { return other }
      instances.objects[Int(position)] = object
      if earlier >= 0 { instances.replaced[earlier] = position }
      return object
    } catch {
      if let other = replacement(handingOn: earlier) { return other }
      instances.register(identity, at: earlier, entryCount: objectCount)
      // Others may hold what it has published, so nobody may catch this and go on.
      if instances.published == position, try components.isInCycle(node) { failure = failure ?? error }
      throw error
    }
  }

  /// Whether a field that can be set later has to be, because its value leads back to the object being created.
  func mustWait(_ field: RecordLayout.Field, of layout: RecordLayout, for value: Node, owner: Int32) throws -> Bool {
    guard value.isContainer, isKeyed, extras.externals == nil, try components.join(value.object.index, owner) else {
      return false
    }
    return try !order.makeAvailable(value, for: field, of: layout)
  }

  private func isEntrance(_ node: Node) throws -> Bool {
    try !components.join(node.object.index, instances.owner.index)
  }

  /// The objects of a cycle that failed must not be handed out, even if the model's code catches the error.
  private func abandon(_ node: Node, from mark: Int, after error: any Error) throws {
    guard isKeyed, try isEntrance(node) else { return }
    instances.waiting.truncate(to: mark)
    if try components.isInCycle(node) { try order.condemnCycle(of: node, for: error) }
  }

  /// The object that a later attempt has made for the owner, if there is one.
  private func replacement(handingOn earlier: Int32) -> AnyObject? {
    guard let final = instances.replaced[instances.owner.position] else { return nil }
    instances.objects[Int(instances.owner.position)] = nil
    if earlier >= 0 { instances.replaced[earlier] = final }
    return instances.objects[Int(final)]
  }

  private func unfinished(_ node: Node, plan: AnyPlan?) throws -> ArchiveError {
    guard let plan else { return ArchiveError(.cycle, "\(try describe(node)) contains itself") }
    guard try components.join(node.object.index, instances.migrating) else { return .needsItself(plan) }
    return ArchiveError(
      .cycle, "a migration decodes a value that needs \(plan.type), which cannot exist before that migration has run",
      remedy: "Move the field with rename or copy, which decode nothing.")
  }
}
