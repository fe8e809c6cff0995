/// Tracks the size and nesting of the Foundation collections in one archive, so that `UntypedDecoder` can enforce
/// limits.
final class CollectionLedger {
  /// The size and depth of a collection when each shared part is counted once for every reference to it.
  struct Extent {
    var values = 0
    var height = 0
  }

  /// The `Extent` so far of the collection that is being read.
  fileprivate var extent = Extent()
  /// The UIDs of the collections being read, outermost first. Those from index `firstDirect` on contain each other
  /// directly, with no model object in between.
  fileprivate var open = Buffer<Int32>()
  fileprivate var firstDirect = 0
  /// Maps the UID of each finished collection to its `Extent`, packed as `values << 16 | height`.
  fileprivate var extents = SmallCache()

  func reset() {
    extent = Extent()
    extents.removeAll()
  }
}

/// Decodes values whose type comes from the archive and not from a declaration, such as `Any` or an `NSArray`'s
/// members.
///
/// On Linux, casting a Foundation collection copies it recursively. So a collection that contains itself is refused,
/// and size and depth are counted as that copy would see them, with every shared part repeated.
struct UntypedDecoder {
  let session: DecodingSession
  private var reader: ArchiveReader { session.reader }
  private var collections: CollectionLedger { session.collections }
  private var maker: FoundationObjectMaker { FoundationObjectMaker(session: session) }

  func value(_ node: Node, in scope: Scope, isInside: Bool = false) throws -> Any {
    if node.kind == .dictionary, let value = try namedValue(node, in: scope, isInside: isInside) { return value }
    let stored = try reader.storedClass(of: node)
    var known = stored
    if !isInside, !scope.requiredClasses.contains(stored) {
      known = FoundationClass(stored.family, isMutable: true)
      guard scope.requiredClasses.contains(known) else {
        throw session.classes.refusal(of: node, allowed: scope.required ?? [])
      }
    }
    if !scope.allowedClasses.contains(known), let value = try listedValue(node, family: known.family, in: scope) {
      return value
    }
    // A mutable copy of an immutable stored value is not shared: each reference gets its own.
    let isShared = node.uid >= 0 && known.isMutable == stored.isMutable
    if known.family.holdsObjects {
      return try session.cycles.completing(node, in: session) {
        try collection(node, known, in: scope, isShared: isShared && reader.hashingDepth == 0)
      }
    }
    if reader.hashingDepth > 0, node.object.count >= ArchiveReader.longLeaf {
      try reader.charge(bytes: node.object.count)
    }
    if reader.hashingDepth > 0, known.family == .decimal {
      try refuseOnLinux("hashes an NSDecimalNumber", instead: "Decimal")
    }
    // A number or short string has no identity, so caching it for later references would only cost memory.
    let isSmall = node.kind != .dictionary && node.object.count < ArchiveReader.longLeaf
    guard isShared, !isSmall else { return try maker.leafObject(node, known) }
    if let shared = try session.cycles.existing(node.identity, node, plan: nil) { return shared }
    return try session.cycles.create(node.identity, node, in: session) { try maker.leafObject(node, known) }
  }

  /// Decodes an object of a class that the `AllowList` selects. Returns nil if the object is one of Foundation's basic
  /// classes.
  private func namedValue(_ node: Node, in scope: Scope, isInside: Bool) throws -> Any? {
    guard let (plan, value) = try session.classes.namedValue(node, in: scope) else { return nil }
    if !isInside, let required = scope.required, !required.contains(where: { $0 === plan || $0.admits(plan) }) {
      throw session.classes.refusal(of: node, allowed: required)
    }
    return .some(try decode(value, as: plan))
  }

  private func decode(_ value: Node, as plan: AnyPlan) throws -> Any {
    let outer = collections.extent
    defer { collections.extent = outer }
    if plan.type is AnyClass, plan.isSelfNaming { return try session.instance(value, plan: plan) }
    try reader.descend()
    defer { reader.ascend() }
    return try plan.decodeErased(value, from: session)
  }

  /// Handles a Foundation class that is not allowed as such. Returns the Swift value if the caller listed the value
  /// type, such as `URL`. Returns nil if it listed another class of the family, and throws if it listed neither.
  private func listedValue(_ node: Node, family: FoundationClass.Family, in scope: Scope) throws -> Any? {
    let listed = scope.plans.filter { $0.foundationClass?.family == family }
    if listed.contains(where: { $0.type is AnyClass }) { return nil }
    if family == .value, !listed.isEmpty, case let value = try NSValue.special(stored: node, in: session.reader),
      listed.contains(where: { $0.type == type(of: value) })
    {
      return value
    }
    guard family != .value, let plan = listed.first else {
      throw session.classes.refusal(of: node, allowed: scope.plans)
    }
    return try plan.decodeErased(node, from: session)
  }

  private func collection(_ node: Node, _ known: FoundationClass, in scope: Scope, isShared: Bool) throws -> AnyObject {
    let key = SmallCache.key(1, Int(max(node.uid, 0)))
    if isShared, let packed = collections.extents.value(for: key),
      let object = try session.cycles.existing(node.identity, node, plan: nil)
    {
      try reader.charge(values: packed >> 16)
      try include(CollectionLedger.Extent(values: packed >> 16, height: packed & 0xFFFF))
      return object
    }
    // A collection that is still being read is read again as a separate copy, so that no code sees it incomplete.
    let isFirst = isShared && !session.objects.isBeingCreated(node)
    let directHolders = collections.firstDirect..<collections.open.count
    if isShared, !isFirst, directHolders.contains(where: { collections.open[$0] == node.uid }) {
      throw ArchiveError(.cycle, "\(known.name) contains itself", remedy: "Read the data as an ArchiveGraph.")
    }
    let outer = exchange(&collections.extent, with: CollectionLedger.Extent(values: 1, height: 0))
    collections.open.append(node.uid)
    defer { collections.open.truncate(to: collections.open.count - 1) }
    let object = try session.cycles.create(isFirst ? node.identity : .none, node, in: session) {
      try maker.collectionObject(node, known) { try member($0, in: scope) }
    }
    var own = exchange(&collections.extent, with: outer)
    own.height += 1
    try include(own)
    if isFirst { collections.extents.insert(min(own.values, .max >> 17) << 16 | min(own.height, 0xFFFF), for: key) }
    return object
  }

  private func member(_ node: Node, in scope: Scope) throws -> Any {
    collections.extent.values += 1
    guard node.kind == .dictionary, try reader.foundationClass(of: node) == nil, reader.isKeyed else {
      return try value(node, in: scope, isInside: true)
    }
    // A cycle through an object of the program's own class is allowed, so the collections around it do not count as
    // direct holders.
    let outer = exchange(&collections.firstDirect, with: collections.open.count)
    defer { collections.firstDirect = outer }
    return try value(node, in: scope, isInside: true)
  }

  private func include(_ inner: CollectionLedger.Extent) throws {
    guard inner.height <= reader.limits.maxDepth else { throw reader.limits.depthError(at: "in a collection") }
    collections.extent.values &+= inner.values
    collections.extent.height = max(collections.extent.height, inner.height)
  }
}
