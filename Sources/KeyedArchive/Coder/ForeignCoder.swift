/// Passes values through a coder that is not ArchiveKit's, such as `NSKeyedArchiver`, in the form that `Archiver` gives
/// them.
///
/// To encode, a value is written to a `ScratchArchive` in which `NSCoding` objects are only placeholders. That archive
/// is read back as Foundation collections, which the other coder understands. Decoding goes the other way.
enum ForeignCoder {
  /// Converts the value that `encode` writes to objects that Foundation's archiver accepts.
  static func objects(_ encode: (EncodingSession) throws -> Reference) throws -> Any? {
    let scratch = try scratchArchive(root: PlanCache.plan(for: Any.self), encode)
    return try scratch.run { try ForeignObjectMaker(session: scratch).object($0) }
  }

  /// The classes that the other coder must be allowed to create when it decodes a value of `plan`.
  static func classes(for plan: AnyPlan) -> [AnyClass] {
    let safe: [AnyClass] = [
      NSString.self, NSNumber.self, NSData.self, NSDate.self, NSNull.self, NSArray.self, NSDictionary.self, NSSet.self,
      NSURL.self, NSUUID.self, NSTimeZone.self, NSLocale.self, NSValue.self, NSIndexSet.self, NSIndexPath.self,
    ]
    return safe + plan.closure.compactMap { $0.type as? AnyClass }.filter(codesItself)
  }

  /// Whether objects of a class can be handed to the other coder as they are. Foundation cannot handle an `@Archivable`
  /// class that is not an `NSObject`, even if it conforms to `NSCoding`.
  static func codesItself(_ type: AnyClass) -> Bool {
    type is any NSCoding.Type && (type is NSObject.Type || !(type is any Archivable.Type))
  }

  /// Writes a `ScratchArchive` that carries a value between another coder and a model, and returns a session that reads
  /// it.
  static func scratchArchive(root: AnyPlan, _ encode: (EncodingSession) throws -> Reference) throws -> DecodingSession {
    try ScratchArchive.open(for: .bridge, options: Unarchiver(), root: root, encode)
  }
}

/// Reads a `ScratchArchive` as objects that Foundation's archiver accepts.
struct ForeignObjectMaker {
  let session: DecodingSession
  private var reader: ArchiveReader { session.reader }

  /// Converts one value. Foundation could not create the class of an `@Archivable` value, so such a value becomes a
  /// dictionary that names its type. `records` has the UIDs of the `@Archivable` values around this one. Meeting one of
  /// them again throws `cycle`.
  func object(_ node: Node, inside records: [Int32] = []) throws -> Any? {
    if node.kind == .null { return nil }
    if let object = try session.externals?.object(for: node, in: reader) { return object }
    try reader.descend()
    defer { reader.ascend() }
    guard let classUID = try reader.classUID(of: node), try reader.foundationClass(of: node) == nil else {
      let known = try reader.storedClass(of: node)
      // On Linux, Foundation's archiver rounds a decimal to a double, so pass it as text.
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
