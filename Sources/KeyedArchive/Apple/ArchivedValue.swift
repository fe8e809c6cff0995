/// Any value from an archive, kept in its stored form together with all that it refers to.
///
/// None of its classes is instantiated, so they need not exist or be allowed. Archiving it writes the value back
/// unchanged.
public struct ArchivedValue: Sendable, Hashable, Codable {
  /// The value itself if it is stored inline, or else a UID that refers into `source`.
  let value: PlistValue
  let source: RetainedObjects?
  private var keeper: RetainedObjects.Keeper?
  /// A hash of the contents. It is computed during decoding, when values that share parts can share the work.
  private let digest: Int

  /// Creates the stored form of a value, as ``Archiver`` writes it.
  ///
  /// - Throws: An ``ArchiveError`` if the value cannot be archived, or exceeds the default limits.
  /// - Complexity: Archives the value and reads the archive back.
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

  /// The name of the stored object's class, or nil for a plain value such as text, a number, data or nil.
  public var className: String? {
    resolved(value)["$class"].flatMap { resolved($0)["$classname"] }.map(resolved)?.string
  }

  /// Decodes the stored value as the given type, such as a `Codable` struct with some of its fields.
  ///
  /// - Throws: An ``ArchiveError``, for the same reasons as decoding with `unarchiver` directly.
  /// - Complexity: Writes the value to a temporary archive and decodes that, on each call.
  public func decode<Value>(_ type: Value.Type, using unarchiver: Unarchiver = Unarchiver()) throws -> Value {
    try unarchiver.decode(type, from: Archiver(limits: unarchiver.limits).encode(self))
  }

  /// Decodes a value that `encode(to:)` wrote.
  ///
  /// - Throws: The decoder's errors, or an error if the stored archive is damaged or exceeds the limits.
  /// - Complexity: O(*n*) in the size of the value.
  public init(from decoder: any Decoder) throws { self = try Archived(from: decoder).wrappedValue }

  /// Encodes the value as ``Archived`` does: within the graph under ``Archiver``, and as archive data for other
  /// encoders.
  ///
  /// - Throws: The encoder's errors, or an ``ArchiveError`` if the value exceeds the limits.
  /// - Complexity: O(*n*) in the size of the value.
  public func encode(to encoder: any Encoder) throws { try Archived(wrappedValue: self).encode(to: encoder) }

  /// Returns whether two values have the same contents, regardless of which parts are shared within each.
  ///
  /// - Complexity: Walks both values, comparing each pair of objects at most once.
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

  /// Feeds a precomputed hash of the contents to the hasher.
  ///
  /// - Complexity: O(1).
  public func hash(into hasher: inout Hasher) { hasher.combine(digest) }

  /// The number of values in this one, counting shared parts once. It estimates the cost of a comparison.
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

/// The plan for `ArchivedValue`. `@unchecked Sendable` is safe because a plan never changes once built; see `AnyPlan`.
private final class ArchivedValuePlan: Plan<ArchivedValue>, @unchecked Sendable {
  override var isSelfNaming: Bool { true }

  override func encode(_ kept: ArchivedValue, to session: EncodingSession) throws -> Reference {
    // When a set member is archived only to sort it (a "fingerprint"), write only the class name. Following the
    // references for each member of a set would take quadratic time.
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

/// A stored object's class and fields, kept so that a colour, font or text can be written back without loss.
struct KeptObject: Sendable, Hashable {
  /// The names of the class and its superclasses, without `NSObject`.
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

/// The Apple framework whose class a colour or a font is stored as.
public enum ArchivedKit: Sendable, Hashable {
  /// AppKit, whose classes are `NSColor` and `NSFont`.
  case appKit
  /// UIKit, whose classes are `UIColor` and `UIFont`.
  case uiKit
}
