/// The `NSCoder` that is passed to a hand-written `init(coder:)`. After a failure every call returns nil or zero, and
/// the whole decode fails when the initialiser returns.
final class DecodingCoder: NonTrappingCoder {
  /// The state of one `init(coder:)` call. The coder is shared, so a nested call saves and restores it.
  private struct Frame {
    /// The stored fields of the object being decoded, or nil outside `init(coder:)`.
    var fields: KeyIndex?
    var nextUnkeyed = 0
    var failure: (any Error)?
    /// The classes that were allowed by the call that asked for this object.
    var enclosingScope: Scope?
    var hasGivenObjects = false
    /// The members of a collection that was encoded directly into this object, under numbered keys. See
    /// `numberMembers`.
    var members: [String: NSObject] = [:]
  }

  /// The session that the coder reads from, or nil once decoding has ended.
  var session: DecodingSession? {
    didSet { if session == nil { releaseLentBytes() } }
  }
  private var frame = Frame()
  private(set) var activeScope: Scope?

  /// Creates an object by calling its `init(coder:)`. `Model` must be a class, which `NSCoding` does not require on
  /// Linux.
  func make<Model: NSCoding>(_ model: Model.Type, from node: Node) throws -> AnyObject {
    guard let session else { throw ArchiveError(.unsupported, "a coder was used after decoding had ended") }
    let fields = try KeyIndex(session.reader.fields(of: node), in: session.reader)
    let outer = exchange(&frame, with: Frame(fields: fields, enclosingScope: activeScope))
    defer { frame = outer }
    var object: AnyObject?
    if let made = model.init(coder: self) { object = unsafeBitCast(made, to: AnyObject.self) }
    if frame.hasGivenObjects, session.objects.isOwnerReplaced, isHeldElsewhere(&object) {
      // This attempt will be discarded, but the initialiser ignored the failure and left references to it in other
      // objects.
      session.failLater(ArchiveError.needsItself(PlanCache.plan(forErased: model)))
    }
    if let failure = frame.failure { throw failure }
    guard let object else {
      throw ArchiveError(
        .model, "the init(coder:) of \(model) returned nil", remedy: "Have it call failWithError to say why.")
    }
    if frame.fields?.hasUnaskedFields == true, let fields = frame.fields {
      session.readings.note(node, readThrough: fields, keyedBy: nil)
    }
    return object
  }

  /// Whether anything else has a strong, weak or unowned reference to an object.
  private func isHeldElsewhere(_ object: inout AnyObject?) -> Bool {
    guard object != nil else { return false }
    guard isKnownUniquelyReferenced(&object) else { return true }
    return object.map(hasWeakReferences) == true
  }

  /// Decodes the value for `key`, or the next unkeyed value if `key` is nil. Returns nil if there is no such value or
  /// decoding fails. A failure is recorded in `frame`.
  @inline(__always)
  func read<Value>(_ key: String?, _ decode: (DecodingSession, Node) throws -> Value?) -> Value? {
    guard let session, frame.failure == nil else { return nil }
    let name = key.map(StoredNames.escaped) ?? "$\(frame.nextUnkeyed)"
    if key == nil { frame.nextUnkeyed += 1 }
    do {
      if let node = try frame.fields?.node(forKey: name, in: session.reader) {
        let uses = session.objects.useCount
        let value = try decode(session, node)
        if session.objects.useCount > uses { frame.hasGivenObjects = true }
        return value
      }
      if key == nil { throw ArchiveError(.missingValue, "the object has no further unkeyed value") }
    } catch {
      frame.failure = ArchiveError.inside(key ?? name, error)
    }
    return nil
  }

  override var error: (any Error)? { frame.failure }

  #if !canImport(ObjectiveC)
    override var allowedClasses: [AnyClass]? { frame.enclosingScope?.plans.compactMap { $0.type as? AnyClass } }
  #endif

  override func failWithError(_ error: any Error) { frame.failure = frame.failure ?? error }

  override func containsValue(forKey key: String) -> Bool {
    let isStored = read(key) { session, node -> Bool? in
      guard key == "NS.objects" else { return true }
      let isNumbered = try numberMembers(of: node, in: session)
      return !isNumbered
    }
    return isStored ?? (frame.members[key] != nil)
  }

