/// Any stored value, kept as it is with all that it refers to, and written again. Nothing in it is instantiated.
public struct ArchivedValue: Sendable, Hashable, Codable {
  /// A leaf, or a reference into `source`.
  let value: PlistValue
  let source: RetainedObjects?
  private var keeper: RetainedObjects.Keeper?
  /// Made while the value is decoded, where values that share their parts can share the work.
  private let digest: Int

  /// Keeps a value as ``Archiver`` stores it.
  public init(_ value: some Any) throws { self = try Unarchiver().decode(Self.self, from: Archiver().encode(value)) }

  init(inline value: PlistValue) {
    var digests = ContentDigests()
    self.value = value
    source = nil
    digest = digests.digest(of: value, in: [:])
  }

  init(_ node: Node, in session: DecodingSession) throws {
    let retained = session.retained
    let keeper = RetainedObjects.Keeper()
    value = try retained.copy(node, from: session.reader, for: keeper)
    source = retained
    self.keeper = keeper
    digest = retained.digest(of: value)
  }

  /// The name of its class. Nil for text, a number, data and nil.
  public var className: String? {
    resolved(value)["$class"].flatMap { resolved($0)["$classname"] }.map(resolved)?.string
  }

  /// Reads it as a type of your own, such as a `Codable` struct with some of its fields.
  public func decode<Value>(_ type: Value.Type, using unarchiver: Unarchiver = Unarchiver()) throws -> Value {
    try unarchiver.decode(type, from: Archiver(limits: unarchiver.limits).encode(self))
  }

  /// Reads it from archive data.
  public init(from decoder: any Decoder) throws { self = try Archived(from: decoder).wrappedValue }

  /// Writes it as archive data.
  public func encode(to encoder: any Encoder) throws { try Archived(wrappedValue: self).encode(to: encoder) }

  /// Whether both hold the same, however their parts are shared.
  public static func == (left: Self, right: Self) -> Bool {
    var pending = [(left.value, right.value)]
    var seen: Set<[UInt32]> = []
    while let pair = pending.popLast() {
      switch pair {
      case (.uid(let one), .uid(let other)):
        guard left.source !== right.source || one != other, seen.insert([one, other]).inserted else { continue }
        pending.append((left.resolved(pair.0), right.resolved(pair.1)))
      case (.uid, _), (_, .uid):
        let entries = (left.resolved(pair.0), right.resolved(pair.1))
        guard !entries.0.isContainer, entries.0 == entries.1 else { return false }
      case (.array(let one), .array(let other)) where one.count == other.count: pending += zip(one, other)
      case (.dictionary(let one), .dictionary(let other)) where one.count == other.count:
        pending += zip(one.sortedEntries, other.sortedEntries).flatMap { [($0.key, $1.key), ($0.value, $1.value)] }
      default: guard !pair.0.isContainer, pair.0 == pair.1 else { return false }
      }
    }
    return true
  }

  /// Hashes what it holds, in constant time.
  public func hash(into hasher: inout Hasher) { hasher.combine(digest) }

  /// How many values a comparison may visit.
  var extent: Int {
    var pending = [value]
    var seen: Set<UInt32> = []
    var count = 0
    while let next = pending.popLast() {
      count += 1
      switch next {
      case .uid(let uid) where seen.insert(uid).inserted: pending.append(resolved(next))
      case .array(let members): pending += members
      case .dictionary(let dictionary): pending += dictionary.values
      default: break
      }
    }
    return count
  }

  private func resolved(_ value: PlistValue) -> PlistValue {
    if case .uid(let uid) = value { source?.entries[uid] ?? .null } else { value }
  }
}

extension ArchivedValue: BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan { ArchivedValuePlan(&builder) }
}

/// `@unchecked Sendable` because a plan never changes once built; see `AnyPlan`.
private final class ArchivedValuePlan: Plan<ArchivedValue>, @unchecked Sendable {
  override var isSelfNaming: Bool { true }

  override func encode(_ kept: ArchivedValue, to session: EncodingSession) throws -> Reference {
    // Following its references for each member of a set would take quadratic time.
    if case .fingerprint = session.purpose, let name = kept.className { return try session.string(name) }
    return try session.reference(to: kept.value, in: kept.source, liveObjects: .writtenIfShared)
  }

  override func encodeField(_ kept: ArchivedValue, to session: EncodingSession) throws -> Leaf {
    if case .uid = kept.value { return try encode(kept, to: session).leaf }
    return try session.copy(kept.value, from: kept.source, liveObjects: .writtenIfShared)
  }

  override func decode(_ node: Node, from session: DecodingSession) throws -> ArchivedValue {
    try ArchivedValue(node, in: session)
  }
}

/// A stored object's class and all its fields.
struct KeptObject: Sendable, Hashable {
  /// Without `NSObject`.
  var ancestry: [String]
  var fields: [String: ArchivedValue] = [:]

  subscript(key: String) -> PlistValue? {
    get { fields[key]?.value }
    set { fields[key] = newValue.map(ArchivedValue.init(inline:)) }
  }

  func encode(in session: EncodingSession, adding more: (FieldSink) throws -> Void = { _ in }) throws -> Reference {
    try session.object(ancestry: ancestry) { sink in
      for (key, value) in fields.sorted(by: { $0.key < $1.key }) { try sink.put(key, value) }
      try more(sink)
    }
  }
}

/// Whose classes a colour or a font is stored as.
public enum ArchivedKit: Sendable, Hashable {
  /// `NSColor` and `NSFont`.
  case appKit
  /// `UIColor` and `UIFont`.
  case uiKit
}
