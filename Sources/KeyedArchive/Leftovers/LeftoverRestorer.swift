/// Puts ``Leftovers`` back into an archive after all its values have been written.
///
/// It reads a finished copy of the archive so far, has ``OutlineMatcher`` find the objects and dictionaries that the
/// leftovers belong to, and changes those in the writer through a ``Revision``.
final class LeftoverRestorer {
  /// A written object or root value, with the leftovers that belong to it.
  private struct Owner {
    let place: Reference
    let object: AnyObject?
    let leftovers: Leftovers
  }

  private unowned let session: EncodingSession
  private var predecessors: Predecessors?
  private var pending: [Owner] = []
  private var extendedCases: Set<Int> = []
  /// Maps the plist index of each dictionary that an `Encodable` wrote to the coding key types that it used.
  var codingKeys: [Leaf: CodingKeyTypes] = [:]
  private(set) var hasChangedForms = false

  init(_ session: EncodingSession) { self.session = session }

  var hasWork: Bool { predecessors != nil || !pending.isEmpty }

  func add(ofRoot predecessors: Predecessors) {
    self.predecessors = predecessors
    extendedCases.formUnion(predecessors.replaced?.extendedCases ?? [])
  }

  func add(_ leftovers: Leftovers, of entry: InstanceRegister.Entry) throws {
    pending.append(Owner(place: entry.place, object: entry.object, leftovers: leftovers))
    extendedCases.formUnion(leftovers.extendedCases)
    // Write the decoded objects that unknown fields refer to now. They can have `Leftovers` of their own, and finding
    // those later would cost another copy of the archive for each level.
    let unknown = leftovers.outline.unknownFields
    guard unknown.source?.decoded.isEmpty == false else { return }
    for case (_, .uid(let uid)) in unknown.fields { _ = try session.copy(.uid(uid), from: unknown.source) }
  }

  /// Whether an enum case may be about to get unknown fields. If so it must be written as an object, even if it has no
  /// payload.
  func extends(case index: Int, of layout: RecordLayout) -> Bool {
    guard !extendedCases.isEmpty else { return false }
    let caseDigest = ValueOutline.digest(ofText: layout.cases[index][0])
    return extendedCases.contains(ValueOutline.kind(className: layout.name, caseDigest: caseDigest))
  }

  /// Restores the pending `Leftovers`, or throws `tooNew` if it is unclear which values they belong to. Restoring can
  /// write further objects, so call this again while `hasWork` is true.
  func restore(root: Reference) throws {
    let objects = modelObjects
    let loadedObjects = exchange(&pending, with: [])
    var matcher = OutlineMatcher()
    var haveStructsChanged = false
    try session.revising(root: root) { revision in
      var builder = outlineBuilder(for: revision, endingAt: objects)
      func outline(of place: Reference) throws -> ValueOutline? {
        try builder.outline(of: revision.reader.entry(Int(place.uid)))
      }

      var owners = loadedObjects
      if let predecessors = predecessors.take(), !owners.contains(where: { $0.place.uid == root.uid }),
        let leftovers = try outline(of: root).flatMap(predecessors.leftovers)
      {
        owners.append(
          Owner(place: root, object: objects.first { $0.place.uid == root.uid }?.object, leftovers: leftovers))
      }
      var forms = FormRestorer(revision)
      var seenRemovals: Set<ObjectIdentifier> = []
      for owner in owners {
        guard let saved = try outline(of: owner.place) else { continue }
        let loaded = owner.leftovers.outline
        matcher.add(loaded, savedAs: saved, keepsForms: owner.leftovers.keepsForms)
        if let removed = owner.leftovers.removed, seenRemovals.insert(ObjectIdentifier(removed)).inserted {
          matcher.removed += removed.values
        }
        let holdsStructs = owner.leftovers.removed != nil || loaded.parts.contains { $0.outline?.unknownDigest != nil }
        if holdsStructs, loaded.digest != saved.digest { haveStructsChanged = true }
        if owner.leftovers.keepsForms, let object = owner.object { forms.learn(from: loaded, of: object) }
        try restoreClass(of: owner, savedAs: saved, in: revision)
      }
      try matcher.run { try objects.compactMap { try outline(of: $0.place) } }
      if builder.hasLeftOutValues, !matcher.removed.isEmpty { throw StackGuard.exhausted }

      for (family, part, holder) in matcher.specialParts { try forms.restore(family, of: part, in: holder) }
      for entry in objects where forms.knowsClass(of: entry.object) {
        if let saved = try outline(of: entry.place) { try forms.restoreFields(of: entry.object, savedAs: saved) }
      }
      if forms.hasChangedAny { hasChangedForms = true }
      for (loaded, saved) in matcher.pairs { try revision.add(unknownFields(of: loaded, savedAs: saved), to: saved) }
    }
    if haveStructsChanged, !loadedObjects.isEmpty { try renewLeftovers(of: loadedObjects, after: matcher, root: root) }
  }

