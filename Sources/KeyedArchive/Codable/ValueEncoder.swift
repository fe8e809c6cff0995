/// The `Encoder` that collects what one `Encodable` writes on the general path.
///
/// Its containers can be filled in any order, so their contents are buffered, and written to the archive by `finish`.
final class ValueEncoder: Encoder {
  private enum Shape {
    case nothing, keyed, unkeyed
    case single(Reference, isObject: Bool)
    case inline(Leaf)
  }

  let session: EncodingSession
  /// The keys from the `Encodable`'s own encoder to this nested one. They extend the session's coding path.
  private let steps: [any CodingKey]
  private var shape = Shape.nothing
  /// The container's contents. A keyed container has keys and values in turn.
  private var leaves: [Leaf] = []
  /// Maps each key after the first 32 to its position in `leaves`. The first 32 are searched linearly.
  private var keyPositions: [Leaf: Int] = [:]
  /// The nested encoders, by the position in `leaves` that each one's result will fill.
  private var nested: [Int: ValueEncoder] = [:]
  /// The key types that were used. They are recorded only if the archive has `Leftovers` to restore, so that the type's
  /// own keys are not taken for unknown fields.
  private var codingKeys: CodingKeyTypes?
  /// If set, a single value of this kind is stored inline instead of getting an entry in `$objects`.
  var inlineKind: AnyPlan.InlineKind?

  init(session: EncodingSession, steps: [any CodingKey] = []) {
    self.session = session
    self.steps = steps
  }

