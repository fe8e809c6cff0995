/// Passes our values through another coder, such as `NSKeyedArchiver`, in the form that our own archives have.
///
/// A value is written to a scratch archive in which `NSCoding` objects are only placeholders, and that is read as
/// Foundation's collections. Decoding goes the other way.
enum ForeignCoder {
  /// The value as objects that Foundation's archiver takes.
  static func objects(_ encode: (EncodingSession) throws -> Reference) throws -> Any? {
    let scratch = try scratchArchive(root: PlanCache.plan(for: Any.self), encode)
    return try scratch.run { try ForeignObjectMaker(session: scratch).object($0) }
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
    try ScratchArchive.open(for: .bridge, options: Unarchiver(), root: root, encode)
  }
}

/// Reads a scratch archive as the objects that Foundation's archiver takes.
struct ForeignObjectMaker {
  let session: DecodingSession
  private var reader: ArchiveReader { session.reader }

  /// A record has no class that Foundation could create, so it becomes a dictionary that names its type.
  func object(_ node: Node, inside records: [Int32] = []) throws -> Any? {
    if node.kind == .null { return nil }
    if let object = try session.externals?.object(for: node, in: reader) { return object }
    try reader.descend()
    defer { reader.ascend() }
    guard let classUID = try reader.classUID(of: node), try reader.foundationClass(of: node) == nil else {
      let known = try reader.storedClass(of: node)
      // On Linux, Foundation's archiver rounds a decimal to a double.
      if known.family == .decimal { return try Decimal(node, in: session).description }
      let maker = FoundationObjectMaker(session: session)
      guard known.family.holdsObjects else { return try maker.leafObject(node, known) }
      return try maker.collectionObject(node, known) { try object($0, inside: records) ?? NSNull() }
    }
    guard !records.contains(node.uid) else {
      throw ArchiveError(.cycle, "Foundation's archiver cannot take a cycle through a class that is no NSObject")
    }
    let holders = records + [node.uid]
    let record = NSMutableDictionary()
    record[StoredNames.typeName] = try reader.className(classUID)
    for pair in 0..<node.object.count where try reader.key(pair, of: node) != "$class" {
      record[try reader.key(pair, of: node)] = try object(reader.value(pair, of: node), inside: holders) ?? NSNull()
    }
    return record
  }
}
