/// How much a Foundation collection amounts to once every shared reference in it is followed.
struct CollectionExtent {
  var values = 0
  var height = 0
}

// Decoding where the archive, not the declaration, says what a value is.
//
// On Linux, casting a Foundation collection copies it recursively. So collections never contain themselves, and
// their sharing and depth are counted here as that copy would meet them.
extension DecodingSession {
  private static var extentTag: Int32 { .max - 1 }

  func untyped(_ node: Node, in scope: Scope, isInside: Bool = false) throws -> Any {
    let required = isInside ? nil : scope.required
    if let (plan, value) = try namedValue(node, in: scope) {
      if let required, !required.contains(where: { $0 === plan || $0.admits(plan) }) {
        throw refusal(of: node, allowed: required)
      }
      return try named(value, plan: plan)
    }
    let stored = try storedClass(of: node)
    var known = stored
    if let required, !required.contains(where: { stored.isKind(of: $0.type) }) {
      known = FoundationClass(stored.family, isMutable: true)
      guard required.contains(where: { known.isKind(of: $0.type) }) else { throw refusal(of: node, allowed: required) }
    }
    if !known.family.isPlistClass, !scope.plans.contains(where: { known.isKind(of: $0.type) }) {
      if let value = try listedValue(node, family: known.family, in: scope) { return value }
    }
    // A mutable copy of an immutable value belongs to whoever asked for it.
    let isShared = node.uid >= 0 && known.isMutable == stored.isMutable
    if known.family.holdsObjects {
      return try completing(node) { try collection(node, known, in: scope, isShared: isShared && hashingDepth == 0) }
    }
    if hashingDepth > 0, node.object.count >= Self.longLeaf { try charge(bytes: node.object.count) }
    if hashingDepth > 0, known.family == .decimal { try refuseOnLinux("hashes an NSDecimalNumber", instead: "Decimal") }
    // A number or short text is a plain value, and keeping it for the next reference would only cost memory.
    let isSmall = node.kind != .dictionary && node.object.count < Self.longLeaf
    guard isShared, !isSmall else { return try leafObject(node, known) }
    return try existing(node.identity, node, plan: nil) ?? create(node.identity, node) { try leafObject(node, known) }
  }

  private func named(_ value: Node, plan: AnyPlan) throws -> Any {
    let outer = extras.extent
    defer { extras.extent = outer }
    if plan.type is AnyClass, plan.isSelfNaming { return try instance(value, plan: plan) }
    try descend()
    defer { ascend() }
    return try plan.decodeErased(value, from: self)
  }

  /// The Swift value if its type was listed, nil if the class's twin was, and an error if neither was.
  private func listedValue(_ node: Node, family: FoundationClass.Family, in scope: Scope) throws -> Any? {
    let listed = scope.plans.filter { $0.foundationClass?.family == family }
    if listed.contains(where: { $0.type is AnyClass }) { return nil }
    if family == .value, !listed.isEmpty, case let value = try NSValue.special(stored: node, in: self),
      listed.contains(where: { $0.type == type(of: value) })
    {
      return value
    }
    guard family != .value, let plan = listed.first else { throw refusal(of: node, allowed: scope.plans) }
    return try plan.decodeErased(node, from: self)
  }

  private func collection(_ node: Node, _ known: FoundationClass, in scope: Scope, isShared: Bool) throws -> AnyObject {
    let key = SmallCache.key(Self.extentTag, Int(max(node.uid, 0)))
    if isShared, let packed = cache.value(for: key), let object = try existing(node.identity, node, plan: nil) {
      try charge(values: packed >> 16)
      try include(CollectionExtent(values: packed >> 16, height: packed & 0xFFFF))
      return object
    }
    // One that is still being read is read again, so that nothing sees it incomplete.
    let isFirst = isShared && !instances.isBeingCreated(node)
    if isShared, !isFirst, extras.openCollections.contains(node.uid) {
      throw ArchiveError(.cycle, "\(known.name) contains itself", remedy: "Read the data as an ArchiveGraph.")
    }
    let outer = extras.extent
    extras.extent = CollectionExtent(values: 1, height: 0)
    extras.openCollections.append(node.uid)
    defer { extras.openCollections.removeLast() }
    let object = try create(isFirst ? node.identity : .none, node) {
      try collectionObject(node, known) { member in
        extras.extent.values += 1
        guard member.kind == .dictionary, try foundationClass(of: member) == nil, isKeyed else {
          return try untyped(member, in: scope, isInside: true)
        }
        let open = exchange(&extras.openCollections, with: [])
        defer { extras.openCollections = open }
        return try untyped(member, in: scope, isInside: true)
      }
    }
    let own = CollectionExtent(values: extras.extent.values, height: extras.extent.height + 1)
    extras.extent = outer
    try include(own)
    if isFirst { cache.insert(min(own.values, .max >> 17) << 16 | min(own.height, 0xFFFF), for: key) }
    return object
  }

  private func include(_ inner: CollectionExtent) throws {
    guard inner.height <= options.limits.maxDepth else { throw options.limits.depthError(at: "in a collection") }
    extras.extent = CollectionExtent(
      values: extras.extent.values &+ inner.values, height: max(extras.extent.height, inner.height))
  }
}
