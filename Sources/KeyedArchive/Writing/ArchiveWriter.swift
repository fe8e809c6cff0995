/// The index of an object in the binary plist. Despite the name, that object can be a container.
typealias Leaf = BinaryPlistWriter.Reference

/// A reference to an entry (an element) of the archive's `$objects` array: the entry's UID, and the plist object that
/// holds that UID.
struct Reference: BitwiseCopyable {
  let uid: UInt32
  let leaf: Leaf
}

/// Writes the entries of a keyed archive into a binary plist, and enforces the limits. It does not track object
/// identity.
///
/// `FastWriter` and `EncodingSession` are its subclasses, so both give the same bytes for the same value.
class ArchiveWriter {
  final var plist = BinaryPlistWriter()
  /// The members of the containers that are being written. The innermost container's members come last.
  final var stack = Buffer<Leaf>()
  /// The archive's `$objects` array: the plist object of each entry, indexed by UID.
  final var objects = Buffer<Leaf>()
  final var records = RecordNames()
  final var depth = 0
  private(set) final var options = Archiver()
  /// Collects signs that the archive might not load again. It is set only while a store saves a value.
  private(set) final var audit: SaveAudit?
  private(set) final var null = Reference(uid: 0, leaf: 0)

  /// Maps a `Leaf` to its entry in `$objects`, if `box` did not add that entry right after the leaf was written.
  private var lateBoxes = SmallCache()
  /// Frequently used objects, at the positions that `CommonLeaf` gives. Zero means that the object has not been written
  /// yet.
  private var commonLeaves = Buffer<Leaf>()
  /// A cache of the `$objects` entries of short strings, since a large archive repeats the same few keys and words.
  private var recentTexts = RecentTexts<Reference>()
  private var sharedNSNull: Reference?
  private var stackGuard = StackGuard()
  /// The depth from which `descend` must call `checkDepth`. At smaller depths it checks only the stack.
  private var uncheckedDepth = 0

  /// Positions in `commonLeaves`. The references to Foundation's classes come first, and then those classes'
  /// descriptions.
  fileprivate enum CommonLeaf {
    static var descriptions: Int { 2 * FoundationClass.Family.count }
    static var objectsKey: Int { 2 * descriptions }
    static var keysKey: Int { objectsKey + 1 }
    static var bools: Int { objectsKey + 2 }
    static var count: Int { objectsKey + 4 }
  }

  /// Discards any earlier archive, and starts a new one from a copy of the template.
  final func begin(with template: Borrowed<Template>, options: Archiver, audit: SaveAudit?) {
    template.use({ $0.writer }).use { opening in
      plist.reset(to: opening.plist)
      objects.replaceAll(with: opening.objects)
      commonLeaves.replaceAll(with: opening.commonLeaves)
      records.reset(to: opening.records)
      null = opening.null
    }
    stack.truncate(to: 0)
    lateBoxes.removeAll()
    recentTexts.removeAll()
    sharedNSNull = nil
    depth = 0
    self.options = options
    self.audit = audit
    stackGuard = StackGuard()
    uncheckedDepth =
      audit?.depthThatSurelyLoads(on: stackGuard, within: options.limits) ?? options.limits.maxObjectDepth
  }

  /// Finishes the archive and returns its bytes, or throws `limit` if they are too many. The stack must hold only the
  /// top-level keys and their values.
  @inline(__always)
  final func closeArchive(in plist: inout BinaryPlistWriter, limits: ArchiveLimits, hasOwnForms: Bool) throws -> Data {
    let top = plist.dictionary(popping: &stack, from: 0)
    put(HeaderLeaf.version, HeaderLeaf.versionNumber)
    put(HeaderLeaf.archiver, HeaderLeaf.archiverName)
    put(HeaderLeaf.top, top)
    put(HeaderLeaf.objects, plist.array(of: objects))
    if hasOwnForms { put(plist.string(StoredNames.ownForms), plist.bool(true)) }
    return try plist.finish(top: plist.dictionary(popping: &stack, from: 0), limits: limits)
  }

  /// Tells the `SaveAudit` how much repeated data a reader of the finished archive will process, and releases the
  /// audit.
  @inline(__always)
  final func endAudit() {
    exchange(&audit, with: nil)?.expect(repeatedBytes: plist.repeatedBytes)
  }

  /// Reserves capacity for an archive `factor` times the size so far.
  func expect(factor: Int) {
    plist.expect(factor: factor)
    objects.reserve(additional: min(objects.count * factor, 4 << 20))
  }
}

