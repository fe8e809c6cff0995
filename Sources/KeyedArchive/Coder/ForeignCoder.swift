/// Passes our values through another coder, such as `NSKeyedArchiver`, in the form that our own archives have.
///
/// A value is written to a scratch archive in which `NSCoding` objects are only placeholders, and that is read as
/// Foundation's collections. Decoding goes the other way.
enum ForeignCoder {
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
    try DecodingSession(scratch: .bridge, options: Unarchiver(), root: root, encode)
  }
}

extension DecodingSession {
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
