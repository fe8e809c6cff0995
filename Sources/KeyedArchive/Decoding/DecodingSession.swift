/// A stored value, with any UID already followed.
struct Node {
  let object: BinaryPlist.Object
  /// The entry of `$objects`, or -1 for a value that stands inline.
  let uid: Int32
  /// As the object has it, except that `$null` is `.null`.
  let kind: BinaryPlist.Kind

  var isString: Bool { kind == .asciiString || kind == .utf16String }
}

/// The state of reading one archive, and the way from a reference to its node.
///
/// The bytes are borrowed, so whatever the model's code can keep beyond the call checks `isOpen` first.
final class DecodingSession {
  let options: Unarchiver
  let plist: BinaryPlist
  let isKeyed: Bool
  private(set) var isOpen = true
  private(set) var depth = 0
  /// The first failure that the model's code could have ignored.
  var failure: (any Error)?
  var codingPath: [any CodingKey] = []
  /// What keys and classes were resolved to.
  var cache = SmallCache()
  var classKeyIndex = -1
  var objectsKeyIndex = -1
  /// The keys of the records met so far, by layout.
  var shapes = RecordShapes()
  var recentWords = Buffer<(index: Int, text: String)>()
  /// An object's class is asked for several times in a row.
  var latestObject: (index: Int32, classUID: Int) = (-1, 0)
  /// The values of the records that are being read, innermost last.
  var slots = Buffer<Slot>()
  var instances = InstanceTable()
  /// How many keys or members of hashed collections enclose the current value.
  var hashingDepth = 0
  var extras = Extras()

  private let root: AnyPlan
  private let top: BinaryPlist.Object
  private let objects: BinaryPlist.Object
  private var remainingValues: Int
  private var remainingBytes: Int
  private let maxDepth: Int
  private let stackGuard = StackGuard()

  /// What many archives never need.
  struct Extras {
    var allowList: AllowList?
    var coder: DecodingCoder?
    /// The members of collections that have them under numbered keys.
    var scattered: [Int32] = []
    /// The types whose `Codable` form was found to need their record, by plan.
    var readAsRecords: [Int32: CodingKeyTypes] = [:]
    var longURLs: [Int32: URL] = [:]
    var selections: [AnyPlan] = []
    var longStrings: [Int32: String] = [:]
    var longData: [Int32: Data] = [:]
    var migratedValues: [Any] = []
    var hashChecks: [() -> Bool] = []
    /// Of the Foundation collection that is being read.
    var extent = CollectionExtent()
    /// The Foundation collections being read that hold each other directly.
    var openCollections: [Int32] = []
    /// The archive's bytes, if they are not borrowed.
    var ownedBytes: AnyObject?
    var retained: RetainedObjects?
    var unknownFieldCount = 0
    /// Set only for an archive on its way from or to another coder.
    var externals: [AnyObject]?
  }

  init(_ bytes: ByteView, options: Unarchiver, root: AnyPlan) throws {
    self.options = options
    self.root = root
    plist = try BinaryPlist(bytes)
    let header = try ArchiveHeader(plist)
    isKeyed = header.isKeyed
    top = header.top
    objects = header.objects
    // A value can be visited a few times: to find objects in it, and by a `Decodable` that tries several types.
    remainingValues = options.limits.valueBudget(forSize: 4 * bytes.count)
    // Bytes are copied a few times too, as for data that holds an archive.
    remainingBytes = options.limits.usableSize + 4 * bytes.count
    // The writer counts depth from the last object that it postponed, so the reader needs some slack.
    maxDepth = isKeyed ? min(options.limits.maxObjectDepth, .max / 2) + 64 : options.limits.maxDepth
  }

  convenience init(copying data: Data, options: Unarchiver, root: AnyPlan) throws {
    final class Copy { var bytes = Buffer<UInt8>() }
    let copy = Copy()
    ByteView.lending(data) { copy.bytes.append($0) }
    try self.init(copy.bytes.view, options: options, root: root)
    extras.ownedBytes = copy
  }

  /// Makes an archive that is stored inside another one spend that one's budget.
  func sharingBudget<Value>(of outer: DecodingSession, _ body: () throws -> Value) throws -> Value {
    try outer.charge(values: 16)
    try outer.charge(bytes: plist.bytes.count)
    (remainingValues, remainingBytes, depth) = (outer.remainingValues, outer.remainingBytes, outer.depth)
    defer { (outer.remainingValues, outer.remainingBytes) = (remainingValues, remainingBytes) }
    return try body()
  }

  var objectCount: Int { isKeyed ? objects.count : 0 }

  var isSmall: Bool { plist.objectCount <= 96 }

  var allowList: AllowList {
    get throws {
      let list = try extras.allowList ?? AllowList(options, root: root)
      extras.allowList = list
      return list
    }
  }

  func run<Value>(topKey: String = "root", decode: (Node) throws -> Value) throws -> Value {
    let value: Value
    do {
      defer { close() }
      if !options.allowedTypes.isEmpty { _ = try allowList }
      let root = try rootNode(key: topKey)
      value = try decode(root)
      try fillWaitingFields(from: 0, within: root)
      if instances.hasIncompleteObjects {
        try checkThatHashesHeld()
        try checkThatMigrationsDroppedNothing()
      }
    } catch {
      throw ArchiveError(wrapping: error)
    }
    if let failure { throw ArchiveError(wrapping: failure) }
    guard instances.unownedTargets.allSatisfy({ $0.object != nil }) else { throw ArchiveError.unownedTargetIsMissing }
    return value
  }

  func close() {
    isOpen = false
    extras.coder?.session = nil
    (extras.migratedValues, extras.hashChecks) = ([], [])
    extras.retained?.remember(from: self)
    instances.release()
  }

  @inline(__always)
  func checkOpen() throws {
    guard isOpen else { throw ArchiveError(.unsupported, "a decoder was used after decoding had ended") }
  }

  func rootNode(key: String) throws -> Node {
    guard isKeyed else { return try node(Int(top.index)) }
    let table = Node(object: top, uid: -1, kind: .dictionary)
    if let root = try field(text: key, of: table) ?? field(text: StoredNames.escaped(key), of: table) { return root }
    let present = try (0..<min(top.count, 12)).map { try self.key($0, of: table).prefix(60) }
    throw ArchiveError(
      .missingValue, "the archive has no top key \"\(key)\"; it has: \(present.sorted().joined(separator: ", "))",
      remedy: "Pass one of them as topKey.")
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

  @inline(__always)
  func descend() throws {
    guard depth < maxDepth else { throw options.limits.objectDepthError }
    try stackGuard.check()
    depth += 1
  }

  @inline(__always)
  func ascend() { depth -= 1 }

  /// Counts values against the budget, since shared references can expand exponentially.
  @inline(__always)
  func charge(values: Int) throws {
    guard values <= remainingValues else { throw options.limits.expansionError }
    remainingValues -= values
  }

  /// Counts bytes that are copied or hashed anew for each reference to them.
  func charge(bytes: Int) throws {
    guard bytes <= remainingBytes else { throw options.limits.sizeError }
    remainingBytes -= bytes
  }

  func hashing<Value>(_ decode: () throws -> Value) rethrows -> Value {
    hashingDepth += 1
    defer { hashingDepth -= 1 }
    return try completely(decode)
  }

  func completely<Value>(_ decode: () throws -> Value) rethrows -> Value {
    let outer = exchange(&instances.needsCompleteValues, with: true)
    defer { instances.needsCompleteValues = outer }
    return try decode()
  }
}