// Methods that write a `Template`.
extension ArchiveWriter {
  /// Writes the header's keys and values, in the order that `HeaderLeaf` relies on.
  func writeHeaderLeaves() {
    for text in ["$null", "$class", "$classname", "$classes", "$version"] { _ = plist.string(text) }
    _ = plist.integer(100_000)
    for text in ["$archiver", "NSKeyedArchiver", "$top", "root", "$objects"] { _ = plist.string(text) }
    commonLeaves.append(0, times: CommonLeaf.count)
  }

  /// Writes the class names and keys that every archive of these types needs, and then the `$objects` entry for nil.
  ///
  /// A class gets its own entry in `$objects` only when it is first used. That keeps the root as the first entry after
  /// nil, as in Foundation's archives.
  func writeOpening(for plans: [AnyPlan]) {
    for plan in plans { writeCertainNames(of: plan) }
    null = reserve()
  }

  private func writeCertainNames(of plan: AnyPlan) {
    if plan.isArray {
      _ = description(of: FoundationClass(.array))
      _ = objectsKey
    } else if let known = plan.foundationClass, known.family == .date || known.family == .uuid {
      _ = description(of: known)
    } else if let layout = plan.layout, plan.usualOpening === plan, records.start(of: plan.id) == nil {
      _ = writeNames(of: plan, ancestry: plan.storedAncestry)
      // Skip properties of class type: the object could be of a subclass, which has other names.
      for index in 0..<layout.fields.count where !(layout.fields[index].plan.type is AnyClass) {
        writeCertainNames(of: layout.fields[index].plan)
      }
    }
  }
}

// Methods that write values.
extension ArchiveWriter {
  @inline(__always)
  func descend() throws {
    if _slowPath(depth >= uncheckedDepth) { try checkDepth() }
    try stackGuard.check()
    depth += 1
  }

  private func checkDepth() throws {
    guard depth < options.limits.maxObjectDepth else { throw options.limits.objectDepthError }
    audit?.isCostly = true
  }

  @inline(__always)
  func ascend() { depth -= 1 }

  /// Adds an entry to `$objects`, which holds `$null` until `fill` sets it.
  @inline(__always)
  func reserve() -> Reference {
    let uid = UInt32(truncatingIfNeeded: objects.count)
    objects.append(HeaderLeaf.null)
    return Reference(uid: uid, leaf: plist.uid(uid))
  }

  @inline(__always)
  @discardableResult
  func fill(_ place: Reference?, with leaf: Leaf) throws -> Reference {
    if _slowPath(plist.sizeSoFar > options.limits.usableSize) { throw options.limits.sizeError }
    let place = place ?? reserve()
    objects[Int(place.uid)] = leaf
    return place
  }

  /// Returns the `$objects` entry for a string, number or other immutable plist object, adding one if it has none.
  ///
  /// The entry's UID is usually the plist object right after `leaf`, so most calls need no lookup table.
  @inline(__always)
  func box(_ leaf: Leaf) throws -> Reference {
    if Int(leaf) == plist.objectCount - 1 { return try fill(nil, with: leaf) }
    if let uid = plist.uid(after: leaf), objects[Int(uid)] == leaf { return Reference(uid: uid, leaf: leaf + 1) }
    return try boxLate(leaf)
  }

  private func boxLate(_ leaf: Leaf) throws -> Reference {
    let key = SmallCache.key(1, Int(leaf))
    if let known = lateBoxes.value(for: key) {
      return Reference(uid: UInt32(truncatingIfNeeded: known >> 32), leaf: Leaf(truncatingIfNeeded: known))
    }
    let reference = try fill(nil, with: leaf)
    lateBoxes.insert(Int(reference.uid) << 32 | Int(reference.leaf), for: key)
    return reference
  }

  @inline(__always)
  func string(_ text: String) throws -> Reference {
    guard objects.count > 256, let key = RecentTexts<Reference>.Key(text) else { return try internedString(text) }
    if let known = recentTexts.value(for: key) { return known }
    let reference = try internedString(text)
    recentTexts.remember(reference, for: key)
    return reference
  }

  private func internedString(_ text: String) throws -> Reference {
    let leaf = plist.string(text)
    guard _slowPath(leaf == HeaderLeaf.null) else { return try box(leaf) }
    // A bare "$null" means nil, so this text is wrapped in an `NSString` object.
    return try object(FoundationClass(.string)) { put("NS.string", leaf) }
  }

  func strings(_ texts: [String]) throws -> Reference {
    try collection(.array) {
      try texts.forEachBorrowed { stack.append(try string($0).leaf) }
    }
  }

  func data(_ data: Data) throws -> Leaf {
    try options.limits.checkSize(data.count)
    return ByteView.lending(data) { plist.data($0) }
  }

