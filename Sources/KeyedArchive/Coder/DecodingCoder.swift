/// The `NSCoder` that a hand-written `init(coder:)` gets. After a failure every call returns nil or zero, and the
/// whole decode fails when the initialiser returns.
final class DecodingCoder: NonTrappingCoder {
  private struct Frame {
    /// Nil outside `init(coder:)`.
    var fields: KeyIndex?
    var nextUnkeyed = 0
    var failure: (any Error)?
    /// What the call that asked for this object allowed.
    var enclosingScope: Scope?
  }

  /// Nil once decoding has ended.
  var session: DecodingSession?
  private var frame = Frame()
  private var activeScope: Scope?

  func make(_ model: any NSCoding.Type, from node: Node) throws -> AnyObject {
    guard let session else { throw ArchiveError(.unsupported, "a coder was used after decoding had ended") }
    let fields = try KeyIndex(session.fields(of: node), in: session)
    let outer = exchange(&frame, with: Frame(fields: fields, enclosingScope: activeScope))
    defer { frame = outer }
    let object = model.init(coder: self)
    if let failure = frame.failure { throw failure }
    guard let object else {
      throw ArchiveError(
        .model, "the init(coder:) of \(model) returned nil", remedy: "Have it call failWithError to say why.")
    }
    return object as AnyObject
  }

  /// Reads the value under a key, or under the next number. Nil if there is none or it fails.
  @inline(__always)
  func read<Value>(_ key: String?, _ decode: (DecodingSession, Node) throws -> Value?) -> Value? {
    guard let session, frame.failure == nil else { return nil }
    let name = key.map(StoredNames.escaped) ?? "$\(frame.nextUnkeyed)"
    if key == nil { frame.nextUnkeyed += 1 }
    do {
      if let node = try frame.fields?.node(forKey: name, in: session) { return try decode(session, node) }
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
  override func containsValue(forKey key: String) -> Bool { read(key) { _, _ in true } ?? false }
  override func decodeBool(forKey key: String) -> Bool { read(key) { try $0.bool($1) } ?? false }
  override func decodeInteger(forKey key: String) -> Int { read(key) { try $0.integer($1) as Int } ?? 0 }
  override func decodeInt32(forKey key: String) -> Int32 { read(key) { try $0.integer($1) as Int32 } ?? 0 }
  override func decodeInt64(forKey key: String) -> Int64 { read(key) { try $0.integer($1) as Int64 } ?? 0 }
  override func decodeFloat(forKey key: String) -> Float { read(key) { try $0.rounded($1) as Float } ?? 0 }
  override func decodeDouble(forKey key: String) -> Double { read(key) { try $0.double($1) } ?? 0 }
  override func bytes(forKey key: String) -> Data? { read(key) { $1.kind == .null ? nil : try $0.data($1) } }
  override func decodeData() -> Data? { read(nil) { $1.kind == .null ? nil : try $0.data($1) } }
  override func decodeObject() -> Any? { readObject(of: nil, nil) }
  override func decodeObject(forKey key: String) -> Any? { readObject(of: nil, key) }
  override func object(of classes: [AnyClass]?, forKey key: String) -> Any? { readObject(of: classes, key) }

  override func decodeValue(ofObjCType type: UnsafePointer<CChar>, at address: UnsafeMutableRawPointer) {
    read(nil) { try $0.scalars(ObjCScalars(type), from: $1, into: address) }
  }

  override func decodeArray(ofObjCType type: UnsafePointer<CChar>, count: Int, at address: UnsafeMutableRawPointer) {
    read(nil) { try $0.scalars(ObjCScalars(type, count: count), from: $1, into: address) }
  }

  private func readObject(of classes: [AnyClass]?, _ key: String?) -> Any? {
    read(key) { session, node in
      guard node.kind != .null else { return nil }
      let list = try session.allowList
      let scope = classes.map(list.scope(forClasses:)) ?? list.widening(frame.enclosingScope)
      let outer = exchange(&activeScope, with: scope)
      defer { activeScope = outer }
      return try session.untyped(node, in: scope)
    }
  }
}

extension DecodingSession {
  var coder: DecodingCoder {
    if let coder = extras.coder { return coder }
    let coder = DecodingCoder()
    (coder.session, extras.coder) = (self, coder)
    return coder
  }

  fileprivate func scalars(_ scalars: ObjCScalars, from node: Node, into address: UnsafeMutableRawPointer) throws {
    guard let count = scalars.count else { return try scalars.store(node, from: self, at: 0, in: address) }
    guard try classUID(of: node).map(className) == StoredNames.scalarArrayClass,
      try integer(requiredField("NS.count", of: node)) == count
    else { throw mismatch(node, expected: "a C array of \(count) numbers") }
    let members = try numbered("$", in: node, count: count)
    for position in 0..<count {
      try scalars.store(element(position, of: members), from: self, at: position, in: address)
    }
  }
}
