// Writes each class instance once. Deeply nested instances are queued and written later, to keep the recursion shallow.
extension EncodingSession {
  private static var postponingDepth: Int { 24 }

  /// Returns the reference to an object. An object that has not been seen before is written now or, if it is deeply
  /// nested, may be queued for `finishInstances`. `plan` must be the `Plan` of the object's dynamic class, not of a
  /// superclass.
  ///
  /// In a temporary archive (see `Purpose`), a placeholder, a hash or nil can be written instead of the object.
  func instance(_ object: AnyObject, plan: AnyPlan) throws -> Reference {
    switch purpose {
    case .archive: break
    case .bridge, .conversion: if let external = try external(object) { return external }
    case .fingerprint(let followsReferences):
      guard plan.foundationClass == nil else { break }
      guard followsReferences else { return null }
      return try box(integer(digest(of: object) { try $0.write(object, plan: plan, canPostpone: false) }))
    }
    return try write(object, plan: plan, canPostpone: plan.layout != nil && instances.link != .hidden)
  }

  /// Returns a reference whose entry in `$objects` stays `$null` unless a strong reference causes the object to be
  /// written.
  func conditional(_ object: AnyObject?) throws -> Reference {
    guard let object else { return null }
    switch purpose {
    case .archive:
      let target = entry(for: object)
      instances.entries[target].hasFurtherReferences = true
      audit?.hasBackReferences = true
      noteDependency(on: target)
      return instances.entries[target].place
    case .bridge, .conversion: return try external(object) ?? instances.entries[entry(for: object)].place
    case .fingerprint: return null
    }
  }

  func unowned(_ object: AnyObject?, key: String) throws -> Reference {
    if case .archive = purpose, let object { instances.unownedTargets.append((entry(for: object), key)) }
    return try conditional(object)
  }

  /// Wraps a value whose stored form does not name its type. The wrapper is an object with that type's name as its
  /// class.
  func wrap(_ stored: Reference, naming plan: AnyPlan, at place: Reference? = nil) throws -> Reference {
    let start = stack.count
    put(StoredNames.wrappedValue, stored.leaf)
    return try closeObject(from: start, class: classReference(of: plan), at: place)
  }

  /// Returns the index of an object in `instances.entries`. A new object is registered, with a reserved entry in
  /// `$objects`.
  func entry(for object: AnyObject) -> Int {
    if let known = instances.findOrAdd(object) { return known }
    instances.entries.append(InstanceRegister.Entry(object: object, place: reserve()))
    return instances.entries.count - 1
  }

  /// Records that the decoder will have to recurse to reach the current value. Objects in that value are then written
  /// at once instead of queued, so that a chain too deep to be read is refused while it is written.
  @inline(__always)
  func hideLink() {
    if instances.link == .visible { instances.link = .hidden }
  }

  /// Writes the queued objects, and restores any `Leftovers`. Then throws if the graph could not be decoded, because of
  /// a cycle or because an `unowned` property's object is missing.
  func finishInstances(root: Reference) throws {
    while true {
      if let (entry, plan) = instances.postponed.popLast() {
        do {
          try writeNow(entry, plan: plan)
        } catch {
          throw ArchiveError.inside("…\(plan.type)", error)
        }
      } else if let substitute = extras.substitutes?.popLast() {
        try resolve(substitute)
      } else if let restorer = extras.restorer, restorer.hasWork, failure == nil {
        try restorer.restore(root: root)
      } else {
        break
      }
    }
    if let orphan = instances.unownedTargets.first(where: { instances.entries[$0.entry].state == .reserved }) {
      throw ArchiveError.inside(orphan.key, ArchiveError.unownedTargetIsMissing)
    }
    if instances.mayHaveDependencyCycle { try checkDependencies() }
  }

  @inline(__always)
  private func write(_ object: AnyObject, plan: AnyPlan, canPostpone: Bool) throws -> Reference {
    let entry = entry(for: object)
    if plan.needsItsValuesFirst { noteDependency(on: entry) }
    if instances.entries[entry].state == .reserved {
      instances.entries[entry].state = .writing
      if canPostpone, depth >= Self.postponingDepth {
        instances.postponed.append((entry, plan))
      } else {
        try writeNow(entry, plan: plan)
      }
    } else {
      try meetAgain(entry, plan: plan)
    }
    return instances.entries[entry].place
  }

