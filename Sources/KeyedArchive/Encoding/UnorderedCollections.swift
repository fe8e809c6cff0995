// Sets and dictionaries are written in an order that follows from their content, so that equal input gives equal bytes
// although Swift seeds its hashes anew in each process. Keys without a natural order are sorted by fingerprint, which
// is a temporary archive of the key alone.
extension EncodingSession {
  /// Writes a set of `keys`. If `value` is given, writes a dictionary, calling it with each key's index for the value.
  @discardableResult
  func unordered<Key>(
    _ family: FoundationClass.Family, isMutable: Bool = false, at place: Reference? = nil, keys: [Key],
    keyPlan: Plan<Key>, value: ((Int) throws -> Reference)? = nil
  ) throws -> Reference {
    if keyPlan.reachesInstances { audit?.hasDelicateCycles = true }
    // These keys are read back as Foundation objects, which hash less of each value than Swift's types do. So only a
    // reader can count their collisions.
    if keys.count > CollisionAccount.freeCount, instances.collectionDepth > 0 || keyPlan.type == Any.self {
      audit?.isCostly = true
    }
    // If this archive is itself a fingerprint (see `Purpose`), write each member as its own fingerprint. Encoding the
    // members a second time would double the work at each level of nesting.
    var prints: [Data]?
    if case .fingerprint = purpose, keyPlan.hashesWeakly {
      prints = try fingerprints(of: keys, plan: keyPlan)
      // Keys that have no fingerprints cannot order their values either, so write only their number.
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

  /// Returns the indices of `values`, sorted by fingerprint: the bytes of a temporary archive of each value alone. A
  /// fingerprint covers only the nearest objects and does not follow references further, since that would take
  /// quadratic time in a dense graph.
  func orderByContent<Value>(_ values: [Value], plan: Plan<Value>) throws -> [Int] {
    guard let prints = try fingerprints(of: values, plan: plan) else { return Array(values.indices) }
    let order = prints.byteOrder
    // Keys with equal fingerprints may differ only in what is not stored. They would then be equal once loaded, unless
    // they are compared by identity, so have the `SaveAudit` ask for a trial load.
    if let audit, zip(order, order.dropFirst()).contains(where: { prints[$0] == prints[$1] }) {
      if plan.isReference { audit.note(plan, where: plan) } else { audit.isCostly = true }
    }
    return order
  }

  /// Returns each value's fingerprint, a temporary archive of that value alone. Returns nil if the values are
  /// `@Archivable` objects and this session is itself writing a fingerprint that follows no references.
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

  /// Returns an object's digest: a 64-bit hash of a temporary archive of that object alone. When a set member is
  /// archived for sorting, each object in it that is not of a `FoundationClass` is written as its digest. The digest is
  /// cached, because every member may refer to the same large object.
  func digest(of object: AnyObject, write: (EncodingSession) throws -> Reference) throws -> UInt64 {
    if let known = extras.digests?.byObject[ObjectIdentifier(object)] { return known.digest }
    let bytes = try fingerprint(followingReferences: false, write)
    // FNV-1a is used because, unlike `Hasher`, it gives the same result in every process.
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

/// Caches the 64-bit hash that `digest(of:write:)` computes for each object. A session shares the cache with the
/// temporary sessions that archive its set members and dictionary keys to sort them.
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
