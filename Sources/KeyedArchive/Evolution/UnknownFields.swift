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
  private var keeper: RetainedObjects.Keeper?

  /// Creates an empty value.
  public init() {}

  init(_ slots: [String: Slot], in session: DecodingSession) throws {
    for (key, slot) in slots.sorted(by: { $0.key < $1.key }) {
      // What a migration set for no property is its own scratch value.
      guard case .stored(let index) = slot else { continue }
      let retained = session.extras.retained ?? RetainedObjects()
      session.extras.unknownFieldCount += 1
      let keeper = keeper ?? RetainedObjects.Keeper()
      (session.extras.retained, source, self.keeper) = (retained, retained, keeper)
      fields.append((key, try retained.copy(Int(index), from: session, for: keeper)))
    }
  }

  /// The names of the fields, sorted.
  public var keys: [String] { fields.map(\.key) }

  /// Compares the keys.
  public static func == (left: UnknownFields, right: UnknownFields) -> Bool { left.keys == right.keys }

  /// Hashes the keys.
  public func hash(into hasher: inout Hasher) { hasher.combine(keys) }
}

extension EncodingSession {
  func put(_ unknown: UnknownFields, besides layout: RecordLayout) throws {
    guard let source = unknown.source, case .archive = purpose else { return }
    // Only the release that knows these fields can tell whether they may wait, and it has written them once.
    let outer = (instances.dependent, instances.link)
    (instances.dependent, instances.link) = (nil, .waiting)
    defer { (instances.dependent, instances.link) = outer }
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
