/// The index of an object in the binary plist.
typealias Leaf = BinaryPlistWriter.Reference

/// An entry of `$objects`, and the plist object that refers to it.
struct Reference {
  let uid: UInt32
  let leaf: Leaf
}

/// The state of writing one archive, and the writing of its plain values.
final class EncodingSession {
  enum Purpose: Equatable {
    case archive
    /// A throwaway archive whose bytes order the members of a set.
    case fingerprint(followsReferences: Bool)
    /// A throwaway archive on its way to another coder, which leaves `NSCoding` objects as they are.
    case bridge
    /// A throwaway archive that gives a migration's value its property's type, and leaves the models' objects as they are.
    case conversion
  }

  private(set) var options: Archiver
  var purpose: Purpose
  var writer = BinaryPlistWriter()
  /// The references of the containers that are being written, innermost last.
  var stack = Buffer<Leaf>()
  var instances = InstanceRegister()
  var depth = 0
  /// The first failure that the model's code could have ignored.
  var failure: (any Error)?
  var codingPath: [any CodingKey] = []
  /// For each plan, where its class reference and keys start in `recordKeys`.
  var recordStarts = SmallCache()
  var recordKeys = Buffer<Leaf>()
  /// The name of the enum case that was begun last.
  var latestCase = Reference(uid: 0, leaf: 0)
  var latestCaseIndex = 0
  var extras = Extras()
  /// Set while a store saves.
  var audit: SaveAudit?

  let header: Template.Header
  private(set) var null = Reference(uid: 0, leaf: 0)
  private(set) var objects = Buffer<Leaf>()
  /// The references of the leaves that got their entry in `$objects` some time after they were written.
  private var lateBoxes = SmallCache()
  private var commonLeaves = Buffer<Leaf>(repeating: 0, count: CommonLeaf.count)
  private var isOpen = true
  private var stackGuard = StackGuard()
  /// The depth up to which there is nothing to check but the stack.
  private var easyDepth = 0
  /// The type that the session was begun for, and its class's description. Its keys are the first in `recordKeys`.
  private(set) var opening = (planID: Int32(0), description: Leaf(0))
  private var arrayDescription: Leaf?
  private var dateDescription: Leaf?
  private var markedKeys = 0

  /// What most archives never need.
  struct Extras {
    var coder: EncodingCoder?
    var nsNull: Reference?
    var classes: [[String]: Leaf] = [:]
    var fingerprints: [ObjectIdentifier: (object: AnyObject, bytes: Data)] = [:]
    var digests: Digests?
    var copiedObjects: [ObjectIdentifier: (source: RetainedObjects, places: [UInt32: Reference])] = [:]
    var externals: [AnyObject] = []
    var substitutes: [Substitute]?
    var restorer: LeftoverRestorer?
    var namedTypes: NamedTypes?
    var collisions = CollisionAccount()
  }

  /// Positions in `commonLeaves`, after the Foundation classes.
  private enum CommonLeaf {
    static let objectsKey = 2 * FoundationClass.Family.allCases.count
    static let keysKey = objectsKey + 1
    static let bools = objectsKey + 2
    static let count = objectsKey + 4
  }

  /// Writes the header's leaves, and not yet the entry for nil.
  init(leaves options: Archiver, purpose: Purpose = .archive) {
    self.options = options
    self.purpose = purpose
    header = Template.Header(
      null: writer.string("$null"), classKey: writer.string("$class"), className: writer.string("$classname"),
      classes: writer.string("$classes"), version: writer.string("$version"), versionNumber: writer.integer(100_000),
      archiver: writer.string("$archiver"), archiverName: writer.string("NSKeyedArchiver"), top: writer.string("$top"),
      root: writer.string("root"), objects: writer.string("$objects"))
  }

  convenience init(_ options: Archiver, purpose: Purpose) {
    self.init(leaves: options, purpose: purpose)
    null = reserve()
  }

  /// Writes what is certain to be needed by an archive that has a value of this type.
  convenience init(opening plan: AnyPlan?, _ options: Archiver) {
    self.init(leaves: options)
    let keys = writeNames(of: plan)
    if let plan {
      // Their entries in `$objects` come where they are first needed, so the root stays the first, as it is for Foundation.
      opening = (plan.id, classDescription(plan.storedAncestry))
      for leaf in [0] + keys { recordKeys.append(leaf) }
    }
    if plan?.layout?.holdsArray == true { arrayDescription = classDescription(FoundationClass(.array).ancestry) }
    if plan?.layout?.holdsDate == true { dateDescription = classDescription(FoundationClass(.date).ancestry) }
    null = reserve()
    writer.mark()
    markedKeys = recordKeys.count
  }

  /// Returns the keys of the type's fields.
  func writeNames(of plan: AnyPlan?) -> [Leaf] {
    guard let plan, let layout = plan.layout else { return [] }
    for name in plan.storedAncestry { _ = writer.string(name) }
    return (0..<layout.fields.count).map { writer.string(StoredNames.escaped(layout.fields[$0].key)) }
  }