  override func decodeBool(forKey key: String) -> Bool { read(key) { try $0.reader.bool($1) } ?? false }
  override func decodeInteger(forKey key: String) -> Int { read(key) { try $0.reader.integer($1) as Int } ?? 0 }
  override func decodeInt32(forKey key: String) -> Int32 { read(key) { try $0.reader.integer($1) as Int32 } ?? 0 }
  override func decodeInt64(forKey key: String) -> Int64 { read(key) { try $0.reader.integer($1) as Int64 } ?? 0 }
  override func decodeFloat(forKey key: String) -> Float { read(key) { try $0.reader.rounded($1) as Float } ?? 0 }
  override func decodeDouble(forKey key: String) -> Double { read(key) { try $0.reader.double($1) } ?? 0 }
  override func bytes(forKey key: String) -> Data? { read(key) { $1.kind == .null ? nil : try $0.reader.data($1) } }
  override func decodeData() -> Data? { read(nil) { $1.kind == .null ? nil : try $0.reader.data($1) } }
  override func decodeObject() -> Any? { readObject(of: nil, nil) }
  override func decodeObject(forKey key: String) -> Any? { readObject(of: nil, key) ?? frame.members[key] }
  override func object(of classes: [AnyClass]?, forKey key: String) -> Any? { readObject(of: classes, key) }

  override func decodeValue(ofObjCType type: UnsafePointer<CChar>, at address: UnsafeMutableRawPointer) {
    read(nil) { try ObjCScalars(type).read($1, from: $0, into: address) }
  }

  override func decodeArray(ofObjCType type: UnsafePointer<CChar>, count: Int, at address: UnsafeMutableRawPointer) {
    read(nil) { try ObjCScalars(type, count: count).read($1, from: $0, into: address) }
  }

  /// Decodes an inline `NS.objects` list into `frame.members`, and returns whether it was one.
  ///
  /// On Linux, `NSDictionary(coder:)` and the like trap on such a list from any coder but Foundation's. If told that
  /// there is no list, they ask for numbered keys such as `NS.object.0`, so the members are offered under those keys.
  private func numberMembers(of list: Node, in session: DecodingSession) throws -> Bool {
    let reader = session.reader
    guard list.kind == .array, list.uid < 0 else { return false }
    let scope = try session.classes.allowList.widening(frame.enclosingScope)
    func member(_ node: Node) throws -> NSObject {
      guard let object = try session.untyped(node, in: scope) as AnyObject as? NSObject else {
        throw reader.mismatch(node, expected: "an NSObject")
      }
      return object
    }
    let values = try reader.map(reader.elements(of: list), member)
    let keys = try frame.fields?.node(forKey: "NS.keys", in: reader).map {
      try FoundationObjectMaker(session: session).dictionaryKeys(reader.elements(of: $0), member)
    }
    guard keys?.count ?? values.count == values.count, keys?.allSatisfy({ $0 is any NSCopying }) != false else {
      throw ArchiveError.malformed("a dictionary's keys do not fit its values")
    }
    for (number, value) in values.enumerated() {
      frame.members["NS.object.\(number)"] = value
      frame.members["NS.key.\(number)"] = keys?[number]
    }
    return true
  }

  private func readObject(of classes: [AnyClass]?, _ key: String?) -> Any? {
    read(key) { session, node in
      guard node.kind != .null else { return nil }
      let list = try session.classes.allowList
      let scope = classes.map(list.scope(forClasses:)) ?? list.widening(frame.enclosingScope)
      let outer = exchange(&activeScope, with: scope)
      defer { activeScope = outer }
      return try session.untyped(node, in: scope)
    }
  }
}

extension ObjCScalars {
  fileprivate func read(_ node: Node, from session: DecodingSession, into address: UnsafeMutableRawPointer) throws {
    guard let count else {
      try store(node, from: session, at: 0, in: address)
      return
    }
    let reader = session.reader
    guard try reader.classUID(of: node).map(reader.className) == StoredNames.scalarArrayClass,
      try reader.integer(reader.requiredField("NS.count", of: node)) == count
    else { throw reader.mismatch(node, expected: "a C array of \(count) numbers") }
    let members = try reader.numbered("$", in: node, count: count)
    for position in 0..<count {
      try store(reader.element(position, of: members), from: session, at: position, in: address)
    }
  }
}