  func bool(_ value: Bool) -> Leaf { common(CommonLeaf.bools + (value ? 1 : 0)) { plist.bool(value) } }

  @inline(__always)
  func integer(_ value: some FixedWidthInteger) throws -> Leaf {
    if let signed = Int64(exactly: value) { return plist.integer(signed) }
    // A plist cannot hold an integer of more than 64 bits, so such a number is stored as text.
    return UInt64(exactly: value).map { plist.integer(unsigned: $0) } ?? plist.string(String(value))
  }

  func nsNull() throws -> Reference {
    let reference = try sharedNSNull ?? object(FoundationClass(.null)) {}
    sharedNSNull = reference
    return reference
  }

  func put(_ key: String, _ value: Leaf) { put(plist.string(key), value) }

  @inline(__always)
  func put(_ key: Leaf, _ value: Leaf) {
    stack.append(key, value)
  }

  /// Ends an object whose keys and values were pushed from `start` on.
  @inline(__always)
  @discardableResult
  func closeObject(from start: Int, class classLeaf: Leaf, at place: Reference? = nil) throws -> Reference {
    put(HeaderLeaf.classKey, classLeaf)
    return try fill(place, with: plist.dictionary(popping: &stack, from: start))
  }

  @inline(__always)
  @discardableResult
  func object(_ known: FoundationClass, at place: Reference? = nil, fields: () throws -> Void) throws -> Reference {
    let start = stack.count
    try fields()
    return try closeObject(from: start, class: classReference(of: known), at: place)
  }

  /// Writes an array or set whose members are the references that `elements` pushes.
  @inline(__always)
  @discardableResult
  func collection(
    _ family: FoundationClass.Family, isMutable: Bool = false, at place: Reference? = nil, elements: () throws -> Void
  ) throws -> Reference {
    let key = objectsKey
    let start = stack.count
    try elements()
    let list = plist.array(popping: &stack, from: start)
    let classLeaf = try classReference(of: FoundationClass(family, isMutable: isMutable))
    return try fill(place, with: plist.dictionary(keys: (key, HeaderLeaf.classKey), values: (list, classLeaf)))
  }

  @inline(__always)
  @discardableResult
  func dictionary(
    isMutable: Bool = false, at place: Reference? = nil, keys: () throws -> Void, values: () throws -> Void
  )
    throws -> Reference
  {
    try object(FoundationClass(.dictionary, isMutable: isMutable), at: place) {
      try putList(key: common(CommonLeaf.keysKey) { plist.string("NS.keys") }, keys)
      try putList(key: objectsKey, values)
    }
  }

  /// Writes each element with `write`, and pushes the resulting plist objects on the stack.
  @inline(__always)
  func push<Element>(_ elements: [Element], _ write: (Element) throws -> Leaf) throws {
    var index = 0
    let cost = ArchiveReader.cost(ofStride: MemoryLayout<Element>.stride)
    if cost > 0 { audit?.expect(bytes: elements.count * cost) }
    let isMainArray = elements.count >= 2048 && objects.count < 64
    do {
      try elements.forEachBorrowed { element in
        stack.append(try write(element))
        index += 1
        if isMainArray, index == 256 { expect(factor: elements.count / 256 + 1) }
      }
    } catch {
      throw ArchiveError.inside(index, error)
    }
  }

  func describeClass(_ ancestry: [String]) throws -> Leaf { try fill(nil, with: classDescription(ancestry)).leaf }

  @inline(__always)
  private var objectsKey: Leaf { common(CommonLeaf.objectsKey) { plist.string("NS.objects") } }

  @inline(__always)
  private func classReference(of known: FoundationClass) throws -> Leaf {
    try common(known.ordinal) { try fill(nil, with: description(of: known)).leaf }
  }

  private func description(of known: FoundationClass) -> Leaf {
    common(CommonLeaf.descriptions + known.ordinal) { classDescription(known.ancestry) }
  }

  func classDescription(_ ancestry: [String]) -> Leaf {
    let start = stack.count
    put(HeaderLeaf.className, plist.string(ancestry[0]))
    putList(key: HeaderLeaf.classes) {
      for name in ancestry { stack.append(plist.string(name)) }
    }
    return plist.dictionary(popping: &stack, from: start)
  }

  @inline(__always)
  private func putList(key: Leaf, _ elements: () throws -> Void) rethrows {
    stack.append(key)
    let start = stack.count
    try elements()
    stack.append(plist.array(popping: &stack, from: start))
  }

  @inline(__always)
  private func common(_ position: Int, make: () throws -> Leaf) rethrows -> Leaf {
    if commonLeaves[position] == 0 { commonLeaves[position] = try make() }
    return commonLeaves[position]
  }
}