  /// Forgets a small archive that was finished, all but its opening.
  func rewind() {
    writer.rewind()
    objects.truncate(to: 1)
    instances.removeAll()
    commonLeaves.truncate(to: 0)
    commonLeaves.append(0, times: CommonLeaf.count)
    recordKeys.truncate(to: markedKeys)
    if markedKeys > 0 { recordKeys[0] = 0 }
    recordStarts.removeAll()
    lateBoxes.removeAll()
    extras = Extras()
  }

  func reopen(_ options: Archiver, audit: SaveAudit?) {
    self.options = options
    self.audit = audit
    stackGuard = StackGuard()
    easyDepth = audit?.depthThatSurelyLoads(on: stackGuard, within: options.limits) ?? options.limits.maxObjectDepth
    isOpen = true
  }

  /// With `asTopKeys`, the root's fields become the archive's top keys.
  func archive(asTopKeys: Bool = false, root encodeRoot: () throws -> Reference) throws -> Data {
    defer {
      extras.coder?.session = nil
      isOpen = false
    }
    let root: Reference
    do {
      root = try encodeRoot()
      try finishInstances(root: root)
    } catch {
      throw ArchiveError(wrapping: error)
    }
    if let failure { throw ArchiveError(wrapping: failure) }
    let topKeys = asTopKeys ? try takeFields(of: root) : nil
    stack.truncate(to: 0)
    if let topKeys {
      for leaf in topKeys { stack.append(leaf) }
    } else {
      put(header.root, root.leaf)
    }
    return try closeArchive(in: &writer, limits: options.limits)
  }

  /// Ends the archive, whose top keys and their values are all that is on the stack.
  @inline(__always)
  func closeArchive(in writer: inout BinaryPlistWriter, limits: ArchiveLimits) throws -> Data {
    let top = writer.dictionary(popping: &stack, from: 0)
    put(header.version, header.versionNumber)
    put(header.archiver, header.archiverName)
    put(header.top, top)
    put(header.objects, writer.array(of: objects))
    if extras.coder != nil || extras.restorer?.hasChangedForms == true {
      put(writer.string(StoredNames.ownForms), writer.bool(true))
    }
    return try writer.finish(top: writer.dictionary(popping: &stack, from: 0), limits: limits)
  }

  /// The keys and values of a record or dictionary in turn. Its own entry is emptied.
  private func takeFields(of root: Reference) throws -> [Leaf] {
    if instances.entries.count > 0, instances.entries[0].place.uid == root.uid,
      instances.entries[0].hasFurtherReferences
    {
      throw ArchiveError(.unsupported, "top keys cannot be made of an object that another one refers to")
    }
    var leaves: [Leaf] = []
    try revising(root: root) { revision in
      let reader = revision.reader
      let node = try reader.entry(Int(root.uid))
      let isObject = try reader.isModelObject(node)
      guard try isObject || reader.isDictionary(node) && reader.member("$class", of: node) == nil else {
        throw ArchiveError(
          .unsupported, "top keys can only be made of a struct, a class, or a dictionary without the key $class")
      }
      let entries = try reader.fields(of: node)
      for (position, key) in try reader.texts(of: entries.keys).enumerated() where key != "$class" {
        leaves += [writer.string(key), Leaf(try reader.elementIndex(position, of: entries.values))]
      }
    }
    objects[Int(root.uid)] = header.null
    return leaves
  }

