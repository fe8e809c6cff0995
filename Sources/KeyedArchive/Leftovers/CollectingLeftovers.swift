// At the end of a decode, giving each object what the archive had for it beyond its properties.
extension DecodingSession {
  /// Whether the archive may have values in other forms than those that we would write.
  private var hasForeignForms: Bool {
    get throws { try isKeyed && (!plist.begins(with: Template.bare.leaves) || plist.object(plist.topIndex).count != 4) }
  }

  /// `rootObject` is given if it stands in no entry. Returns the leftovers of the root.
  @inline(never)
  func collectLeftovers(root: Node, rootObject: AnyObject?) throws -> Leftovers? {
    let keepsForms = try extras.hasMadeNSObjects && hasForeignForms
    guard extras.externals == nil, keepsForms || extras.readings != nil else { return nil }
    // This goes over the values once more, however the model has spent the budget.
    budget.values += 4 * plist.bytes.count
    let readings = try unreadParts()
    let hasUnknownFields = readings.values.contains { !$0.unknownFields.isEmpty }
    guard keepsForms || hasUnknownFields || !self.readings.unknownClasses.isEmpty else { return nil }

    let objects = try modelObjects() + (rootObject.map { [(root, $0)] } ?? [])
    let identities = objects.filter { $0.node.uid >= 0 }.map { ($0.node.uid, ObjectIdentifier($0.object)) }
    var builder = OutlineBuilder(
      self, objects: Dictionary(identities) { first, _ in first }, readings: readings, aliases: options.aliases)
    var found: [(object: AnyObject, leftovers: Leftovers)] = []
    for (node, object) in objects {
      guard let outline = try builder.outline(of: node) else { continue }
      let plan = PlanCache.planForInspection(for: type(of: object))
      let leftovers = Leftovers(outline)
      leftovers.extendedCases = self.readings.extendedCases
      leftovers.keepsForms =
        try keepsForms && plan.layout != nil && object is NSObject && (node.uid < 0 || !isDictionary(node))
      leftovers.classNames = try classNamesToKeep(of: node, readAs: plan, keepsForms: leftovers.keepsForms)
      if leftovers.keepsForms || leftovers.classNames != nil || outline.unknownDigest != nil {
        found.append((object, leftovers))
      }
    }
    let rootOutline = extras.callerKeepsLeftovers ? try builder.outline(of: root) : nil
    if builder.hasLeftOutValues, extras.callerKeepsLeftovers || !found.isEmpty,
      !readings.keys.allSatisfy(builder.hasOutlined)
    {
      throw StackGuard.exhausted
    }
    LeftoverTable.add(found, fromArchiveOf: plist.bytes.count)
    guard let rootOutline else { return nil }
    if let own = found.first(where: { $0.leftovers.outline === rootOutline }) { return own.leftovers }
    guard rootOutline.unknownDigest != nil else { return nil }
    let leftovers = Leftovers(rootOutline)
    leftovers.extendedCases = self.readings.extendedCases
    return leftovers
  }

  private func unreadParts() throws -> [Int32: OutlineBuilder.Reading] {
    var parts: [Int32: OutlineBuilder.Reading] = [:]
    for index in readings.migrated { parts[index] = OutlineBuilder.Reading(isMigrated: true) }
    let fullyRead = readings.readers.isEmpty ? [] : Set(extras.fullyRead)
    for (index, readers) in readings.readers where !fullyRead.contains(index) {
      let node = try inlineNode(Int(index))
      var reading = parts[index] ?? OutlineBuilder.Reading()
      (reading.unreadKeys, reading.repeatedKeys) = try unreadKeys(of: node, readers: readers)
      var isKept = true
      for reader in readers {
        switch reader {
        case .code(_, nil): reading.isHandWritten = true
        case .code: reading.kind = reading.kind ?? 0
        case .layout(let layout, let caseIndex, let isCurrentVersion):
          let caseDigest = caseIndex.map { ValueOutline.digest(ofText: layout.cases[$0][0]) }
          reading.kind = ValueOutline.kind(className: layout.name, caseDigest: caseDigest)
          if layout.isEnum, !reading.unreadKeys.isEmpty, let kind = reading.kind { readings.extendedCases.insert(kind) }
          // A higher version is how a model says that it has removed a property. A fallback case keeps all by itself.
          isKept = try (isCurrentVersion || isOfUnknownClass(node)) && (!layout.isEnum || caseIndex != nil)
        }
      }
      if isKept { reading.unknownFields = try UnknownFields(reading.unreadKeys, in: self) }
      if reading.unreadKeys.keys.contains(where: { $0.hasPrefix("$") }) {
        reading.unknownFields.unkeyed = try Set(texts(of: fields(of: node).keys).filter { !$0.hasPrefix("$$") })
      }
      parts[index] = reading
    }
    return parts
  }

  /// The objects of the model's own classes, each with what it was made from.
  private func modelObjects() throws -> [(node: Node, object: AnyObject)] {
    try instances.decodedEntries.compactMap { uid, position in
      guard let object = instances.objects[position], PlanCache.planForInspection(for: type(of: object)).isModelClass
      else { return nil }
      return (try entry(uid), object)
    }
  }

  private func isOfUnknownClass(_ node: Node) throws -> Bool {
    try classUID(of: node).map(readings.unknownClasses.contains) == true
  }

  /// Nil where the object's own class will do.
  private func classNamesToKeep(of node: Node, readAs plan: AnyPlan, keepsForms: Bool) throws -> [String]? {
    guard try keepsForms || isOfUnknownClass(node), let classUID = try classUID(of: node) else { return nil }
    let name = try className(classUID)
    let isSubclass = try isOfUnknownClass(node) && plan.names.fit(of: name) == nil && options.aliases[name] == nil
    guard isSubclass || keepsForms && name == plan.names.current else { return nil }
    if let known = readings.ancestries[classUID] { return known }
    let names = try classNames(of: node)
    readings.ancestries[classUID] = names
    return names
  }
}
