/// The entries of one archive that its unknown fields and kept values refer to.
///
/// `@unchecked Sendable` is safe because it changes only during the decode that creates it.
final class RetainedObjects: @unchecked Sendable {
  /// Holds the objects that only unknown fields hold strongly, so that weak references to them last.
  ///
  /// `@unchecked Sendable` is safe for the same reason, and it never hands them out.
  final class Keeper: @unchecked Sendable {
    fileprivate var objects: [AnyObject] = []
  }

  private(set) var entries: [UInt32: PlistValue] = [:]
  /// Entries that were also decoded. While such an object lives, it is written in place of its copy.
  private(set) var decoded: [UInt32: WeakObject] = [:]
  /// For each entry, the keeper of the first fields that led to it. Emptied when the decode ends.
  private var keepers: [UInt32: Keeper] = [:]
  /// Emptied when the decode ends.
  private var digests = ContentDigests()

  /// A hash of a value that ``copy(_:from:for:)`` has returned, and of all that it refers to.
  func digest(of value: PlistValue) -> Int { digests.digest(of: value, in: entries) }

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
