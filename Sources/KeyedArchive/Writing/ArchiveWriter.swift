/// The index of an object in the binary plist.
typealias Leaf = BinaryPlistWriter.Reference

/// An entry of `$objects`, and the plist object that refers to it.
struct Reference: BitwiseCopyable {
  let uid: UInt32
  let leaf: Leaf
}

/// Writes the entries of a keyed archive, within the limits. It keeps no track of the models' objects.
///
/// ``FastWriter`` and ``EncodingSession`` are both such writers, so they give the same bytes for the same value.
class ArchiveWriter {
  final var plist = BinaryPlistWriter()
  /// The references of the containers that are being written, innermost last.
  final var stack = Buffer<Leaf>()
  final var objects = Buffer<Leaf>()
  final var records = RecordNames()
  final var depth = 0
  private(set) final var options = Archiver()
  /// Set while a store saves.
  private(set) final var audit: SaveAudit?
  private(set) final var null = Reference(uid: 0, leaf: 0)

  /// The references of the leaves that got their entry in `$objects` some time after they were written.
  private var lateBoxes = SmallCache()
  /// Zero for one that has not been written.
  private var commonLeaves = Buffer<Leaf>()
  /// A large archive has the same few keys and words again and again.
  private var recentTexts = RecentTexts<Reference>()
  private var sharedNSNull: Reference?
  private var stackGuard = StackGuard()
  /// The depth up to which there is nothing to check but the stack.
  private var easyDepth = 0

  /// Positions in `commonLeaves`. It starts with the references to Foundation's classes, and then their descriptions.
  fileprivate enum CommonLeaf {
    static var descriptions: Int { 2 * FoundationClass.Family.count }
    static var objectsKey: Int { 2 * descriptions }
    static var keysKey: Int { objectsKey + 1 }
    static var bools: Int { objectsKey + 2 }
    static var count: Int { objectsKey + 4 }
  }

  /// Forgets any earlier archive, and starts one with what the template has written.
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
    easyDepth = audit?.depthThatSurelyLoads(on: stackGuard, within: options.limits) ?? options.limits.maxObjectDepth
  }

  /// Ends the archive, whose top keys and their values are all that is on the stack.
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

  /// Tells the audit what the finished archive will cost a reader, and lets go of it.
  @inline(__always)
  final func endAudit() {
    exchange(&audit, with: nil)?.expect(repeatedBytes: plist.repeatedBytes)
  }

  /// Makes room for an archive `factor` times the size so far.
  func expect(factor: Int) {
    plist.expect(factor: factor)
    objects.reserve(additional: min(objects.count * factor, 4 << 20))
  }
}

// Writing a ``Template``.
extension ArchiveWriter {
  /// In the order of ``HeaderLeaf``.
  func writeHeaderLeaves() {
    for text in ["$null", "$class", "$classname", "$classes", "$version"] { _ = plist.string(text) }
    _ = plist.integer(100_000)
    for text in ["$archiver", "NSKeyedArchiver", "$top", "root", "$objects"] { _ = plist.string(text) }
    commonLeaves.append(0, times: CommonLeaf.count)
  }

  /// Writes the names that every archive with values of these types needs, and then the entry for nil.
  ///
  /// The classes get their entries in `$objects` where they are first used. So the root stays the first, as it is for
  /// Foundation.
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
      // A reference can be to a subclass, which has other names.
      for index in 0..<layout.fields.count where !(layout.fields[index].plan.type is AnyClass) {
        writeCertainNames(of: layout.fields[index].plan)
      }
    }
  }
}

// Writing values.
extension ArchiveWriter {
  @inline(__always)
  func descend() throws {
    if _slowPath(depth >= easyDepth) { try checkDepth() }
    try stackGuard.check()
    depth += 1
  }

  private func checkDepth() throws {
    guard depth < options.limits.maxObjectDepth else { throw options.limits.objectDepthError }
    audit?.isCostly = true
  }

  @inline(__always)
  func ascend() { depth -= 1 }

  /// A new entry, which holds `$null` until it is filled.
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

  /// The one entry for an immutable leaf. Its UID mostly follows it directly, which spares a table.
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
    // A bare "$null" means nil.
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
    // A plist's integers end at 64 bits.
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

  /// An array or set of the references that `elements` pushes.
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

  /// Pushes the leaf that `write` gives for each element.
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
