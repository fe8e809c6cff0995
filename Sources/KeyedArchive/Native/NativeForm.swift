/// The closures with which ArchiveKit reads and writes one of Apple's classes, in place of the class's own coding
/// methods.
///
/// Unlike a `FoundationClass`, such a class is selected through the allow-list, so a user's type with the same stored
/// name can replace it.
struct NativeForm<Value> {
  /// The names of the class and its superclasses, without `NSObject`.
  let ancestry: [String]
  var otherNames: [String] = []
  let read: (StoredFields) throws -> Value
  let write: (Value, FieldSink) throws -> Void
}

/// The fields of one stored object or dictionary by key, from which a `NativeForm` reads.
struct StoredFields {
  let session: DecodingSession
  let node: Node
  private let nodes: [String: Node]

  init(_ node: Node, in session: DecodingSession) throws {
    let reader = session.reader
    self.session = session
    self.node = node
    let isObject = try reader.classUID(of: node) != nil && !reader.isDictionary(node)
    let entries = try isObject ? reader.pairs(of: node) : reader.entries(of: node)
    nodes = try Dictionary(zip(reader.texts(of: entries.keys), reader.map(entries.values) { $0 })) { first, _ in first
    }
  }

  var className: String? { get throws { try session.reader.classUID(of: node).map(session.reader.className) } }

  func has(_ key: String) -> Bool { nodes[key] != nil }

  /// Decodes the value for `key`, or returns nil if the key is absent or holds nil.
  func optional<Value>(_ key: String, as type: Value.Type = Value.self) throws -> Value? {
    try read(key) { try PlanCache.plan(for: type).decode($0, from: session) }
  }

  func required<Value>(_ key: String, as type: Value.Type = Value.self) throws -> Value {
    guard let value = try optional(key, as: type) else { throw invalid(key, "is missing") }
    return value
  }

  func read<Value>(_ key: String, _ decode: (Node) throws -> Value) throws -> Value? {
    do {
      guard let node = nodes[key], try !session.reader.isNil(node) else { return nil }
      return try decode(node)
    } catch {
      throw ArchiveError.inside(key, error)
    }
  }

  /// Decodes a value of undeclared type. It may be of any class that ArchiveKit reads itself, or that is allowed where
  /// this object is decoded.
  func untyped(_ node: Node) throws -> Any {
    try session.untyped(node, in: session.classes.allowList.scope(inside: session.scopeOfCoder), isInside: true)
  }

  /// Returns the object's class and fields in their stored form, leaving out the keys in `read`.
  func kept(except read: [String] = []) throws -> KeptObject {
    let fields = try nodes.filter { !(read + ["$class", StoredNames.typeName]).contains($0.key) }.sorted {
      $0.key < $1.key
    }
    .map { ($0.key, try ArchivedValue($0.value, in: session)) }
    let isObject = try session.reader.isModelObject(node) || !session.reader.isDictionary(node)
    return KeptObject(
      ancestry: isObject ? try session.reader.ancestry(of: node) : [try required(StoredNames.typeName)],
      fields: Dictionary(uniqueKeysWithValues: fields))
  }

  func invalid(_ key: String, _ problem: String = "is not valid") -> any Error {
    ArchiveError.inside(key, ArchiveError.malformed("the stored value \(problem)"))
  }
}

/// Writes the fields of the current object for a `NativeForm`.
struct FieldSink {
  let session: EncodingSession

  /// Writes a field. A nil `Int` or `Bool` is left out. Any other nil is stored as `$null`, because Foundation fails if
  /// an object's key is absent.
  func put<Value>(_ key: String, _ value: Value?) throws {
    do {
      guard value != nil || Value.self != Int.self && Value.self != Bool.self else { return }
      session.put(
        key, try value.map { try PlanCache.plan(for: Value.self).encodeField($0, to: session) } ?? session.null.leaf)
    } catch {
      throw ArchiveError.inside(key, error)
    }
  }

  /// Writes bytes inline, as `NSCoder.encodeBytes` does.
  func put(_ key: String, bytes: Data) throws { session.put(key, try session.data(bytes)) }
}

extension EncodingSession {
  @discardableResult
  func object(ancestry: [String], at place: Reference? = nil, fields: (FieldSink) throws -> Void) throws -> Reference {
    try descend()
    defer { ascend() }
    let classLeaf = try extras.classes[ancestry] ?? describeClass(ancestry + ["NSObject"])
    extras.classes[ancestry] = classLeaf
    let start = stack.count
    try fields(FieldSink(session: self))
    return try closeObject(from: start, class: classLeaf, at: place)
  }
}
