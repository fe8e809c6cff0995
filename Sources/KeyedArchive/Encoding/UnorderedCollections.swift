// Sets and dictionaries are written in an order that follows from their content, so that equal input gives equal
// bytes although Swift seeds its hashes anew in each process.
extension EncodingSession {
  /// Writes a set, or a dictionary whose values `value` encodes by position.
  @discardableResult
  func unordered<Key>(
    _ family: FoundationClass.Family, isMutable: Bool = false, at place: Reference? = nil, keys: [Key],
    keyPlan: Plan<Key>, value: ((Int) throws -> Reference)? = nil
  ) throws -> Reference {
    if keyPlan.reachesInstances { audit?.hasDelicateCycles = true }
    // Foundation's twins of these keys hash less of each, so only the reader can count their collisions.
    if keys.count > CollisionAccount.freeCount, instances.collectionDepth > 0 || keyPlan.type == Any.self {
      audit?.isCostly = true
    }
    // Within a fingerprint, members stand as their own fingerprints. Encoding them again would double the time per level.
    var prints: [Data]?
    if case .fingerprint = purpose, keyPlan.hashesWeakly {
      prints = try fingerprints(of: keys, plan: keyPlan)
      // Keys that do not count give their values no order either.
      guard prints != nil else { return try box(integer(keys.count)) }
    }
    let order =
      try prints?.byteOrder ?? (keys.count > 1 ? keyPlan.stableOrder(of: keys, in: self) : Array(keys.indices))
    func push(_ encode: (Int) throws -> Reference) throws {
      for (position, index) in order.enumerated() {
        do {
          stack.append(try encode(index).leaf)
        } catch {
          throw ArchiveError.inside(position, error)
        }
      }
    }
    func pushKeys() throws {
      let context = audit?.enterKeys()
      defer { if let context { audit?.context = context } }
      try push { index in try prints.map { try box(data($0[index])) } ?? keyPlan.encodeElement(keys[index], to: self) }
    }
    guard let value else { return try collection(family, isMutable: isMutable, at: place, elements: pushKeys) }
    return try dictionary(isMutable: isMutable, at: place, keys: pushKeys) { try push(value) }
  }

  /// Orders values by their own archives. These include an object's properties but not the objects that it refers to,
  /// since following those would take quadratic time in a dense graph.
  func orderByContent<Value>(_ values: [Value], plan: Plan<Value>) throws -> [Int] {
    guard let prints = try fingerprints(of: values, plan: plan) else { return Array(values.indices) }
    let order = prints.byteOrder
    // Keys that differ only in what is not stored will be equal when they are loaded, unless identity tells them apart.
    if let audit, zip(order, order.dropFirst()).contains(where: { prints[$0] == prints[$1] }) {
      if plan.isReference { audit.note(plan, where: plan) } else { audit.isCostly = true }
    }
    return order
  }

  /// Nil for objects that are too far away to count.
  private func fingerprints<Value>(of values: [Value], plan: Plan<Value>) throws -> [Data]? {
    var followsReferences = true
    if case .fingerprint(let follows) = purpose { followsReferences = follows }
    if !followsReferences, plan.layout != nil, plan.isReference { return nil }
    return try values.map { value in
      let object = plan.type is AnyClass ? try plan.object(of: value) : nil
      if let object, let known = extras.fingerprints[ObjectIdentifier(object)] { return known.bytes }
      let bytes = try fingerprint(followingReferences: followsReferences) { try plan.encode(value, to: $0) }
      if let object { extras.fingerprints[ObjectIdentifier(object)] = (object, bytes) }
      return bytes
    }
  }

  /// What an object stands as in a fingerprint. Each member of a set may refer to the same large one.
  func digest(of object: AnyObject, write: (EncodingSession) throws -> Reference) throws -> UInt64 {
    if let known = extras.digests?.byObject[ObjectIdentifier(object)] { return known.digest }
    let bytes = try fingerprint(followingReferences: false, write)
    // FNV-1a, which is the same in every process.
    let digest = ByteView.lending(bytes) {
      $0.buffer.reduce(0xCBF2_9CE4_8422_2325 as UInt64) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
    }
    extras.digests?.byObject[ObjectIdentifier(object)] = (object, digest)
    return digest
  }

  private func fingerprint(followingReferences: Bool, _ write: (EncodingSession) throws -> Reference) throws -> Data {
    let scratch = EncodingSession(options, purpose: .fingerprint(followsReferences: followingReferences))
    extras.digests = extras.digests ?? Digests()
    scratch.depth = depth
    scratch.extras.digests = extras.digests
    return try scratch.archive { try write(scratch) }
  }
}

/// Shared by an archive and all its fingerprints.
final class Digests {
  fileprivate var byObject: [ObjectIdentifier: (object: AnyObject, digest: UInt64)] = [:]
}

extension [Data] {
  fileprivate var byteOrder: [Int] {
    indices.sorted { left, right in
      ByteView.lending(self[left]) { left in
        ByteView.lending(self[right]) { left.buffer.lexicographicallyPrecedes($0.buffer) }
      }
    }
  }
}
