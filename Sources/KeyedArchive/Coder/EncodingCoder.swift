/// The `NSCoder` that is passed to a hand-written `encode(with:)`. No call traps: a failure is recorded, and the whole
/// encode fails when the method returns.
final class EncodingCoder: NonTrappingCoder {
  /// The state of one `encode(with:)` call. The coder is shared, so a nested call saves and restores it.
  private struct Frame {
    /// Where the object's keys start on the session's stack; nil outside `encode(with:)`.
    var start: Int?
    var planID: Int32 = 0
    var nextUnkeyed = 0
    /// The stack positions of the keys after the first 64, so that finding a repeated key needs no long linear search.
    var laterKeys: [Leaf: Int] = [:]
    var failure: (any Error)?
    /// Whether `allowsKeyedCoding` was read, as Foundation's collections do before they encode themselves.
    var mayHaveMetCollection = false
    /// Whether the method made a call on which `NSKeyedArchiver` would trap, so that `CollectionRecorder` must not run
    /// the method again.
    var isBeyondFoundation = false
    var conditionals: [String: AnyObject] = [:]
  }

  /// The session that the coder writes to, or nil once the archive is finished.
  var session: EncodingSession?
  private var frame = Frame()
  private let anyPlan = PlanCache.plan(for: Any.self)

  func write(_ plan: AnyPlan, at place: Reference, class classLeaf: Leaf, _ body: (NSCoder) -> Void) throws {
    guard let session else { return }
    let outer = frame
    let start = session.stack.count
    frame = Frame(start: start, planID: plan.id)
    defer { frame = outer }
    body(self)
    if let failure = frame.failure { throw failure }
    if frame.mayHaveMetCollection, !frame.isBeyondFoundation,
      let recording = try CollectionRecorder.recording(of: body)
    {
      session.stack.truncate(to: start)
      try recording.write(to: session, conditionals: frame.conditionals)
    }
    try session.closeObject(from: start, class: classLeaf, at: place)
  }

  /// Writes a value for `key`, or the next unkeyed value if `key` is nil. A repeated key replaces the earlier value. An
  /// error is recorded in `frame`, and later calls then do nothing.
  @inline(__always)
  func put(_ key: String?, _ encode: (EncodingSession) throws -> Leaf) {
    guard let session, let start = frame.start, frame.failure == nil else { return }
    let name = key.map(StoredNames.escaped) ?? "$\(frame.nextUnkeyed)"
    if key == nil { frame.nextUnkeyed += 1 }
    do {
      let keyLeaf = session.plist.string(name)
      let value = try encode(session)
      let searched = min(session.stack.count, start + 128)
      if let earlier = stride(from: start, to: searched, by: 2).first(where: { session.stack[$0] == keyLeaf })
        ?? frame.laterKeys[keyLeaf]
      {
        session.stack[earlier + 1] = value
      } else {
        if searched == start + 128 { frame.laterKeys[keyLeaf] = session.stack.count }
        session.stack.append(keyLeaf)
        session.stack.append(value)
      }
    } catch {
      frame.failure = ArchiveError.inside(key ?? name, error)
    }
  }

  var isWriting: Bool { frame.start != nil }

  override var allowsKeyedCoding: Bool {
    frame.mayHaveMetCollection = true
    return true
  }

  override var error: (any Error)? { frame.failure }

  override func failWithError(_ error: any Error) { frame.failure = frame.failure ?? error }

  override func encode(_ object: Any?, forKey key: String) { putObject(object, key) }
  override func encodeConditionalObject(_ object: Any?, forKey key: String) { putConditional(object, key) }
  override func encode(_ value: Bool, forKey key: String) { put(key) { $0.bool(value) } }
  override func encode(_ value: Int, forKey key: String) { put(key) { try $0.integer(value) } }
  override func encode(_ value: Int32, forKey key: String) { put(key) { try $0.integer(value) } }
  override func encode(_ value: Int64, forKey key: String) { put(key) { try $0.integer(value) } }
  override func encode(_ value: Float, forKey key: String) { put(key) { $0.plist.real(value) } }
  override func encode(_ value: Double, forKey key: String) { put(key) { $0.plist.real(value) } }