  @inline(__always)
  func checkOpen() throws {
    guard isOpen else { throw ArchiveError(.unsupported, "an encoder was used after encoding had ended") }
  }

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
    objects.append(header.null)
    return Reference(uid: uid, leaf: writer.uid(uid))
  }

  @inline(__always)
  @discardableResult
  func fill(_ place: Reference?, with leaf: Leaf) throws -> Reference {
    if _slowPath(writer.sizeSoFar > options.limits.usableSize) { throw options.limits.sizeError }
    let place = place ?? reserve()
    objects[Int(place.uid)] = leaf
    return place
  }

  /// The one entry for an immutable leaf. Its UID mostly follows it directly, which spares a table.
  @inline(__always)
  func box(_ leaf: Leaf) throws -> Reference {
    if Int(leaf) == writer.objectCount - 1 { return try fill(nil, with: leaf) }
    if let uid = writer.uid(after: leaf), objects[Int(uid)] == leaf { return Reference(uid: uid, leaf: leaf + 1) }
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

  func string(_ text: String) throws -> Reference {
    let leaf = writer.string(text)
    guard _slowPath(leaf == header.null) else { return try box(leaf) }
    // A bare "$null" means nil.
    return try object(FoundationClass(.string)) { put("NS.string", leaf) }
  }

  func strings(_ texts: [String]) throws -> Reference {
    try collection(.array) { for text in texts { stack.append(try string(text).leaf) } }
  }

  func data(_ data: Data) throws -> Leaf {
    try options.limits.checkSize(data.count)
    return ByteView.lending(data) { writer.data($0) }
  }

  func bool(_ value: Bool) -> Leaf { common(CommonLeaf.bools + (value ? 1 : 0)) { writer.bool(value) } }

  @inline(__always)
  func integer(_ value: some FixedWidthInteger) throws -> Leaf {
    if let signed = Int64(exactly: value) { return writer.integer(signed) }
    // A plist's integers end at 64 bits.
    return UInt64(exactly: value).map { writer.integer(unsigned: $0) } ?? writer.string(String(value))
  }

  func nsNull() throws -> Reference {
    let reference = try extras.nsNull ?? object(FoundationClass(.null)) {}
    extras.nsNull = reference
    return reference
  }

  func put(_ key: String, _ value: Leaf) { put(writer.string(key), value) }

  @inline(__always)
  func put(_ key: Leaf, _ value: Leaf) {
    stack.append(key)
    stack.append(value)
  }

  /// Ends an object whose keys and values were pushed from `start` on.
  @inline(__always)
  @discardableResult
  func closeObject(from start: Int, class classLeaf: Leaf, at place: Reference? = nil) throws -> Reference {
    stack.append(header.classKey)
    stack.append(classLeaf)
    return try fill(place, with: writer.dictionary(popping: &stack, from: start))
  }

  @inline(__always)
  @discardableResult
  func object(_ known: FoundationClass, at place: Reference? = nil, fields: () throws -> Void) throws -> Reference {
    let start = stack.count
    try fields()
    let classLeaf = try common(known.ordinal) { try describe(known) }
    return try closeObject(from: start, class: classLeaf, at: place)
  }

  /// An array or set of the references that `elements` pushes.
  @inline(__always)
  @discardableResult
  func collection(
    _ family: FoundationClass.Family, isMutable: Bool = false, at place: Reference? = nil, elements: () throws -> Void
  ) throws -> Reference {
    try object(FoundationClass(family, isMutable: isMutable), at: place) {
      try putList(key: common(CommonLeaf.objectsKey) { writer.string("NS.objects") }, elements)
    }
  }

  @inline(__always)
  @discardableResult
  func dictionary(
    isMutable: Bool = false, at place: Reference? = nil, keys: () throws -> Void, values: () throws -> Void
  )
    throws -> Reference
  {
    try object(FoundationClass(.dictionary, isMutable: isMutable), at: place) {
      try putList(key: common(CommonLeaf.keysKey) { writer.string("NS.keys") }, keys)
      try putList(key: common(CommonLeaf.objectsKey) { writer.string("NS.objects") }, values)
    }
  }

  func push<Element>(_ elements: [Element], plan: Plan<Element>) throws {
    var index = 0
    if MemoryLayout<Element>.stride > 256 { audit?.expect(bytes: elements.count * MemoryLayout<Element>.stride / 8) }
    let isMainArray = elements.count >= 2048 && objects.count < 64
    do {
      // Generic code would look up an iterator's type first.
      while index < elements.count {
        stack.append(try plan.encodeElement(elements[index], to: self).leaf)
        index += 1
        if isMainArray, index == 256 { expect(factor: elements.count / 256 + 1) }
      }
    } catch {
      throw ArchiveError.inside(index, error)
    }
  }

  private func expect(factor: Int) {
    writer.expect(factor: factor)
    objects.reserve(additional: min(objects.count * factor, 4 << 20))
    instances.expect(count: min(instances.entries.count * factor, 1 << 20))
  }

  func describeClass(_ ancestry: [String]) throws -> Leaf { try fill(nil, with: classDescription(ancestry)).leaf }

  private func describe(_ known: FoundationClass) throws -> Leaf {
    let written = known.family == .array ? arrayDescription : known.family == .date ? dateDescription : nil
    guard let written, !known.isMutable else { return try describeClass(known.ancestry) }
    return try fill(nil, with: written).leaf
  }

  private func classDescription(_ ancestry: [String]) -> Leaf {
    let start = stack.count
    put(header.className, writer.string(ancestry[0]))
    putList(key: header.classes) {
      for name in ancestry { stack.append(writer.string(name)) }
    }
    return writer.dictionary(popping: &stack, from: start)
  }

  @inline(__always)
  private func putList(key: Leaf, _ elements: () throws -> Void) rethrows {
    stack.append(key)
    let start = stack.count
    try elements()
    stack.append(writer.array(popping: &stack, from: start))
  }

  @inline(__always)
  private func common(_ position: Int, make: () throws -> Leaf) rethrows -> Leaf {
    if commonLeaves[position] == 0 { commonLeaves[position] = try make() }
    return commonLeaves[position]
  }
}
