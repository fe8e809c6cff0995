// An archive that lives only for one call. Some objects pass through it as they are, behind placeholders.
extension EncodingSession {
  /// A placeholder, if the object is one that passes through.
  func external(_ object: AnyObject) throws -> Reference? {
    let plan = PlanCache.plan(forErased: type(of: object))
    let passesThrough =
      if case .conversion = purpose { plan.isSelfNaming } else { ForeignCoder.codesItself(type(of: object)) }
    // Collections are taken apart, since they may stand for our records.
    guard passesThrough, plan.foundationClass == nil else { return nil }
    let classLeaf = try describeClass([StoredNames.externalClass])
    let start = stack.count
    put("index", try integer(extras.externals.count))
    extras.externals.append(object)
    return try closeObject(from: start, class: classLeaf)
  }
}

enum ScratchArchive {
  /// Writes one, and returns the session that reads it.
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

/// The objects that pass through a scratch archive.
final class Externals {
  private let objects: [AnyObject]

  fileprivate init(_ objects: [AnyObject]) { self.objects = objects }

  /// Nil unless the node is a placeholder.
  func object(for node: Node, in reader: ArchiveReader) throws -> AnyObject? {
    guard try reader.classUID(of: node).map(reader.className) == StoredNames.externalClass else { return nil }
    let index: Int = try reader.integer(reader.requiredField("index", of: node))
    return objects.indices.contains(index) ? objects[index] : nil
  }
}
