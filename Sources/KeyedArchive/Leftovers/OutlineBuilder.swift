/// Builds the ``ValueOutline``s of one archive. It visits each container once, however many references lead to it.
struct OutlineBuilder {
  /// How the model read a stored object or dictionary that it did not read completely, or that it migrated.
  struct Reading {
    var unknownFields = UnknownFields()
    /// The keys whose values are not in the model's value. They do not count towards `ValueOutline.digest`.
    var unreadKeys: [String: Slot] = [:]
    /// The keys that only repeat the value of a renamed property.
    var repeatedKeys: Set<String> = []
    /// The `ValueOutline.kind` that the value will have when it is written, if that is known.
    var kind: Int?
    /// Whether a migration ran on the value. Unread fields in the values nested in it then come from earlier builds,
    /// not later ones, and are not kept.
    var isMigrated = false
    var isHandWritten = false
  }

  private typealias Summary = (digest: Int, outline: ValueOutline?)

  private let reader: ArchiveReader
  /// Maps UIDs to the objects of the program's own classes. A `ValueOutline` stops at a reference to such an object,
  /// and records only the object's identity.
  private let objects: [Int32: ObjectIdentifier]
  private let readings: [Int32: Reading]
  private let aliases: [String: Any.Type]
  private let stackGuard = StackGuard()
  private var summaries: [Int32: Summary] = [:]
  private var isBelowMigration = false
  /// Whether some value was left out of its `ValueOutline`, because it was nested too deep for this thread's stack.
  private(set) var hasLeftOutValues = false

  init(
    _ reader: ArchiveReader, objects: [Int32: ObjectIdentifier], readings: [Int32: Reading] = [:],
    aliases: [String: Any.Type]
  ) {
    self.reader = reader
    self.objects = objects
    self.readings = readings
    self.aliases = aliases
  }

  /// Returns the `ValueOutline` of an object or collection, or nil for any other value.
  mutating func outline(of node: Node) throws -> ValueOutline? { try summary(of: node).outline }

  func hasOutlined(_ index: Int32) -> Bool { summaries[index] != nil }

  private mutating func summary(of node: Node) throws -> Summary {
    if let known = summaries[node.object.index] { return known }
    guard node.isContainer else {
      let summary: Summary = (try digest(ofLeaf: node), nil)
      if node.object.count >= ArchiveReader.longLeaf { summaries[node.object.index] = summary }
      return summary
    }
    guard stackGuard.hasRoom else {
      hasLeftOutValues = true
      return (0, nil)
    }
    // Store a placeholder first, since a value that is kept undecoded can refer back to itself.
    summaries[node.object.index] = (0, nil)
    let summary: Summary
    do {
      summary = try self.summary(ofContainer: node)
    } catch let error as ArchiveError where error.kind != .limit && readings[node.object.index] == nil {
      // Nothing has decoded this container as the class that it names, so being malformed is not an error.
      summary = (0, nil)
    }
    summaries[node.object.index] = summary
    return summary
  }

  private func digest(ofLeaf node: Node) throws -> Int {
    switch node.kind {
    case .null: return 0
    case .asciiString, .data: return ValueOutline.digest(of: reader.plist.contents(node.object))
    case .utf16String: return ValueOutline.digest(ofText: try reader.plist.string(node.object))
    default: return try reader.plist.leaf(node.object).hashValue
    }
  }

  private mutating func summary(ofContainer node: Node) throws -> Summary {
    let outline: ValueOutline
    switch try reader.foundationClass(of: node)?.family {
    case .null: return (0, nil)
    case .string: return (ValueOutline.digest(ofText: try reader.string(node)), nil)
    case .data: return (ByteView.lending(try reader.data(node), to: ValueOutline.digest(of:)), nil)
    case .set: outline = try list(node, shape: .set)
    case .array, .orderedSet: outline = try list(node, shape: .array)
    case .dictionary: outline = try record(node, shape: .dictionary, entries: reader.entries(of: node))
    case nil where node.kind != .dictionary: outline = try list(node, shape: .array)
    case nil:
      let shape: ValueOutline.Shape = try reader.classUID(of: node) == nil ? .dictionary : .object
      outline = try record(node, shape: shape, entries: reader.pairs(of: node))
    default: return (try record(node, shape: .object, entries: reader.pairs(of: node)).digest, nil)
    }
    return (outline.digest, outline)
  }