  /// Returns the unknown fields to write back, leaving out those that turn out to be the model's own.
  ///
  /// The model's own are keys among the type's `CodingKeys`, and keys from which a hand-written initialiser might
  /// restore a value that has been cleared. Writing them back would undo the clearing.
  private func unknownFields(of loaded: ValueOutline, savedAs saved: ValueOutline) -> UnknownFields {
    let keyTypes = codingKeys[Leaf(saved.index)]
    guard keyTypes != nil || !loaded.possibleFallbacks.isEmpty else { return loaded.unknownFields }
    let remaining = Set(saved.parts.filter { !$0.form.isNil }.map(\.key))
    let cleared = Set(loaded.parts.filter { !remaining.contains($0.key) }.map(\.digest))
    return loaded.unknownFields.removing { key in
      keyTypes?.include(key) == true || loaded.possibleFallbacks[key].map(cleared.contains) == true
    }
  }

  private func restoreClass(of owner: Owner, savedAs saved: ValueOutline, in revision: Revision) throws {
    guard let names = owner.leftovers.classNames, let object = owner.object else { return }
    let plan = PlanCache.planForInspection(for: type(of: object))
    let isUnknownSubclass = names.first != plan.names.current
    guard isUnknownSubclass || session.options.aliases.isEmpty else { return }
    let isChange = try revision.setClass(of: saved.index, to: names)
    if isChange, owner.leftovers.keepsForms { hasChangedForms = true }
    // Only an unarchiver that reads unknown subclasses accepts this object, so ask ``LoadCheck`` for a trial load.
    if isUnknownSubclass { session.audit?.note(PlanCache.plan(for: Any.self), where: plan) }
  }

  /// Replaces the objects' `Leftovers` with new ones whose `ValueOutline` is of the archive just written, so that the
  /// next save compares with this one. A long-lived object would otherwise drift from its outline until its structs
  /// could not be matched.
  private func renewLeftovers(of owners: [Owner], after matcher: OutlineMatcher, root: Reference) throws {
    var readings: [Int32: OutlineBuilder.Reading] = [:]
    for (loaded, saved) in matcher.pairs {
      var reading = OutlineBuilder.Reading(unknownFields: unknownFields(of: loaded, savedAs: saved), kind: saved.kind)
      reading.unreadKeys = Dictionary(uniqueKeysWithValues: reading.unknownFields.keys.map { ($0, .missing) })
      reading.isHandWritten = !loaded.possibleFallbacks.isEmpty
      readings[saved.index] = reading
    }
    let earlier = Dictionary(owners.map { ($0.place.uid, $0.leftovers) }) { first, _ in first }
    let removed = matcher.removed.isEmpty ? nil : RemovedValues(matcher.removed)
    try session.revising(root: root) { revision in
      let objects = modelObjects
      var builder = outlineBuilder(for: revision, endingAt: objects, readings: readings)
      var renewed: [(object: AnyObject, leftovers: Leftovers)] = []
      for entry in objects {
        guard let outline = try builder.outline(of: revision.reader.entry(Int(entry.place.uid))),
          earlier[entry.place.uid] != nil || outline.unknownDigest != nil
        else { continue }
        let leftovers = Leftovers(outline)
        leftovers.classNames = earlier[entry.place.uid]?.classNames
        leftovers.keepsForms = earlier[entry.place.uid]?.keepsForms == true
        leftovers.extendedCases = extendedCases
        leftovers.removed = removed
        renewed.append((entry.object, leftovers))
      }
      if !builder.hasLeftOutValues { LeftoverTable.add(renewed, fromArchiveOf: revision.reader.plist.bytes.count) }
    }
  }

  /// The written objects that are of the program's own classes.
  private var modelObjects: [InstanceRegister.Entry] {
    (0..<session.instances.entries.count).map { session.instances.entries[$0] }.filter { entry in
      PlanCache.planForInspection(for: type(of: entry.object)).isModelClass
    }
  }

  private func outlineBuilder(
    for revision: Revision, endingAt objects: [InstanceRegister.Entry], readings: [Int32: OutlineBuilder.Reading] = [:]
  ) -> OutlineBuilder {
    let identities = objects.map { (Int32(truncatingIfNeeded: $0.place.uid), ObjectIdentifier($0.object)) }
    return OutlineBuilder(
      revision.reader, objects: Dictionary(identities) { first, _ in first }, readings: readings,
      aliases: session.options.aliases)
  }
}

extension EncodingSession {
  var restorer: LeftoverRestorer {
    let restorer = extras.restorer ?? LeftoverRestorer(self)
    extras.restorer = restorer
    // The restorer will change containers, and a container that is in the output already would be written twice.
    plist.placesContainersEarly = false
    return restorer
  }
}