  private func meetAgain(_ entry: Int, plan: AnyPlan) throws {
    instances.entries[entry].hasFurtherReferences = true
    let isBeingWritten = instances.entries[entry].state == .writing
    if isBeingWritten { audit?.hasBackReferences = true }
    guard let family = plan.foundationClass?.family else { return }
    // A reader counts a shared collection, string or data against its limits again for each reference to it.
    if family.holdsObjects || family == .string || family == .data { audit?.isCostly = true }
    if isBeingWritten, entry > instances.innermostModel {
      throw ArchiveError(.cycle, "\(plan.type) contains itself, and could not be read back")
    }
  }

  @inline(__always)
  private func writeNow(_ entry: Int, plan: AnyPlan) throws {
    try descend()
    let outerDependent = instances.dependent
    let outerLink = instances.link
    let outerModel = instances.innermostModel
    let outerDepth = instances.collectionDepth
    if plan.foundationClass == nil {
      instances.innermostModel = entry
      instances.collectionDepth = 0
      instances.dependent = plan.needsItsValuesFirst ? entry : nil
    }
    if plan.layout == nil { hideLink() } else { instances.link = .visible }
    defer {
      instances.dependent = outerDependent
      instances.link = outerLink
      instances.innermostModel = outerModel
      instances.collectionDepth = outerDepth
      ascend()
    }
    if _slowPath(plan.hasLeftovers.load(ordering: .relaxed)) { try noteLeftovers(ofEntry: entry) }
    try plan.write(instances.entries[entry].object, at: instances.entries[entry].place, to: self)
    instances.entries[entry].state = .written
  }

  private func noteLeftovers(ofEntry entry: Int) throws {
    guard purpose == .archive, let leftovers = LeftoverTable.leftovers(of: instances.entries[entry].object) else {
      return
    }
    try restorer.add(leftovers, of: instances.entries[entry])
  }

  @inline(__always)
  private func noteDependency(on entry: Int) {
    guard let dependent = instances.dependent else { return }
    instances.dependencies.append((dependent, entry))
    // Every cycle has at least one reference to an object that was registered no later than its holder.
    if entry <= dependent { instances.mayHaveDependencyCycle = true }
  }

  /// Throws `cycle` if objects each need the other in order to be created, since that could not be decoded. It is a
  /// topological sort of the dependencies.
  private func checkDependencies() throws {
    var unmet = [Int](repeating: 0, count: instances.entries.count)
    for dependency in instances.dependencies { unmet[dependency.dependent] += 1 }
    let waiting = Dictionary(grouping: instances.dependencies, by: \.needed)
    var ready = unmet.indices.filter { unmet[$0] == 0 }
    while let next = ready.popLast() {
      for dependency in waiting[next] ?? [] {
        unmet[dependency.dependent] -= 1
        if unmet[dependency.dependent] == 0 { ready.append(dependency.dependent) }
      }
    }
    if let stuck = unmet.lastIndex(where: { $0 > 0 }) {
      throw ArchiveError.needsItself(PlanCache.plan(forErased: type(of: instances.entries[stuck].object)))
    }
  }
}

extension AnyPlan {
  /// Whether an object can be created only after the values that it requires. This is false for a hand-written class,
  /// which may call `allowCycles`: only running its initialiser would show whether it does.
  fileprivate var needsItsValuesFirst: Bool { layout != nil || !isSelfNaming || isNative }
}

extension ArchiveError {
  static func needsItself(_ plan: AnyPlan) -> ArchiveError {
    let (message, remedy) =
      switch (plan.layout != nil || plan.isNative, plan.isSelfNaming) {
      case (true, _):
        (
          "\(plan.type) cannot be created, because it needs itself first",
          "Make one class property in the cycle a var that is optional, weak, defaulted or a collection."
        )
      case (false, false): ("the Codable class \(plan.type) contains itself", "Make it @Archivable.")
      case (false, true):
        (
          "\(plan.type) is needed while its init(coder:) is still running",
          "Call coder.allowCycles(through: self) after super.init(), before decoding references."
        )
      }
    return ArchiveError(.cycle, message, remedy: remedy)
  }

  static var unownedTargetIsMissing: ArchiveError {
    ArchiveError(
      .missingValue, "nothing else in the archive holds the object of an unowned property",
      remedy: "Archive its owner too, or make the property weak.")
  }
}
