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

extension DecodingSession {
  convenience init(
    scratch purpose: EncodingSession.Purpose, options: Unarchiver, root: AnyPlan,
    _ encode: (EncodingSession) throws -> Reference
  ) throws {
    let encoding = EncodingSession(Archiver(limits: options.limits), purpose: purpose)
    try self.init(copying: encoding.archive { try encode(encoding) }, options: options, root: root)
    extras.externals = encoding.extras.externals
  }

  func external(_ node: Node) throws -> AnyObject? {
    guard let externals = extras.externals, try classUID(of: node).map(className) == StoredNames.externalClass
    else {
      return nil
    }
    let index: Int = try integer(requiredField("index", of: node))
    return externals.indices.contains(index) ? externals[index] : nil
  }

  func externalPlan(_ node: Node) throws -> AnyPlan? {
    try external(node).map { PlanCache.plan(forErased: type(of: $0)) }
  }
}
