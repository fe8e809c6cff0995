/// Puts leftovers back into an archive whose values have all been written.
///
/// It reads a preview of that archive, finds the records that the leftovers belong to, and revises them in the writer.
final class LeftoverRestorer {
  private unowned let session: EncodingSession
  /// Those of the value that the root replaces.
  private var rootLeftovers: Leftovers?
  private var extendedCases: Set<Int> = []
  private var pending: [(entry: Int, leftovers: Leftovers)] = []
  private(set) var hasChangedForms = false

  init(_ session: EncodingSession) { self.session = session }

  var hasWork: Bool { rootLeftovers != nil || !pending.isEmpty }

  func add(ofRoot leftovers: Leftovers) {
    rootLeftovers = leftovers
    extendedCases.formUnion(leftovers.extendedCases)
  }

  func add(_ leftovers: Leftovers, ofEntry entry: Int, plan: AnyPlan) throws {
    pending.append((entry, leftovers))
    extendedCases.formUnion(leftovers.extendedCases)
    // Only an unarchiver that reads unknown subclasses will take this one.
    if leftovers.classNames != nil, !leftovers.keepsForms {
      session.audit?.note(PlanCache.plan(for: Any.self), where: plan)
    }
    // Unknown fields can lead to further objects with leftovers, and each round of those would need another preview.
    let unknown = leftovers.outline.unknownFields
    guard unknown.source?.decoded.isEmpty == false else { return }
    for case (_, .uid(let uid)) in unknown.fields { _ = try session.copy(.uid(uid), from: unknown.source) }
  }

  /// Whether a case without payload may be about to get unknown fields.
  func extends(case index: Int, of layout: RecordLayout) -> Bool {
    guard !extendedCases.isEmpty else { return false }
    let caseDigest = ValueOutline.digest(ofText: layout.cases[index][0])
    return extendedCases.contains(ValueOutline.kind(className: layout.name, caseDigest: caseDigest))
  }

  /// It can write further objects, and then has to be called again.
  func restore(root: Reference) throws {
    let objects = (0..<session.instances.entries.count).map { session.instances.entries[$0] }.filter { entry in
      let plan = PlanCache.planForInspection(for: type(of: entry.object))
      return plan.foundationClass == nil && !plan.isNative
    }
    let identities = objects.map { (Int32(truncatingIfNeeded: $0.place.uid), ObjectIdentifier($0.object)) }
    let owners = exchange(&pending, with: [])
    try session.revising(root: root) { revision in
      let reader = revision.reader
      var builder = OutlineBuilder(
        reader, objects: Dictionary(identities) { first, _ in first }, aliases: session.options.aliases)
      func outline(of place: Reference) throws -> ValueOutline? {
        try builder.outline(of: reader.entry(Int(place.uid)))
      }

      var matcher = OutlineMatcher()
      var forms = FormRestorer(revision)
      var anchors = owners.map { (place: session.instances.entries[$0.entry].place, leftovers: $0.leftovers) }
      if let replaced = rootLeftovers.take(), !anchors.contains(where: { $0.place.uid == root.uid }),
        let saved = try outline(of: root), replaced.outline.admits(saved)
      {
        anchors.append((root, replaced))
      }
      for (place, leftovers) in anchors {
        guard let saved = try outline(of: place) else { continue }
        matcher.add(leftovers.outline, savedAs: saved, keepsForms: leftovers.keepsForms)
        if let names = leftovers.classNames, leftovers.keepsForms == false || session.options.aliases.isEmpty {
          let isChange = try revision.setClass(of: saved.index, to: names)
          if isChange, leftovers.keepsForms { hasChangedForms = true }
        }
      }
      try matcher.run { try objects.compactMap { try outline(of: $0.place) } }
      if builder.hasLeftOutValues, matcher.hasDroppedFields { throw StackGuard.exhausted }

      for (family, part, holder) in matcher.specialParts { try forms.restore(family, of: part, in: holder) }
      for (entry, leftovers) in owners where leftovers.keepsForms {
        forms.learn(from: leftovers.outline, of: session.instances.entries[entry].object)
      }
      for entry in objects where forms.knowsClass(of: entry.object) {
        if let saved = try outline(of: entry.place) { try forms.restoreFields(of: entry.object, savedAs: saved) }
      }
      if forms.hasChangedAny { hasChangedForms = true }

      for (loaded, saved) in matcher.pairs { try revision.add(loaded.unknownFields, to: saved) }
    }
  }
}

extension ValueOutline {
  /// Whether a root that replaces this one stands for the same thing.
  fileprivate func admits(_ saved: ValueOutline) -> Bool { kind == saved.kind && isList == saved.isList }
}

extension EncodingSession {
  var restorer: LeftoverRestorer {
    let restorer = extras.restorer ?? LeftoverRestorer(self)
    extras.restorer = restorer
    return restorer
  }
}
