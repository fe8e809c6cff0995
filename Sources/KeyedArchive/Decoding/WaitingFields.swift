// Setting the fields that could not get their values while their objects were created.
extension DecodingSession {
  private typealias WaitingField = InstanceTable.WaitingField

  /// Fills sets and dictionaries last, once the objects in them are complete, since hashes read fields.
  ///
  /// With `wherePossible`, a field that needs an unfinished object goes on waiting.
  func fillWaitingFields(from mark: Int, within start: Node, wherePossible: Bool = false) throws {
    guard instances.waiting.count > mark else { return }
    // Filling creates objects that fill their own fields, so it counts towards the depth at which that stops.
    try descend()
    var (hashed, blocked, prepared): ([WaitingField], [WaitingField], _) = ([], [], 0)
    let outer = instances.isOnTrial
    instances.isOnTrial = outer || wherePossible
    defer {
      instances.waiting += blocked.reversed()
      instances.isOnTrial = outer
      ascend()
    }
    func succeeds(_ step: (WaitingField, Node) throws -> Void, with field: WaitingField) throws -> Bool {
      if wherePossible, try holdsUnfinishedObject(field) { return false }
      let earlierFailure = failure
      do {
        try step(field, start)
        return true
      } catch let error as ArchiveError where wherePossible && error.kind == .cycle {
        failure = earlierFailure
        return false
      }
    }
    while true {
      if instances.waiting.count > mark, let next = instances.waiting.popLast() {
        if next.layout.fields[next.field].plan.hashesInstances {
          hashed.append(next)
        } else if try !succeeds(fill, with: next) {
          blocked.append(next)
        }
      } else if !blocked.isEmpty {
        // Their members' hashes may read what is still waiting.
        blocked += hashed
        return
      } else if prepared < hashed.count {
        if try succeeds(createMembers, with: hashed[prepared]) {
          prepared += 1
        } else {
          blocked.append(hashed.remove(at: prepared))
        }
      } else if let next = hashed.popLast() {
        prepared -= 1
        if try !succeeds(fill, with: next) { blocked.append(next) }
      } else {
        return
      }
    }
  }

  /// Links a value that a migration has decoded, as far as that is possible before the migrated object exists.
  func linkForMigration(_ value: Node, from mark: Int) throws {
    if depth < Self.waitingDepth { try fillWaitingFields(from: mark, within: value, wherePossible: true) }
    let unseen = try instances.waiting.dropFirst(mark).filter { try !holdsUnfinishedObject($0) }
    instances.unseen += unseen
  }

  /// An object that nothing holds in the end was taken apart, and what it was still waiting for went with it.
  func checkThatMigrationsDroppedNothing() throws {
    (extras.migratedValues, extras.hashChecks) = ([], [])
    for field in instances.unseen where isKnownUniquelyReferenced(&instances.objects[Int(field.owner.position)]) {
      throw ArchiveError(
        .cycle,
        "a migration dropped a \(field.layout.name) whose \(field.layout.fields[field.field].key) could not be filled yet",
        remedy: "Read its fields through record(forKey:), and move them with copy(_:from:to:).")
    }
  }

  private func holdsUnfinishedObject(_ field: WaitingField) throws -> Bool {
    guard case .stored(let index) = field.value else { return false }
    return try isUnfinished(node(Int(index)))
  }

  private func fill(_ waiting: WaitingField, within start: Node) throws {
    // The owner is missing if it failed inside a `Decodable` that went on without it.
    guard let object = instances.objects[Int(waiting.owner.position)] else { return }
    try acting(as: waiting.owner, within: start) {
      let field = waiting.layout.fields[waiting.field]
      try field.set(value(of: field, in: waiting.value), on: object)
    }
  }

  private func createMembers(of waiting: WaitingField, within start: Node) throws {
    guard case .stored(let index) = waiting.value else { return }
    let field = waiting.layout.fields[waiting.field]
    var members: [StoredInstance] = []
    try acting(as: waiting.owner, within: start) {
      do {
        try field.plan.findInstances(in: node(Int(index)), from: self, into: &members)
      } catch {
        throw ArchiveError.inside(field.key, error)
      }
    }
    for member in members {
      try acting(as: waiting.owner, on: member.node.object.index, within: start) {
        _ = try instance(member.node, plan: member.plan)
      }
    }
  }
}
