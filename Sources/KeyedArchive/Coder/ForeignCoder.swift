/// Passes our values through another coder, such as `NSKeyedArchiver`, in the form that our own archives have.
///
/// A value is written to a scratch archive in which `NSCoding` objects are only placeholders, and that is read as
/// Foundation's collections. Decoding goes the other way.
enum ForeignCoder {
  static let externalClassName = "AK.external"

  /// The value as objects that Foundation's archiver takes.
  static func objects(_ encode: (EncodingSession) throws -> Reference) throws -> Any? {
    let scratch = try scratchArchive(root: PlanCache.plan(for: Any.self), encode)
    return try scratch.run(decode: scratch.foundationObject)
  }

  /// The classes that Foundation may create for a value.
  static func classes(for plan: AnyPlan) -> [AnyClass] {
    let safe: [AnyClass] = [
      NSString.self, NSNumber.self, NSData.self, NSDate.self, NSNull.self, NSArray.self, NSDictionary.self, NSSet.self,
      NSURL.self, NSUUID.self, NSTimeZone.self, NSLocale.self, NSValue.self, NSIndexSet.self, NSIndexPath.self,
    ]
    return safe + plan.closure.compactMap { $0.type as? AnyClass }.filter(codesItself)
  }

  /// Foundation is not made for an `@Archivable` class that is no `NSObject`, even one that conforms.
  static func codesItself(_ type: AnyClass) -> Bool {
    type is any NSCoding.Type && (type is NSObject.Type || !(type is any Archivable.Type))
  }

  /// Writes an archive that lives only between another coder and a model, and opens it.
  static func scratchArchive(root: AnyPlan, _ encode: (EncodingSession) throws -> Reference) throws -> DecodingSession {
    let encoding = EncodingSession(Archiver(), purpose: .bridge)
    let data = try encoding.archive { try encode(encoding) }
    let session = try DecodingSession(copying: data, options: Unarchiver(), root: root)
    session.extras.externals = encoding.extras.externals
    return session
  }
}

extension EncodingSession {
  /// A placeholder for an object that the other coder writes itself.
  func external(_ object: AnyObject) throws -> Reference? {
    // Collections are taken apart on their way from the other coder, since they may stand for our records.
    guard ForeignCoder.codesItself(type(of: object)), FoundationClass(type(of: object)) == nil else { return nil }
    let classLeaf = try describeClass([ForeignCoder.externalClassName])
    let start = stack.count
    put("index", try integer(extras.externals.count))
    extras.externals.append(object)
    return try closeObject(from: start, class: classLeaf)
  }
}

extension DecodingSession {
  func external(_ node: Node) throws -> AnyObject? {
    guard let externals = extras.externals, try classUID(of: node).map(className) == ForeignCoder.externalClassName
    else {
      return nil
    }
    let index: Int = try integer(requiredField("index", of: node))
    return externals.indices.contains(index) ? externals[index] : nil
  }

  func externalPlan(_ node: Node) throws -> AnyPlan? {
    try external(node).map { PlanCache.plan(forErased: type(of: $0)) }
  }

  /// A record has no class that Foundation could create, so it becomes a dictionary that names its type.
  func foundationObject(_ node: Node) throws -> Any? {
    if node.kind == .null { return nil }
    if let object = try external(node) { return object }
    try descend()
    defer { ascend() }
    func member(_ node: Node) throws -> Any { try foundationObject(node) ?? NSNull() }
    guard let classUID = try classUID(of: node), try foundationClass(of: node) == nil else {
      let known = try storedClass(of: node)
      // On Linux, Foundation's archiver rounds a decimal to a double.
      if known.family == .decimal { return try Decimal(node, in: self).description }
      return known.family.holdsObjects ? try collectionObject(node, known, member: member) : try leafObject(node, known)
    }
    guard !extras.openCollections.contains(node.uid) else {
      throw ArchiveError(.cycle, "Foundation's archiver cannot take a cycle through a class that is no NSObject")
    }
    extras.openCollections.append(node.uid)
    defer { extras.openCollections.removeLast() }
    let record = NSMutableDictionary()
    record[StoredNames.typeName] = try className(classUID)
    for pair in 0..<node.object.count where try key(pair, of: node) != "$class" {
      record[try key(pair, of: node)] = try member(value(pair, of: node))
    }
    return record
  }
}
