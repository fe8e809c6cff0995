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
///
/// The bytes are borrowed, so whatever the model's code can keep beyond the call checks ``checkOpen()`` first.
final class ArchiveReader {
  private(set) var limits = ArchiveLimits()
  private(set) var plist = BinaryPlist()
  private(set) var isKeyed = false
  private(set) var isOpen = false
  /// Set if the archive begins with the leaves of this template.
  private(set) var template: Borrowed<Template>?
  /// How many keys or members of hashed collections enclose the current value.
  private(set) var hashingDepth = 0
  /// What has been found so far, and would be costly to find again. Only the reader's own methods use it.
  var memo = Memo()

  let longStrings = SharedLeaves<String>()
  let longData = SharedLeaves<Data>()
  let longURLs = SharedLeaves<URL>()

  private var budget = (values: 0, bytes: 0)
  private var collisions = CollisionAccount()
  private var depth = 0
  private var maxDepth = 0
  private var stackGuard = StackGuard()
  private var header = ArchiveHeader.none

  struct Memo: ~Copyable {
    /// The ordinal of the Foundation class that an entry describes, or -1.
    var foundationClasses = SmallCache()
    /// The objects that were last found to be these keys.
    var keyIndexes = (class: -1, className: -1, objects: -1, keys: -1)
    var recentWords = Buffer<(index: Int, text: String)>()
    /// An object's class is asked for several times in a row.
    var latestObject: (index: Int32, classUID: Int) = (-1, 0)
    /// The members of collections that have them under numbered keys.
    var scattered = Buffer<Int32>()
  }

  /// A reader that has no archive yet.
  init() {}

  convenience init(_ bytes: ByteView, limits: ArchiveLimits) throws {
    self.init()
    try open(bytes, limits: limits, expecting: nil)
  }

  /// Begins to read these bytes. Any earlier archive must have been closed.
  func open(_ bytes: ByteView, limits: ArchiveLimits, expecting expected: Borrowed<Template>?) throws {
    let plist = try BinaryPlist(bytes)
    let beginsAsOurs = expected?.use { plist.begins(with: $0.leaves) } == true
    header = try ArchiveHeader(plist, beginsAsOurs: beginsAsOurs)
    self.plist = plist
    self.limits = limits
    isKeyed = header.isKeyed
    template = beginsAsOurs ? expected : nil
    memo.foundationClasses.removeAll()
    memo.keyIndexes = beginsAsOurs ? (Int(HeaderLeaf.classKey), Int(HeaderLeaf.className), -1, -1) : (-1, -1, -1, -1)
    memo.latestObject = (-1, 0)
    memo.scattered.truncate(to: 0)
    // A value can be visited a few times: to order the objects in it, and by a `Decodable` that tries several types.
    // Bytes are copied a few times too, as for data that holds an archive.
    budget = (limits.valueBudget(forSize: 4 * bytes.count), limits.usableSize + 4 * bytes.count)
    collisions = CollisionAccount()
    hashingDepth = 0
    depth = 0
    // The writer counts depth from the last object that it postponed, so the reader needs some slack.
    maxDepth = isKeyed ? min(limits.maxObjectDepth, .max / 2) + 64 : limits.maxDepth
    stackGuard = StackGuard()
    isOpen = true
  }

  func close() {
    isOpen = false
    memo.recentWords.truncate(to: 0)
    longStrings.removeAll()
    longData.removeAll()
    longURLs.removeAll()
  }

  @inline(__always)
  func checkOpen() throws {
    guard isOpen else { throw ArchiveError(.unsupported, "a decoder was used after decoding had ended") }
  }

  // MARK: Finding values

  var objectCount: Int { isKeyed ? header.objects.count : 0 }

  var isSmall: Bool { plist.objectCount <= 96 }

  func rootNode(key: String?) throws -> Node {
    let top = header.top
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
    let objects = header.objects
    guard uid < objects.count else { throw BinaryPlist.damage("a UID refers to no object", at: Int(objects.start)) }
    let object = try plist.object(plist.reference(in: objects, at: uid))
    let isNull = object.count == 5 && object.kind == .asciiString && plist.contents(object).equals("$null")
    return Node(object: object, uid: Int32(truncatingIfNeeded: uid), kind: isNull ? .null : object.kind)
  }

  /// The value at a position of an array, a set or a dictionary, if it is one of these too.
  @inline(__always)
  func container(_ position: Int, in parent: BinaryPlist.Object) throws -> Node? {
    let child = try node(
      plist.reference(in: parent, at: parent.kind == .dictionary ? parent.count + position : position))
    return child.isContainer ? child : nil
  }

  // MARK: Limits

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

  /// Decodes what is made only once, however many keys hold it.
  @inline(__always)
  func outsideHashing<Value>(if isOutside: Bool = true, _ decode: () throws -> Value) rethrows -> Value {
    let outer = hashingDepth
    if isOutside { hashingDepth = 0 }
    defer { hashingDepth = outer }
    return try decode()
  }

  /// Counts the comparisons that a table of these keys will make.
  @inline(__always)
  func chargeCollisions(of keys: [some Hashable]) throws { try collisions.add(keys, limits: limits) }

  /// How many values have been charged.
  var spentValues: Int { limits.valueBudget(forSize: 4 * plist.bytes.count) - budget.values }

  /// Lets the values be gone over once more, however the budget has been spent.
  func allowAnotherPass() { budget.values += 4 * plist.bytes.count }

  /// For an archive that was just written here. The budget guards against what others write.
  func allowAnyBytes() { budget.bytes = .max }

  /// Makes an archive that is stored inside another one spend that one's budget.
  func sharingBudget<Value>(of outer: ArchiveReader, _ body: () throws -> Value) throws -> Value {
    try outer.charge(values: 16)
    try outer.charge(bytes: plist.bytes.count)
    budget = outer.budget
    depth = outer.depth
    defer { outer.budget = budget }
    return try body()
  }

  /// Reads as if the thread's stack were so many bytes smaller.
  func reserveStack(_ size: UInt) { stackGuard = StackGuard(reserving: size) }

  @inline(__always)
  func descend() throws {
    guard depth < maxDepth else { throw limits.objectDepthError }
    try stackGuard.check()
    depth += 1
  }

  @inline(__always)
  func ascend() { depth -= 1 }
}
