/// Runs at the end of a decode, and turns the session's ``Readings`` into ``Leftovers``: for each object, what the
/// archive had beyond the object's properties.
struct LeftoverCollector {
  private let session: DecodingSession
  private let findings: Readings.Findings
  private var reader: ArchiveReader { session.reader }

  init(_ session: DecodingSession) {
    self.session = session
    findings = session.readings.findings ?? Readings.Findings()
  }

  /// Whether values may be stored in other forms than the macro writes: another archiver wrote the archive, or it has a
  /// fifth header key, `AK.forms`.
  private var hasForeignForms: Bool {
    get throws {
      try reader.isKeyed
        && (!reader.plist.begins(with: Template.bare.leaves) || reader.plist.object(reader.plist.topIndex).count != 4)
    }
  }

  /// Adds each object's ``Leftovers`` to ``LeftoverTable``, and returns the root's if the caller keeps them. Throws
  /// `limit` if unread data may be nested too deep for the thread's stack. Pass `rootObject` if the root is an object
  /// that has no entry in `$objects`.
  @inline(never)
  func collect(root: Node, rootObject: AnyObject?) throws -> Leftovers? {
    let keepsForms = try session.readings.hasMadeNSObjects && hasForeignForms
    guard session.externals == nil, keepsForms || session.readings.findings != nil else { return nil }
    reader.allowAnotherPass()
    let readings = try unreadParts()
    let hasUnknownFields = readings.values.contains { !$0.unknownFields.isEmpty }
    guard keepsForms || hasUnknownFields || !findings.unknownClasses.isEmpty else { return nil }

    let objects = try modelObjects() + (rootObject.map { [(root, $0)] } ?? [])
    let identities = objects.filter { $0.node.uid >= 0 }.map { ($0.node.uid, ObjectIdentifier($0.object)) }
    var builder = OutlineBuilder(
      reader, objects: Dictionary(identities) { first, _ in first }, readings: readings,
      aliases: session.options.aliases)
    var found: [(object: AnyObject, leftovers: Leftovers)] = []
    for (node, object) in objects {
      guard let outline = try builder.outline(of: node) else { continue }
      let plan = PlanCache.planForInspection(for: type(of: object))
      let leftovers = Leftovers(outline)
      leftovers.extendedCases = findings.extendedCases
      leftovers.keepsForms =
        try keepsForms && plan.layout != nil && object is NSObject && (node.uid < 0 || !reader.isDictionary(node))
      leftovers.classNames = try classNamesToKeep(of: node, readAs: plan, keepsForms: leftovers.keepsForms)
      if leftovers.keepsForms || leftovers.classNames != nil || outline.unknownDigest != nil {
        found.append((object, leftovers))
      }
    }
    let rootOutline = session.readings.callerKeepsLeftovers ? try builder.outline(of: root) : nil
    if builder.hasLeftOutValues, session.readings.callerKeepsLeftovers || !found.isEmpty,
      !readings.keys.allSatisfy(builder.hasOutlined)
    {
      throw StackGuard.exhausted
    }
    LeftoverTable.add(found, fromArchiveOf: reader.plist.bytes.count)
    guard let rootOutline else { return nil }
    if let own = found.first(where: { $0.leftovers.outline === rootOutline }) { return own.leftovers }
    guard rootOutline.unknownDigest != nil else { return nil }
    let leftovers = Leftovers(rootOutline)
    leftovers.extendedCases = findings.extendedCases
    return leftovers
  }

