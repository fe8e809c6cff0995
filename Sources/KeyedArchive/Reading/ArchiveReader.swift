/// One value of an archive, as ``ArchiveReader`` hands it out. If the archive had a UID in the value's place, the node
/// is what that UID refers to.
struct Node {
  let object: BinaryPlist.Object
  /// The value's index in `$objects`, or -1 if it is stored inline in its container. Comments in this module call an
  /// element of `$objects` an "entry".
  let uid: Int32
  /// The kind of the plist object, except that an entry with the text `$null` has the kind `.null`.
  let kind: BinaryPlist.Kind

  var isString: Bool { kind == .asciiString || kind == .utf16String }
  var isContainer: Bool { kind == .dictionary || kind == .array || kind == .set }
}

/// Finds values in an archive's bytes, and counts the work against a budget so that hostile input cannot cause
/// unbounded work. It is the decoder's lowest layer: it knows no models and creates no objects.
///
/// The reader does not own the bytes. Anything that a model's code can keep after decoding has ended, such as a
/// `Decoder`, must therefore call ``checkOpen()`` before it reads.
final class ArchiveReader {
  private(set) var limits = ArchiveLimits()
  private(set) var plist = BinaryPlist()
  private(set) var isKeyed = false
  private(set) var isOpen = false
  /// The `Template` that was passed to `open`, or nil if the archive does not begin with its bytes.
  private(set) var template: Borrowed<Template>?
  /// How many dictionary keys or set members enclose the value being read. While this is above zero, a long shared
  /// value counts against the budget for each reference to it, since it will be hashed each time.
  private(set) var hashingDepth = 0
  /// Caches of lookups that are costly to repeat. Only the reader's own methods use them.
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
    /// Maps the UID of a class description to the ordinal of its ``FoundationClass``, or to -1 for any other class.
    var foundationClasses = SmallCache()
    /// The object indexes at which `$class`, `$classname`, `NS.objects` and `NS.keys` were last found, or -1. Comparing
    /// a key's index with these avoids comparing its text.
    var keyIndexes = (class: -1, className: -1, objects: -1, keys: -1)
    /// A cache of 256 recently read short strings, indexed by the low byte of their object index. It is empty unless
    /// the archive is large.
    var shortStrings = Buffer<(index: Int, text: String)>()
    /// The last object whose class was looked up, since callers ask for one object's class several times in a row.
    var latestObject: (index: Int32, classUID: Int) = (-1, 0)
    /// The object indexes, in order, of the members of collections that are stored under numbered keys.
    var scattered = Buffer<Int32>()
  }

  /// Creates a reader without an archive. Call `open` before reading.
  init() {}

  convenience init(_ bytes: ByteView, limits: ArchiveLimits) throws {
    self.init()
    try open(bytes, limits: limits, expecting: nil)
  }

  /// Starts reading a binary plist with a fresh budget. Any earlier archive must have been closed.
  ///
  /// `expected` is the `Template` of the requested root type. If the archive begins with it, key lookups are faster.
  func open(_ bytes: ByteView, limits: ArchiveLimits, expecting expected: Borrowed<Template>?) throws {
    let plist = try BinaryPlist(bytes)
    let beginsWithTemplate = expected?.use { plist.begins(with: $0.leaves) } == true
    header = try ArchiveHeader(plist, beginsWithTemplate: beginsWithTemplate)
    self.plist = plist
    self.limits = limits
    isKeyed = header.isKeyed
    template = beginsWithTemplate ? expected : nil
    memo.foundationClasses.removeAll()
    memo.keyIndexes =
      beginsWithTemplate ? (Int(HeaderLeaf.classKey), Int(HeaderLeaf.className), -1, -1) : (-1, -1, -1, -1)
    memo.latestObject = (-1, 0)
    memo.scattered.truncate(to: 0)
    // The budget allows for four times the archive's size. A value can be visited several times: to find the order in
    // which to create its objects, and by a `Decodable` that tries several types. Bytes can also be copied several
    // times, as when a `Data` value holds a nested archive.
    budget = (limits.valueBudget(forSize: 4 * bytes.count), limits.usableSize + 4 * bytes.count)
    collisions = CollisionAccount()
    hashingDepth = 0
    depth = 0
    // The writer postpones deep objects and starts counting depth again at each one. A valid archive can thus be
    // somewhat deeper than the limit, so allow 64 more levels.
    maxDepth = isKeyed ? min(limits.maxObjectDepth, .max / 2) + 64 : limits.maxDepth
    stackGuard = StackGuard()
    isOpen = true
  }

  func close() {
    isOpen = false
    memo.shortStrings.truncate(to: 0)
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

  /// Whether the archive is so small that caching key lookups would cost more than it saves.
  var isSmall: Bool { plist.objectCount <= 96 }

  /// Returns the value under a top key, or the whole `$top` dictionary if `key` is nil. For a plain plist it returns
  /// the root, whatever the key.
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

  /// Returns the value of the plist object at `index`, following it if it is a UID.
  @inline(__always)
  func node(_ index: Int) throws -> Node {
    if isKeyed, let uid = try plist.shortUID(at: index) { return try entry(Int(uid)) }
    return try inlineNode(index)
  }

  /// Returns the same as ``node(_:)``, but is faster when the object is not a UID.
  func inlineNode(_ index: Int) throws -> Node {
    let object = try plist.object(index)
    guard object.kind == .uid, isKeyed else { return Node(object: object, uid: -1, kind: object.kind) }
    return try entry(plist.uid(object))
  }

  /// Returns the element of `$objects` that a UID refers to.
  @inline(__always)
  func entry(_ uid: Int) throws -> Node {
    let objects = header.objects
    guard uid < objects.count else { throw BinaryPlist.damage("a UID refers to no object", at: Int(objects.start)) }
    let object = try plist.object(plist.reference(in: objects, at: uid))
    let isNull = object.count == 5 && object.kind == .asciiString && plist.contents(object).equals("$null")
    return Node(object: object, uid: Int32(truncatingIfNeeded: uid), kind: isNull ? .null : object.kind)
  }

  /// Returns the child at a position of an array or set, or among a dictionary's values. Returns nil unless that child
  /// is itself a container.
  @inline(__always)
  func container(_ position: Int, in parent: BinaryPlist.Object) throws -> Node? {
    let child = try node(
      plist.reference(in: parent, at: parent.kind == .dictionary ? parent.count + position : position))
    return child.isContainer ? child : nil
  }

  // MARK: Limits

  /// Counts values against the budget, and throws once it is spent. Without a budget, shared references could make a
  /// small archive expand exponentially.
  @inline(__always)
  func charge(values: Int) throws {
    guard values <= budget.values else { throw limits.expansionError }
    budget.values -= values
  }

  /// Counts bytes against the budget. Call it for data that is copied or hashed again for each reference to it.
  func charge(bytes: Int) throws {
    guard bytes <= budget.bytes else { throw limits.sizeError }
    budget.bytes -= bytes
  }

  /// Runs `decode` for a value that will be hashed, such as a dictionary key. See ``hashingDepth``.
  func hashing<Value>(_ decode: () throws -> Value) rethrows -> Value {
    hashingDepth += 1
    defer { hashingDepth -= 1 }
    return try decode()
  }

  /// Runs `decode` with ``hashingDepth`` at zero if `isOutside` is true. Pass true for a shared object, which is
  /// created only once, however many keys refer to it.
  @inline(__always)
  func outsideHashing<Value>(if isOutside: Bool = true, _ decode: () throws -> Value) rethrows -> Value {
    let outer = hashingDepth
    if isOutside { hashingDepth = 0 }
    defer { hashingDepth = outer }
    return try decode()
  }

  /// Counts the comparisons that hash collisions among these keys will cost, and throws if there are too many.
  @inline(__always)
  func chargeCollisions(of keys: [some Hashable]) throws { try collisions.add(keys, limits: limits) }

  /// How many values have been counted against the budget so far.
  var spentValues: Int { limits.valueBudget(forSize: 4 * plist.bytes.count) - budget.values }

  /// Adds enough to the budget for one more pass over all values, however much has been spent.
  func allowAnotherPass() { budget.values += 4 * plist.bytes.count }

  /// Removes the limit on bytes. This is for an archive that this process has just written, since the budget is there
  /// to guard against other writers' input.
  func allowAnyBytes() { budget.bytes = .max }

  /// Runs `body`, which reads an archive nested in the one that `outer` reads, on the budget and at the depth of
  /// `outer`. Nesting archives thus cannot multiply the limits.
  func sharingBudget<Value>(of outer: ArchiveReader, _ body: () throws -> Value) throws -> Value {
    try outer.charge(values: 16)
    try outer.charge(bytes: plist.bytes.count)
    budget = outer.budget
    depth = outer.depth
    defer { outer.budget = budget }
    return try body()
  }

  /// Makes the stack check act as if the thread's stack were `size` bytes smaller.
  func reserveStack(_ size: UInt) { stackGuard = StackGuard(reserving: size) }

  /// Enters one level of nesting. Throws at the depth limit, or if the stack is nearly full. Pair it with `ascend`.
  @inline(__always)
  func descend() throws {
    guard depth < maxDepth else { throw limits.objectDepthError }
    try stackGuard.check()
    depth += 1
  }

  @inline(__always)
  func ascend() { depth -= 1 }
}