  private mutating func list(_ node: Node, shape: ValueOutline.Shape) throws -> ValueOutline {
    let outline = ValueOutline(index: node.object.index, shape: shape)
    let members = try reader.elements(of: node)
    for position in 0..<members.count {
      let part = try part(reader.element(position, of: members), key: 0, position: position)
      outline.digest &+= ValueOutline.digest(shape == .set ? -1 : position, part.digest)
      if part.outline != nil { add(part, to: outline) }
    }
    return outline
  }

  private mutating func record(_ node: Node, shape: ValueOutline.Shape, entries: ArchiveReader.Entries) throws
    -> ValueOutline
  {
    let outline = ValueOutline(index: node.object.index, shape: shape)
    let reading = readings[node.object.index]
    let wasBelowMigration = isBelowMigration
    defer { isBelowMigration = wasBelowMigration }
    if reading?.isMigrated == true { isBelowMigration = true }

    var caseDigest: Int?
    var unknownDigest = 0
    for position in 0..<entries.keys.count {
      let keyNode = try reader.element(position, of: entries.keys)
      let storedKey = keyNode.isString ? try reader.hashing { try reader.string(keyNode) } : nil
      let name = storedKey.map(StoredNames.unescaped)
      if let name,
        storedKey == "$class" || StoredNames.isBookkeeping(name) || reading?.repeatedKeys.contains(name) == true
      {
        continue
      }
      let key = try name.map(ValueOutline.digest(ofText:)) ?? part(keyNode, key: 0, position: position).digest
      let isUnkeyed = storedKey?.hasPrefix("$") == true && storedKey == name
      let part = try part(
        reader.element(position, of: entries.values), key: key, position: position, isUnkeyed: isUnkeyed)
      if let name, reading?.unreadKeys[name] != nil {
        unknownDigest &+= ValueOutline.digest(key, part.digest)
        if reading?.isHandWritten == true, part.form.isDistinctive { outline.possibleFallbacks[name] = part.digest }
        continue
      }
      if name == StoredNames.enumCase { caseDigest = part.digest }
      // A nil field must hash like a missing one, since `Codable` leaves out a key whose value is nil.
      if !part.form.isNil { outline.digest &+= ValueOutline.digest(key, part.digest) }
      add(part, to: outline)
    }
    // A case without payload can also be stored as just its name, so give both forms the same hash.
    if let caseDigest, outline.parts.count == 1 { outline.digest = caseDigest }
    outline.kind = try reading?.kind ?? kind(of: node, shape: shape, caseDigest: caseDigest)
    if let reading, !reading.unknownFields.isEmpty, !wasBelowMigration {
      outline.unknownFields = reading.unknownFields
      outline.unknownDigest = (outline.unknownDigest ?? 0) &+ unknownDigest
    }
    return outline
  }

  private func kind(of node: Node, shape: ValueOutline.Shape, caseDigest: Int?) throws -> Int {
    guard shape == .object, let name = try reader.classUID(of: node).map(reader.className) else { return 0 }
    let ownName = aliases[name].map { PlanCache.planForInspection(for: $0).names.current }
    return ValueOutline.kind(className: ownName ?? name, caseDigest: caseDigest)
  }

  private mutating func part(_ node: Node, key: Int, position: Int, isUnkeyed: Bool = false) throws -> ValueOutline.Part
  {
    var form = ValueOutline.Form(isInline: node.uid < 0, isNil: node.kind == .null, isUnkeyed: isUnkeyed)
    switch node.kind {
    case .bool: form.kind = .flag
    case .integer, .real: form.kind = .number
    case .asciiString, .utf16String: form.kind = .text
    default: break
    }
    if let object = objects[node.uid] {
      return ValueOutline.Part(key: key, digest: object.hashValue, form: form, outline: nil, position: position)
    }
    let (digest, outline) = try summary(of: node)
    // A value that is kept undecoded need not have a valid class, so errors are ignored here.
    if let known = try? reader.foundationClass(of: node), known.isMutable || known.family == .null {
      form.specialFamily = known.family
      form.isNil = known.family == .null
    }
    return ValueOutline.Part(key: key, digest: digest, form: form, outline: outline, position: position)
  }

  private func add(_ part: ValueOutline.Part, to outline: ValueOutline) {
    outline.parts.append(part)
    if part.form.specialFamily != nil || part.outline?.holdsSpecialForms == true { outline.holdsSpecialForms = true }
    guard let inner = part.outline?.unknownDigest else { return }
    outline.unknownDigest = (outline.unknownDigest ?? 0) &+ ValueOutline.digest(part.key &+ part.digest, inner)
  }
}
