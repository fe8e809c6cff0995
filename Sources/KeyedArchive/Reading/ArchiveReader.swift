/// A stored value, with any UID already followed.
struct Node {
  let object: BinaryPlist.Object
  /// The entry of `$objects`, or -1 for a value that stands inline.
  let uid: Int32
  /// As the object has it, except that `$null` is `.null`.
  let kind: BinaryPlist.Kind

  var isString: Bool { kind == .asciiString || kind == .utf16String }
  var isContainer: Bool { kind == .dictionary || kind == .array || kind == .set }
}

/// Finds values in an archive's bytes, and charges the work to a budget. It knows no models and creates no objects.
class ArchiveReader {
  final let limits: ArchiveLimits
  final let plist: BinaryPlist
  final let isKeyed: Bool
  /// Set if the archive begins with the leaves of this template.
  final let template: Borrowed<Template>?
  /// What keys and classes were resolved to.
  final var cache = SmallCache()
  final var classKeyIndex = -1
  final var classNameKeyIndex = -1
  final var objectsKeyIndex = -1
  final var keysKeyIndex = -1
  final var recentWords = Buffer<(index: Int, text: String)>()
  /// An object's class is asked for several times in a row.
  final var latestObject: (index: Int32, classUID: Int) = (-1, 0)
  /// How many keys or members of hashed collections enclose the current value.
  final var hashingDepth = 0
  /// The members of collections that have them under numbered keys.
  final var scattered: [Int32] = []
  final var longStrings: [Int32: String] = [:]
  final var longData: [Int32: Data] = [:]
  final var budget: (values: Int, bytes: Int)

  private let top: BinaryPlist.Object
  private let objects: BinaryPlist.Object

  init(_ bytes: ByteView, limits: ArchiveLimits, expecting expected: Template?) throws {
    self.limits = limits
    plist = try BinaryPlist(bytes)
    if let expected, plist.begins(with: expected.leaves) {
      template = Borrowed(expected)
      (classKeyIndex, classNameKeyIndex) = (Int(HeaderLeaf.classKey), Int(HeaderLeaf.className))
    } else {
      template = nil
    }
    let header = try ArchiveHeader(plist, beginsAsOurs: template != nil)
    (isKeyed, top, objects) = (header.isKeyed, header.top, header.objects)
    // A value can be visited a few times: to order the objects in it, and by a `Decodable` that tries several types.
    // Bytes are copied a few times too, as for data that holds an archive.
    budget = (limits.valueBudget(forSize: 4 * bytes.count), limits.usableSize + 4 * bytes.count)
  }
}

extension ArchiveReader {
  var objectCount: Int { isKeyed ? objects.count : 0 }

  var isSmall: Bool { plist.objectCount <= 96 }

  func rootNode(key: String?) throws -> Node {
    guard isKeyed else { return try node(Int(top.index)) }
    let table = Node(object: top, uid: -1, kind: .dictionary)
    guard let key else { return table }
    if template != nil, top.count > 0, key == "root", try plist.reference(in: top, at: 0) == HeaderLeaf.root {
      return try value(0, of: table)
    }
    if let root = try field(text: key, of: table) ?? field(text: StoredNames.escaped(key), of: table) { return root }
    let present = try (0..<min(top.count, 12)).map { try self.key($0, of: table).prefix(60) }
    throw ArchiveError(
      .missingValue, "the archive has no top key \"\(key)\"; it has: \(present.sorted().joined(separator: ", "))",
      remedy: "Pass one of them as topKey, or use decodeTopKeys.")
  }

  @inline(__always)
  func node(_ index: Int) throws -> Node {
    if isKeyed, let uid = try plist.shortUID(at: index) { return try entry(Int(uid)) }
    return try inlineNode(index)
  }

  /// The same, but faster for a value that is likely to stand inline.
  func inlineNode(_ index: Int) throws -> Node {
    let object = try plist.object(index)
    guard object.kind == .uid, isKeyed else { return Node(object: object, uid: -1, kind: object.kind) }
    return try entry(plist.uid(object))
  }

  @inline(__always)
  func entry(_ uid: Int) throws -> Node {
    guard uid < objects.count else { throw BinaryPlist.damage("a UID refers to no object", at: Int(objects.start)) }
    let object = try plist.object(plist.reference(in: objects, at: uid))
    let isNull = object.count == 5 && object.kind == .asciiString && plist.contents(object).equals("$null")
    return Node(object: object, uid: Int32(truncatingIfNeeded: uid), kind: isNull ? .null : object.kind)
  }

  /// Counts values against the budget, since shared references can expand exponentially.
  @inline(__always)
  func charge(values: Int) throws {
    guard values <= budget.values else { throw limits.expansionError }
    budget.values -= values
  }

  /// Counts bytes that are copied or hashed anew for each reference to them.
  func charge(bytes: Int) throws {
    guard bytes <= budget.bytes else { throw limits.sizeError }
    budget.bytes -= bytes
  }

  func hashing<Value>(_ decode: () throws -> Value) rethrows -> Value {
    hashingDepth += 1
    defer { hashingDepth -= 1 }
    return try decode()
  }

  /// The value at a position of an array, a set or a dictionary, if it is one of these too.
  @inline(__always)
  func container(_ position: Int, in parent: BinaryPlist.Object) throws -> Node? {
    let child = try node(
      plist.reference(in: parent, at: parent.kind == .dictionary ? parent.count + position : position))
    return child.isContainer ? child : nil
  }
}