  /// Works out what the model left unread in each object or dictionary that ``Readings`` lists. The result's keys are
  /// plist indexes.
  private func unreadParts() throws -> [Int32: OutlineBuilder.Reading] {
    var parts: [Int32: OutlineBuilder.Reading] = [:]
    for index in findings.migrated { parts[index] = OutlineBuilder.Reading(isMigrated: true) }
    let fullyRead =
      findings.readers.isEmpty ? [] : Set((0..<session.readings.fullyRead.count).map { session.readings.fullyRead[$0] })
    for (index, readers) in findings.readers where !fullyRead.contains(index) {
      let node = try reader.inlineNode(Int(index))
      var reading = parts[index] ?? OutlineBuilder.Reading()
      (reading.unreadKeys, reading.repeatedKeys) = try unreadKeys(of: node, readers: readers)
      var isKept = true
      for other in readers {
        switch other {
        case .code(_, nil): reading.isHandWritten = true
        case .code: reading.kind = reading.kind ?? 0
        case .layout(let layout, let caseIndex, let isCurrentVersion):
          let caseDigest = caseIndex.map { ValueOutline.digest(ofText: layout.cases[$0][0]) }
          reading.kind = ValueOutline.kind(className: layout.name, caseDigest: caseDigest)
          if layout.isEnum, !reading.unreadKeys.isEmpty, let kind = reading.kind { findings.extendedCases.insert(kind) }
          // Raising the version is how a model says that it removed a property, so the unread fields of older versions
          // are dropped. A fallback case already holds its whole stored value.
          isKept = try (isCurrentVersion || isOfUnknownClass(node)) && (!layout.isEnum || caseIndex != nil)
        }
      }
      if isKept { reading.unknownFields = try UnknownFields(reading.unreadKeys, in: session) }
      if reading.unreadKeys.keys.contains(where: { $0.hasPrefix("$") }) {
        reading.unknownFields.unkeyed = try Set(
          reader.texts(of: reader.fields(of: node).keys).filter { !$0.hasPrefix("$$") })
      }
      parts[index] = reading
    }
    return parts
  }

  /// Returns the decoded objects of the program's own classes, each with the node that it was decoded from.
  private func modelObjects() throws -> [(node: Node, object: AnyObject)] {
    try session.objects.decodedEntries.compactMap { uid, position in
      guard let object = session.objects[position], PlanCache.planForInspection(for: type(of: object)).isModelClass
      else { return nil }
      return (try reader.entry(uid), object)
    }
  }

  private func isOfUnknownClass(_ node: Node) throws -> Bool {
    try reader.classUID(of: node).map(findings.unknownClasses.contains) == true
  }

  /// Returns the stored class names that must be written again for an object, or nil if its own class names will do.
  private func classNamesToKeep(of node: Node, readAs plan: AnyPlan, keepsForms: Bool) throws -> [String]? {
    guard try keepsForms || isOfUnknownClass(node), let classUID = try reader.classUID(of: node) else { return nil }
    let name = try reader.className(classUID)
    let isSubclass =
      try isOfUnknownClass(node) && plan.names.fit(of: name) == nil && session.options.aliases[name] == nil
    guard isSubclass || keepsForms && name == plan.names.current else { return nil }
    if let known = findings.ancestries[classUID] { return known }
    let names = try reader.classNames(of: node)
    findings.ancestries[classUID] = names
    return names
  }

  /// Returns the keys of a stored object that none of `readers` knows, and the keys that only repeat a renamed
  /// property's value.
  private func unreadKeys(of node: Node, readers: [Readings.Reader]) throws -> (
    unknown: [String: Slot], repeated: Set<String>
  ) {
    let entries = try reader.fields(of: node)
    let keys = try reader.texts(of: entries.keys)
    var known: Set = [StoredNames.typeName]
    for other in readers {
      known.formUnion(keys.enumerated().filter { knows(other, $1, at: $0) }.map { StoredNames.unescaped($1) })
    }
    let slots = try reader.slotsByKey(entries)
    let repeated = try reader.repeatedKeys(among: slots, isKnown: known.contains)
    return (slots.filter { !known.contains($0.key) && !repeated.contains($0.key) }, repeated.subtracting(known))
  }

  /// Whether one `Readings.Reader` of an object has a use for a stored key.
  private func knows(_ other: Readings.Reader, _ storedKey: String, at position: Int) -> Bool {
    let key = StoredNames.unescaped(storedKey)
    switch other {
    case .code(let index, let keyType):
      // Count `AK.macro` as known, so that it is not written back. The macro's code will not write this object when it
      // is saved.
      return index.wasAsked(storedKey, at: position) || keyType?.init(stringValue: key) != nil
        || key == StoredNames.writtenByMacro
    case .layout(let layout, let caseIndex, _):
      if layout.unknownFieldsSlot != nil, key != StoredNames.writtenByMacro { return true }
      guard let slot = session.records.slot(forKey: key, in: layout)?.slot else {
        return layout.ignoredKeys.contains(key)
      }
      return slot >= layout.fields.count || layout.uses(slot: slot, inCase: caseIndex)
    }
  }
}