  override func encodeBytes(_ bytes: UnsafePointer<UInt8>?, length: Int, forKey key: String) {
    put(key) { $0.plist.data(ByteView(bytes, count: max(length, 0))) }
  }

  override func encode(_ object: Any?) { putObject(object, nil) }
  override func encode(_ data: Data) { putObject(data, nil) }
  override func encodeRootObject(_ object: Any) { putObject(object, nil) }
  override func encodeBycopyObject(_ object: Any?) { putObject(object, nil) }
  override func encodeByrefObject(_ object: Any?) { putObject(object, nil) }
  override func encodeConditionalObject(_ object: Any?) { putConditional(object, nil) }

  override func encodeValue(ofObjCType type: UnsafePointer<CChar>, at address: UnsafeRawPointer) {
    putScalars(type, count: nil, at: address)
  }

  override func encodeArray(ofObjCType type: UnsafePointer<CChar>, count: Int, at address: UnsafeRawPointer) {
    putScalars(type, count: count, at: address)
  }

  override func encodeBytes(_ bytes: UnsafeRawPointer?, length: Int) {
    let view = ByteView(bytes, count: max(length, 0))
    put(nil) { try $0.integer(view.count) }
    encodeArray(ofObjCType: "c", count: view.count, at: view.base)
  }

  @inline(__always)
  func leaf(for object: Any?, in session: EncodingSession) throws -> Leaf {
    guard let object else { return session.null.leaf }
    let kind = type(of: object)
    if kind == String.self, let text = object as? String { return try session.string(text).leaf }
    // Apple's platforms bridge a struct such as `Calendar` to its class here, so readers ask for the class. Write that.
    if PlanCache.plan(forErased: kind).isNative, let twin = object as? any TwinValue {
      return try anyPlan.encode(twin.erasedObject ?? object, to: session).leaf
    }
    return try anyPlan.encode(object, to: session).leaf
  }

  private func putObject(_ object: Any?, _ key: String?) {
    put(key) { session in
      guard let audit = session.audit else { return try leaf(for: object, in: session) }
      let outer = audit.enter(key: key ?? "\(frame.nextUnkeyed)", of: frame.planID)
      defer { audit.context = outer }
      return try leaf(for: object, in: session)
    }
  }

  private func putScalars(_ type: UnsafePointer<CChar>, count: Int?, at address: UnsafeRawPointer) {
    put(nil) { session in
      let scalars = try ObjCScalars(type, count: count)
      if scalars.size == 2 { frame.isBeyondFoundation = true }
      return try session.scalars(scalars, at: address)
    }
  }

  private func putConditional(_ object: Any?, _ key: String?) {
    // A value type has no identity, so nothing else can hold it, and it is stored as nil.
    let reference = object.flatMap { type(of: $0) is AnyClass ? $0 as AnyObject : nil }
    frame.conditionals[key.map(StoredNames.escaped) ?? "$\(frame.nextUnkeyed)"] = reference
    put(key) { session in
      if let reference { session.audit?.note(PlanCache.plan(forErased: type(of: reference)), where: anyPlan) }
      return try session.conditional(reference).leaf
    }
  }
}

extension EncodingSession {
  var coder: EncodingCoder {
    let coder = extras.coder ?? EncodingCoder()
    coder.session = self
    extras.coder = coder
    return coder
  }

  fileprivate func scalars(_ scalars: ObjCScalars, at address: UnsafeRawPointer) throws -> Leaf {
    func leaf(_ position: Int) throws -> Leaf {
      let value = scalars.load(position, from: address)
      if let unsigned = value as? UInt64 { return try integer(unsigned) }
      return try PlanCache.plan(forErased: type(of: value)).encodeErasedField(value, to: self)
    }
    guard let count = scalars.count else { return try leaf(0) }
    let classLeaf = try describeClass([StoredNames.scalarArrayClass, "NSObject"])
    let start = stack.count
    put("NS.count", try integer(count))
    put("NS.size", try integer(scalars.size))
    put("NS.type", try integer(scalars.code))
    for position in 0..<count { put("$\(position)", try leaf(position)) }
    return try closeObject(from: start, class: classLeaf).leaf
  }
}