  var codingPath: [any CodingKey] { session.codingPath + steps }
  var userInfo: [CodingUserInfoKey: Any] { [:] }
  var count: Int { leaves.count }
  private var isKeyed: Bool { if case .keyed = shape { true } else { false } }

  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    if !isKeyed { begin(.keyed) }
    if session.extras.restorer != nil { note(type) }
    return KeyedEncodingContainer(KeyedWriter(encoder: self))
  }

  func unkeyedContainer() -> any UnkeyedEncodingContainer {
    if case .unkeyed = shape {} else { begin(.unkeyed) }
    return UnkeyedWriter(encoder: self)
  }

  func singleValueContainer() -> any SingleValueEncodingContainer { SingleWriter(encoder: self) }

  /// Writes a nested archive as the single value. Equal archives are not shared: the reader decodes each reference
  /// anew, and its budget for doing so is in proportion to the stored bytes.
  func setArchive(_ data: Data) throws {
    try session.checkOpen()
    session.audit?.expect(values: 16, bytes: data.count)
    begin(.single(try session.box(ByteView.lending(data) { session.plist.unsharedData($0) }), isObject: false))
  }

  func setSingle<Value>(_ value: Value) throws {
    try session.checkOpen()
    let plan = PlanCache.plan(for: Value.self)
    if let inlineKind, inlineKind == plan.inlineKind {
      begin(.inline(try plan.encodeField(value, to: session)))
      return
    }
    begin(.single(try plan.encode(value, to: session), isObject: plan.reachesInstances))
  }

  /// Adds the value that `encode` writes. An unkeyed container uses `key` only for the path of an error.
  @inline(__always)
  func add(forKey key: some CodingKey, _ encode: (EncodingSession) throws -> Reference) throws {
    do {
      try session.checkOpen()
      _ = try place(encode(session).leaf, forKey: key)
    } catch {
      let path = steps + [key]
      let error = path.reversed().reduce(error) { ArchiveError.inside($1.stringValue, $0) }
      // Objects may be half written, so the whole encode must fail even if the `Encodable` catches this error.
      session.failure = session.failure ?? error
      throw error
    }
  }

  func add<Value>(_ value: Value, forKey key: some CodingKey) throws {
    let plan = PlanCache.plan(for: Value.self)
    guard !plan.isFoundationValue || plan.reachesInstances else {
      try add(forKey: key) { try plan.encodeElement(value, to: $0) }
      return
    }
    try add(forKey: key) { session in
      session.codingPath += steps + [key]
      defer { session.codingPath.removeLast(steps.count + 1) }
      return try plan.encodeElement(value, to: session)
    }
  }

  func nestedEncoder(forKey key: some CodingKey) -> ValueEncoder {
    if isKeyed, let position = keyPosition(session.keyLeaf(key.stringValue)), let known = nested[position + 1] {
      return known
    }
    let encoder = ValueEncoder(session: session, steps: steps + [key])
    nested[place(session.null.leaf, forKey: key)] = encoder
    return encoder
  }

  /// Writes the collected contents to the archive. For a class, pass the object's reserved `place` and its plan.
  @discardableResult
  func finish(at place: Reference? = nil, as plan: AnyPlan? = nil) throws -> Reference {
    if !nested.isEmpty { try finishNested() }
    func push(from first: Int, by step: Int) {
      for position in stride(from: first, to: leaves.count, by: step) { session.stack.append(leaves[position]) }
    }
    switch shape {
    case .nothing, .keyed:
      let dictionary = try session.dictionary(at: place) {
        push(from: 0, by: 2)
      } values: {
        push(from: 1, by: 2)
      }
      if let codingKeys { session.restorer.codingKeys[session.objects[Int(dictionary.uid)]] = codingKeys }
      return dictionary
    case .unkeyed: return try session.collection(.array, at: place) { push(from: 0, by: 1) }
    case .inline(let leaf): return try session.box(leaf)
    case .single(let value, let isObject):
      guard let place, let plan else { return value }
      // Wrap a value that can hold objects instead of copying its entry in `$objects`, since a copy would load as a
      // second object.
      if isObject { return try session.wrap(value, naming: plan, at: place) }
      return try session.fill(place, with: session.objects[Int(value.uid)])
    }
  }

  /// Like `finish`, for the value of an object's key, where a scalar can be stored inline.
  func finishField() throws -> Leaf {
    guard case .inline(let leaf) = shape else { return try finish().leaf }
    return leaf
  }

  private func note(_ keyType: any CodingKey.Type) {
    codingKeys = codingKeys ?? CodingKeyTypes()
    codingKeys?.types.append(keyType)
  }

  private func finishNested() throws {
    try session.descend()
    defer { session.ascend() }
    for (position, encoder) in nested.sorted(by: { $0.key < $1.key }) { leaves[position] = try encoder.finish().leaf }
  }

  private func begin(_ new: Shape) {
    guard case .nothing = shape else {
      session.failure = session.failure ?? ArchiveError(.model, "an Encodable wrote two different containers or values")
      return
    }
    shape = new
    switch new {
    case .keyed, .unkeyed: leaves.reserveCapacity(16)
    case .nothing, .single, .inline: break
    }
  }

  /// Adds a value, replacing any earlier one for the same key, and returns its position in `leaves`.
  @inline(__always)
  private func place(_ leaf: Leaf, forKey key: some CodingKey) -> Int {
    if isKeyed {
      let keyLeaf = session.keyLeaf(key.stringValue)
      if let position = keyPosition(keyLeaf) {
        leaves[position + 1] = leaf
        nested[position + 1] = nil
        return position + 1
      }
      if leaves.count >= 64 { keyPositions[keyLeaf] = leaves.count }
      leaves.append(keyLeaf)
    }
    leaves.append(leaf)
    return leaves.count - 1
  }

  private func keyPosition(_ key: Leaf) -> Int? {
    stride(from: 0, to: min(leaves.count, 64), by: 2).first { leaves[$0] == key }
      ?? (leaves.count > 64 ? keyPositions[key] : nil)
  }
}

extension EncodingSession {
  /// Writes a key, for callers that cannot throw. On an error it returns `$null`, and the encode fails at its end.
  fileprivate func keyLeaf(_ key: String) -> Leaf {
    do {
      try checkOpen()
      return try string(key).leaf
    } catch {
      failure = failure ?? error
      return null.leaf
    }
  }
}
