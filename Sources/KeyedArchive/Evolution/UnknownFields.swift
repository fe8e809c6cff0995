/// Keeps the stored fields that an `@Archivable` type does not know, and writes them again when it is saved.
///
///     @Archivable final class Contact {
///       var name = ""
///       var unknown = UnknownFields()
///     }
///
/// Nothing in these fields is instantiated. Two values are equal if they have the same keys.
public struct UnknownFields: Sendable, Hashable {
  fileprivate var fields: [(key: String, value: PlistValue)] = []
  fileprivate var source: RetainedObjects?

  /// Creates an empty value.
  public init() {}

  init(_ slots: [String: Slot], in session: DecodingSession) throws {
    for (key, slot) in slots.sorted(by: { $0.key < $1.key }) {
      // What a migration set for no property is its own scratch value.
      guard case .stored(let index) = slot else { continue }
      let retained = session.extras.retained ?? RetainedObjects()
      (session.extras.retained, source) = (retained, retained)
      fields.append((key, try retained.copy(Int(index), from: session)))
    }
  }

  /// The names of the fields, sorted.
  public var keys: [String] { fields.map(\.key) }

  /// Compares the keys.
  public static func == (left: UnknownFields, right: UnknownFields) -> Bool { left.keys == right.keys }

  /// Hashes the keys.
  public func hash(into hasher: inout Hasher) { hasher.combine(keys) }
}

/// The entries of one archive that its unknown fields refer to.
///
/// `@unchecked Sendable` is safe because it changes only during the decode that creates it.
final class RetainedObjects: @unchecked Sendable {
  fileprivate var entries: [UInt32: PlistValue] = [:]
  /// Entries that were also decoded. While such an object lives, it is written in place of its copy.
  fileprivate var decoded: [UInt32: WeakObject] = [:]

  func remember(from session: DecodingSession) {
    for uid in entries.keys where Int(uid) < session.instances.positions.count {
      let position = Int(session.instances.positions[Int(uid)])
      if position >= 0 { decoded[uid] = WeakObject(object: session.instances.objects[position]) }
    }
  }

  fileprivate func copy(_ index: Int, from session: DecodingSession) throws -> PlistValue {
    var pending: [UInt32] = []
    let value = try tree(session.plist.object(index), from: session, pending: &pending)
    while let uid = pending.popLast() {
      guard entries[uid] == nil else { continue }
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
  func put(_ unknown: UnknownFields, besides layout: RecordLayout) throws {
    guard let source = unknown.source, case .archive = purpose else { return }
    var pending: [(uid: UInt32, place: Reference)] = []
    for (key, value) in unknown.fields where !layout.keys.contains(where: { $0.name == key }) {
      put(StoredNames.escaped(key), try copy(value, from: source, pending: &pending))
    }
    while let (uid, place) = pending.popLast() {
      try fill(place, with: copy(source.entries[uid] ?? .string("$null"), from: source, pending: &pending))
    }
  }

  private func copy(_ value: PlistValue, from source: RetainedObjects, pending: inout [(uid: UInt32, place: Reference)])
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

  private func place(for uid: UInt32, of source: RetainedObjects, pending: inout [(uid: UInt32, place: Reference)])
    throws -> Reference
  {
    if source.entries[uid] == .string("$null") { return null }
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
