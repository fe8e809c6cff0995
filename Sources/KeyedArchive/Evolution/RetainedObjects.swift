/// Undecoded copies of the `$objects` entries of one archive that ``UnknownFields`` and ``ArchivedValue`` refer to.
/// They outlive the archive's bytes, so that they can be written again.
///
/// `@unchecked Sendable` is safe because it changes only during the decode that creates it.
final class RetainedObjects: @unchecked Sendable {
  /// Keeps alive the decoded objects that only unknown fields refer to strongly, so that weak references to those
  /// objects stay valid.
  ///
  /// `@unchecked Sendable` is safe because it too changes only during that decode, and never hands its objects out.
  final class Keeper: @unchecked Sendable {
    fileprivate var objects: [AnyObject] = []
  }

  /// The copied entries, by their UIDs in the original archive.
  private(set) var entries: [UInt32: PlistValue] = [:]
  /// The objects that were also decoded from copied entries. While one is alive, it is written instead of its copy.
  private(set) var decoded: [UInt32: WeakObject] = [:]
  /// Maps an entry's UID to the `Keeper` of the first unknown fields that led to it. It is emptied when the decode
  /// ends.
  private var keepers: [UInt32: Keeper] = [:]
  /// The cache for `digest(of:)`. Emptied when the decode ends.
  private var digests = ContentDigests()

  /// Returns a hash of a value that ``copy(_:from:for:)`` has returned, and of all that it refers to.
  func digest(of value: PlistValue) -> Int { digests.digest(of: value, in: entries) }

  /// Call this at the end of the decode. It records which copied entries were also decoded, and hands each such object
  /// that nothing else holds to its `Keeper`.
  func remember(_ objects: ObjectTable) {
    defer {
      keepers = [:]
      digests = ContentDigests()
    }
    for (entry, position) in objects.decodedEntries where entries[UInt32(entry)] != nil {
      let isOrphan = objects.isOrphan(position)
      guard let object = objects[position] else { continue }
      decoded[UInt32(entry)] = WeakObject(object: object)
      if isOrphan { keepers[UInt32(entry)]?.objects.append(object) }
    }
  }

  /// Copies every entry of `$objects` that a node leads to, and returns the node as a UID or, if it is inline, as a
  /// value.
  func copy(_ node: Node, from reader: ArchiveReader, for keeper: Keeper) throws -> PlistValue {
    var pending = node.uid >= 0 ? [UInt32(node.uid)] : []
    let value = try pending.first.map(PlistValue.uid) ?? tree(node.object, from: reader, pending: &pending)
    while let uid = pending.popLast() {
      guard entries[uid] == nil else { continue }
      keepers[uid] = keeper
      entries[uid] = try tree(reader.entry(Int(uid)).object, from: reader, pending: &pending)
    }
    return value
  }

  private func tree(_ object: BinaryPlist.Object, from reader: ArchiveReader, pending: inout [UInt32]) throws
    -> PlistValue
  {
    try reader.charge(values: 1)
    if let leaf = try reader.plist.leaf(object) {
      try reader.charge(bytes: object.count)
      guard case .uid(let uid) = leaf else { return leaf }
      guard reader.isKeyed else { throw ArchiveError.malformed("a plain plist holds a UID") }
      pending.append(uid)
      return leaf
    }
    try reader.descend()
    defer { reader.ascend() }
    let children = try (0..<object.count * (object.kind == .dictionary ? 2 : 1)).map {
      try tree(reader.plist.object(reader.plist.reference(in: object, at: $0)), from: reader, pending: &pending)
    }
    guard object.kind == .dictionary else { return .array(children) }
    guard children.prefix(object.count).allSatisfy({ $0.string != nil }) else {
      throw ArchiveError.malformed("a key is not text")
    }
    return .dictionary(
      PlistDictionary((0..<object.count).reversed().map { (children[$0], children[object.count + $0]) }))
  }
}
