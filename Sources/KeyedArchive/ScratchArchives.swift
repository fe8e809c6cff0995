// A scratch archive is a temporary one that converts a value from one form to another within a single call. Some
// objects are not encoded into it: the archive holds a placeholder, and the reader gets the original object back.
extension EncodingSession {
  /// Writes a placeholder for `object` if it should pass through this `ScratchArchive` unencoded. Otherwise returns
  /// nil.
  func external(_ object: AnyObject) throws -> Reference? {
    let plan = PlanCache.plan(forErased: type(of: object))
    let passesThrough =
      if case .conversion = purpose { plan.isSelfNaming } else { ForeignCoder.codesItself(type(of: object)) }
    // Foundation's own classes are always encoded, because a collection may be the dictionary form of an `@Archivable`
    // value (see `ForeignObjectMaker`).
    guard passesThrough, plan.foundationClass == nil else { return nil }
    let classLeaf = try describeClass([StoredNames.externalClass])
    let start = stack.count
    put("index", try integer(extras.externals.count))
    extras.externals.append(object)
    return try closeObject(from: start, class: classLeaf)
  }
}

/// Creates temporary archives that convert a value, for migrations and for passing values through other coders.
enum ScratchArchive {
  /// Writes a scratch archive with `encode`, and returns a session that reads it.
  static func open(
    for purpose: EncodingSession.Purpose, options: Unarchiver, root: AnyPlan,
    _ encode: (EncodingSession) throws -> Reference
  ) throws -> DecodingSession {
    let encoding = EncodingSession(Archiver(limits: options.limits), purpose: purpose)
    let data = try encoding.archive { try encode(encoding) }
    return try DecodingSession(
      copying: data, options: options, root: root, externals: Externals(encoding.extras.externals))
  }
}

/// The objects that the placeholders in a `ScratchArchive` stand for.
final class Externals {
  private let objects: [AnyObject]

  fileprivate init(_ objects: [AnyObject]) { self.objects = objects }

  /// The object that `node` stands for, or nil if the node is not a valid placeholder.
  func object(for node: Node, in reader: ArchiveReader) throws -> AnyObject? {
    guard try reader.classUID(of: node).map(reader.className) == StoredNames.externalClass else { return nil }
    let index: Int = try reader.integer(reader.requiredField("index", of: node))
    return objects.indices.contains(index) ? objects[index] : nil
  }
}
