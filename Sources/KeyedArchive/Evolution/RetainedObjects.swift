/// The entries of one archive that its unknown fields and kept values refer to.
///
/// `@unchecked Sendable` is safe because it changes only during the decode that creates it.
final class RetainedObjects: @unchecked Sendable {
  /// Holds the objects that only unknown fields hold strongly, so that weak references to them last.
  ///
  /// `@unchecked Sendable` is safe for the same reason, and it never hands them out.
  final class Keeper: @unchecked Sendable {
    fileprivate var objects: [AnyObject] = []
  }

  private(set) var entries: [UInt32: PlistValue] = [:]
  /// Entries that were also decoded. While such an object lives, it is written in place of its copy.
  private(set) var decoded: [UInt32: WeakObject] = [:]
  /// For each entry, the keeper of the first fields that led to it. Emptied when the decode ends.
  private var keepers: [UInt32: Keeper] = [:]

  func remember(from session: DecodingSession) {
    defer { keepers = [:] }
    let named = entries.keys.filter { Int($0) < session.instances.positions.count }.map {
      (uid: $0, position: session.instances.positions[Int($0)])
    }
    let codable = session.instances.codablePositions.sorted { $0.key < $1.key }.map {
      (uid: UInt32(truncatingIfNeeded: $0.key), position: $0.value)
    }
    for (uid, position) in codable + named where position >= 0 && entries[uid] != nil {
      let isOrphan = isKnownUniquelyReferenced(&session.instances.objects[Int(position)])
      guard let object = session.instances.objects[Int(position)] else { continue }
      decoded[uid] = WeakObject(object: object)
      if isOrphan { keepers[uid]?.objects.append(object) }
    }
  }

  func copy(_ node: Node, from session: DecodingSession, for keeper: Keeper) throws -> PlistValue {
    var pending = node.uid >= 0 ? [UInt32(node.uid)] : []
    let value = try pending.first.map(PlistValue.uid) ?? tree(node.object, from: session, pending: &pending)
    while let uid = pending.popLast() {
      guard entries[uid] == nil else { continue }
      keepers[uid] = keeper
      entries[uid] = try tree(session.entry(Int(uid)).object, from: session, pending: &pending)
    }
    return value
  }

  private func tree(_ object: BinaryPlist.Object, from session: DecodingSession, pending: inout [UInt32]) throws
    -> PlistValue
  {
    try session.charge(values: 1)
    if let leaf = try session.plist.leaf(object) {
      try session.charge(bytes: object.count)
      guard case .uid(let uid) = leaf else { return leaf }
      guard session.isKeyed else { throw ArchiveError.malformed("a plain plist holds a UID") }
      pending.append(uid)
      return leaf
    }
    try session.descend()
    defer { session.ascend() }
    let children = try (0..<object.count * (object.kind == .dictionary ? 2 : 1)).map {
      try tree(session.plist.object(session.plist.reference(in: object, at: $0)), from: session, pending: &pending)
    }
    guard object.kind == .dictionary else { return .array(children) }
    guard children.prefix(object.count).allSatisfy({ $0.string != nil }) else {
      throw ArchiveError.malformed("a key is not text")
    }
    return .dictionary(
      PlistDictionary((0..<object.count).reversed().map { (children[$0], children[object.count + $0]) }))
  }
}

extension EncodingSession {
  /// Writes a kept value as it stands in a field, and the entries that it refers to.
  func copy(_ value: PlistValue, from source: RetainedObjects?) throws -> Leaf {
    try copyingEntries(of: source) { try copy(value, from: source, pending: &$0) }
  }

  func reference(to value: PlistValue, in source: RetainedObjects?) throws -> Reference {
    guard case .uid(let uid) = value else {
      // A bare "$null" would come back as nil.
      return try value.string.map(string) ?? fill(nil, with: copy(value, from: source))
    }
    return try copyingEntries(of: source) { try place(for: uid, of: source, pending: &$0) }
  }

  private typealias Pending = [(uid: UInt32, place: Reference)]

  private func copyingEntries<Result>(of source: RetainedObjects?, _ start: (inout Pending) throws -> Result) throws
    -> Result
  {
    // Only the release that knows these values can tell whether they may wait, and it has written them once.
    let outer = (instances.dependent, instances.link)
    (instances.dependent, instances.link) = (nil, .waiting)
    defer { (instances.dependent, instances.link) = outer }
    var pending: Pending = []
    let result = try start(&pending)
    while let (uid, place) = pending.popLast() {
      try fill(place, with: copy(source?.entries[uid] ?? .string("$null"), from: source, pending: &pending))
    }
    return result
  }

  private func copy(_ value: PlistValue, from source: RetainedObjects?, pending: inout Pending)
    throws -> Leaf
  {
    try descend()
    defer { ascend() }
    let start = stack.count
    switch value {
    case .uid(let uid): return try place(for: uid, of: source, pending: &pending).leaf
    case .array(let members), .set(let members):
      for member in members { stack.append(try copy(member, from: source, pending: &pending)) }
      return writer.array(popping: &stack, from: start)
    case .dictionary(let dictionary):
      for member in dictionary.sortedEntries.flatMap({ [$0.key, $0.value] }) {
        stack.append(try copy(member, from: source, pending: &pending))
      }
      return writer.dictionary(popping: &stack, from: start)
    default: return writer.leaf(value)
    }
  }

  private func place(for uid: UInt32, of source: RetainedObjects?, pending: inout Pending)
    throws -> Reference
  {
    guard let source, source.entries[uid] != .string("$null") else { return null }
    if let object = source.decoded[uid]?.object {
      return try PlanCache.plan(forErased: type(of: object)).encodeErased(object, to: self)
    }
    let key = ObjectIdentifier(source)
    if let known = extras.copiedObjects[key]?.places[uid] { return known }
    let place = reserve()
    extras.copiedObjects[key, default: (source, [:])].places[uid] = place
    pending.append((uid, place))
    return place
  }
}
