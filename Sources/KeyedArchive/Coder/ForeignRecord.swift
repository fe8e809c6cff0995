/// Implements `NSSecureCoding` for an `@Archivable` class, so that coders such as `NSKeyedArchiver` can handle it. Only
/// the macro's code should use it.
public final class _ForeignRecord {
  private let scratch: DecodingSession
  /// The reader from which the class's generated initialiser takes its fields.
  public let reader: _FieldReader

  /// Writes an object's properties to `coder`, by way of a temporary archive. A failure goes to `failWithError`.
  public static func encode(_ object: some Archivable & AnyObject, with coder: NSCoder) {
    do {
      let plan = PlanCache.plan(forErased: type(of: object as AnyObject))
      let scratch = try ForeignCoder.scratchArchive(root: plan) { session in
        let place = session.reserve()
        try plan.write(object, at: place, to: session)
        return place
      }
      try scratch.run { try encodeFields(of: $0, in: scratch, layout: plan.layout, to: coder) }
    } catch {
      coder.failWithError(error)
    }
  }

  /// Copies an object's stored fields from `coder` into a temporary archive, and opens ``reader`` on it.
  ///
  /// - Throws: The coder's error, or an `ArchiveError`. The kind is `unsupported` if the type cannot be archived, or if
  ///   the stored object needs a migration.
  public init(_ coder: NSCoder, for type: any Archivable.Type) throws {
    let plan = PlanCache.plan(forErased: type)
    guard let layout = plan.layout else { throw plan.unsupported }
    if let problem = layout.problem { throw problem }
    scratch = try ForeignCoder.scratchArchive(root: plan) {
      try Self.copy(from: coder, plan: plan, layout: layout, to: $0)
    }
    if let error = coder.error { throw error }
    reader = try scratch.records.openRecord(scratch.reader.rootNode(key: "root"), layout: layout, in: scratch)
  }

  /// Sets the properties that the initialiser left for later, and closes the temporary archive.
  ///
  /// - Throws: An `ArchiveError` if a stored field could not be decoded.
  public func finish(_ object: AnyObject) throws {
    defer { scratch.close() }
    try reader.assignRemainingFields(of: object)
    if let failure = scratch.failure { throw failure }
  }

  private static func encodeFields(
    of record: Node, in session: DecodingSession, layout: RecordLayout?, to coder: NSCoder
  ) throws {
    let reader = session.reader
    let conditionalKeys = layout.map { layout in
      (0..<layout.fields.count).filter { layout.fields[$0].hold != .strong }.map { layout.fields[$0].key }
    }
    for pair in 0..<record.object.count where try reader.key(pair, of: record) != "$class" {
      let key = StoredNames.unescaped(try reader.key(pair, of: record))
      let value = try reader.value(pair, of: record)
      switch value.kind {
      case .bool where value.uid < 0: coder.encode(try reader.bool(value), forKey: key)
      case .integer where value.uid < 0: coder.encode(try reader.integer(value) as Int64, forKey: key)
      case .real where value.uid < 0 && value.object.count == 4:
        coder.encode(try reader.rounded(value) as Float, forKey: key)
      case .real where value.uid < 0: coder.encode(try reader.double(value), forKey: key)
      case _ where conditionalKeys?.contains(key) == true:
        coder.encodeConditionalObject(try ForeignObjectMaker(session: session).object(value), forKey: key)
      default: coder.encode(try ForeignObjectMaker(session: session).object(value), forKey: key)
      }
    }
  }

  private static func copy(from coder: NSCoder, plan: AnyPlan, layout: RecordLayout, to session: EncodingSession) throws
    -> Reference
  {
    let classLeaf = try session.classReference(of: plan)
    let start = session.stack.count
    for (index, level) in layout.levels.enumerated() {
      let key = layout.versionKey(ofLevel: index)
      let version = coder.containsValue(forKey: key) ? coder.decodeInteger(forKey: key) : 1
      guard !level.migrations.contains(where: { $0.version >= version }) else {
        throw ArchiveError(
          .unsupported, "\(level.type) needs a migration, but this coder cannot list the stored keys",
          remedy: "Read the archive with Unarchiver.")
      }
      session.put(key, try session.integer(version))
    }
    for key in layout.keys where coder.containsValue(forKey: key.name) {
      let field = layout.fields[key.slot].plan
      let leaf =
        try inlineValue(of: field, forKey: key.name, from: coder, to: session)
        ?? PlanCache.plan(for: Any?.self).encode(
          coder.decodeObject(of: ForeignCoder.classes(for: plan), forKey: key.name), to: session
        ).leaf
      session.put(StoredNames.escaped(key.name), leaf)
    }
    return try session.closeObject(from: start, class: classLeaf)
  }

  /// Copies a Boolean or number that is stored inline. Returns nil if the key holds a reference to an object instead.
  private static func inlineValue(
    of plan: AnyPlan, forKey key: String, from coder: NSCoder, to session: EncodingSession
  )
    throws -> Leaf?
  {
    guard let kind = plan.unwrapped.inlineKind, coder.holdsInlineValue(forKey: key) ?? !plan.isOptional else {
      return nil
    }
    return switch kind {
    case .bool: session.bool(coder.decodeBool(forKey: key))
    case .integer: try session.integer(coder.decodeInt64(forKey: key))
    case .float: session.plist.real(coder.decodeFloat(forKey: key))
    case .double: session.plist.real(coder.decodeDouble(forKey: key))
    }
  }
}

extension NSCoder {
  /// Whether `key` holds an inline value and not a reference, or nil if that cannot be found out from this coder.
  ///
  /// On Linux, `NSKeyedUnarchiver` reads a reference to a number as zero without an error, and fails the whole decode
  /// if it is asked for an inline number as an object. It has no call that tells the two apart, so this inspects its
  /// private state with `Mirror`.
  fileprivate func holdsInlineValue(forKey key: String) -> Bool? {
    let containers = Mirror(reflecting: self).descendant("_containers") as? [AnyObject]
    let fields = containers?.last.flatMap { Mirror(reflecting: $0).descendant("dict") } as? [String: Any]
    return fields?[StoredNames.escaped(key)].map { "\(type(of: $0))" != "_NSKeyedArchiverUID" }
  }
}
