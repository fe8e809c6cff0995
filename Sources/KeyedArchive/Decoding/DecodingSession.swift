/// The state of one decode on the general path, which reads any archive (compare ``FastPath``).
///
/// Each type's ``Plan`` turns the ``Node``s that the ``ArchiveReader`` finds into model values, and reaches the other
/// parts of the decoder through the session. docs/decoder.md says what each part is for.
final class DecodingSession {
  /// State that few archives need, grouped so that it can be reset with one assignment.
  struct Extras {
    /// The types for which ``EarlierCodable`` found that `init(from:)` cannot be used. It maps each one's `AnyPlan.id`
    /// to the coding keys that its `init(from:)` asked for.
    var readAsRecords: [Int32: CodingKeyTypes] = [:]
    fileprivate var coder: DecodingCoder?
    fileprivate var retained: RetainedObjects?
  }

  let reader = ArchiveReader()
  let objects: ObjectTable
  let cycles: CycleResolver
  let readings: Readings
  let classes: ClassSelector
  let records: RecordLoader
  let collections = CollectionLedger()

  /// The first error that must fail the decode at its end, even if the model's code caught it. See `failLater`.
  var failure: (any Error)?
  var codingPath: [any CodingKey] = []
  var extras = Extras()
  /// What the archive had for the root beyond its properties. It is handed to the `keep` closure of `decode`.
  private var rootLeftovers: Leftovers?
  /// A copy of the archive's bytes. Empty if the session borrows them.
  private var ownedBytes = Buffer<UInt8>()

  /// The session that each thread keeps for its next decode, to avoid allocating a new one.
  private static let spare = ThreadSlot<DecodingSession>()

  private init() {
    objects = ObjectTable(reader)
    cycles = CycleResolver(reader, objects: objects)
    readings = Readings(reader, objects: objects)
    classes = ClassSelector(reader, readings: readings)
    records = RecordLoader(reader, classes: classes)
  }

  /// Creates a session that is not reused. It borrows `bytes`, which must outlive it.
  convenience init(_ bytes: ByteView, options: Unarchiver, root: AnyPlan) throws {
    self.init()
    try open(bytes, options: options, root: Borrowed(root))
  }

  convenience init(copying data: Data, options: Unarchiver, root: AnyPlan, externals: Externals? = nil) throws {
    self.init()
    ByteView.lending(data) { ownedBytes.append($0) }
    try open(ownedBytes.view, options: options, root: Borrowed(root), externals: externals)
  }

  /// Decodes the root of an archive, reusing this thread's previous session if there is one.
  ///
  /// Pass `outer` for an archive nested in another, so that both spend one budget. `keep` receives the stored data that
  /// the root's type has no property for, if there is such data.
  @inline(never)
  static func decode<Value>(
    _ bytes: ByteView, options: Unarchiver, root: Borrowed<AnyPlan>, topKey: String?, within outer: ArchiveReader?,
    keeping keep: ((Leftovers) -> Void)?
  ) throws -> Value {
    var session = spare.take() ?? DecodingSession()
    try session.open(bytes, options: options, root: root, callerKeepsLeftovers: keep != nil)
    func run() throws -> Value {
      try session.run(topKey: topKey) { node in try root.use { try session.decode(node, plan: $0) } }
    }
    // If this throws, the session is not kept for reuse, so its half-finished state needs no cleaning up.
    let value = if let outer { try session.reader.sharingBudget(of: outer, run) } else { try run() }
    if let leftovers = session.rootLeftovers.take() { keep?(leftovers) }
    // Keep only a small session, to bound the thread's memory. A nested archive has spent the outer one's budget, so it
    // is not known how many values it read.
    let isSmall = outer == nil && max(bytes.count, session.reader.spentValues) <= largestReusedArchive
    // If a model has kept its decoder, that decoder must stay closed, so the session cannot be reused.
    if isSmall, isKnownUniquelyReferenced(&session) {
      session.readings.reset()
      session.cycles.reset()
      session.records.reset()
      session.collections.reset()
      session.extras = Extras()
      spare.keep(session)
    }
    return value
  }

  @inline(__always)
  private func open(
    _ bytes: ByteView, options: Unarchiver, root: Borrowed<AnyPlan>, externals: Externals? = nil,
    callerKeepsLeftovers: Bool = false
  ) throws {
    try reader.open(bytes, limits: options.limits, expecting: root.use { $0.template })
    readings.callerKeepsLeftovers = callerKeepsLeftovers
    classes.begin(options: options, root: root, externals: externals)
  }

  var options: Unarchiver { classes.options }
  /// The objects that pass through a ``ScratchArchive`` unencoded. Nil for any other archive.
  var externals: Externals? { classes.externals }

  /// The store for copies of the `$objects` entries that unknown fields refer to. Created on first use.
  var retained: RetainedObjects {
    let retained = extras.retained ?? RetainedObjects()
    extras.retained = retained
    return retained
  }

  /// The `NSCoder` that is passed to hand-written `init(coder:)` methods. Created on first use.
  var coder: DecodingCoder {
    if let coder = extras.coder { return coder }
    let coder = DecodingCoder()
    coder.session = self
    extras.coder = coder
    return coder
  }

  /// The types allowed by the innermost `decodeObject` call that a hand-written `init(coder:)` is making, if any.
  var scopeOfCoder: Scope? { extras.coder?.activeScope }

  // MARK: Running

  /// Decodes the value under a top key, runs the checks that need the finished graph, and closes the session.
  @inline(__always)
  func run<Value>(topKey: String? = "root", decode: (Node) throws -> Value) throws -> Value {
    let value = try closing(topKey: topKey) { root in
      let value = try decode(root)
      if cycles.hasIncompleteObjects {
        try cycles.checkThatHashesHeld()
        records.dropSuppliedValues()
        try cycles.checkThatMigrationsDroppedNothing()
      }
      if readings.findings != nil || readings.hasMadeNSObjects, failure == nil {
        rootLeftovers = try LeftoverCollector(self).collect(
          root: root, rootObject: root.uid < 0 ? Self.object(value) : nil)
      }
      return value
    }
    try cycles.checkUnownedTargets()
    return value
  }

  /// Decodes the root and discards it, to test that the archive loads. See ``LoadCheck``.
  ///
  /// It uses 32 KiB less of the stack, since a real load may start from a deeper call. It skips the checks that depend
  /// on whether something still holds an object.
  func runTrial(plan: AnyPlan) throws {
    reader.reserveStack(32 << 10)
    try closing(topKey: "root") { root in
      try cycles.unlinkingCycles {
        _ = try plan.decodeErased(root, from: self)
        try cycles.checkThatHashesHeld()
      }
    }
  }

  /// Makes the decode fail at its end, even if the model's code catches the error.
  func failLater(_ error: any Error) { failure = failure ?? error }

  func close() {
    reader.close()
    extras.coder?.session = nil
    records.dropSuppliedValues()
    cycles.dropHashChecks()
    extras.retained?.remember(objects)
    objects.removeAll()
  }

  @inline(__always)
  private func closing<Value>(topKey: String?, _ body: (_ root: Node) throws -> Value) throws -> Value {
    let value: Value
    do {
      defer { close() }
      // Two listed types of one name are refused whatever the archive holds.
      if !classes.options.allowedTypes.isEmpty { _ = try classes.allowList }
      value = try body(reader.rootNode(key: topKey))
    } catch {
      throw ArchiveError(wrapping: error)
    }
    if let failure { throw ArchiveError(wrapping: failure) }
    return value
  }

  @inline(never)
  private static func object<Value>(_ value: Value) -> AnyObject? { Value.self is AnyClass ? value as AnyObject : nil }

  // MARK: Services for plans

  /// Decodes a node as the type of `plan`. That is the type which the caller passed at run time, so it can be a
  /// subclass of `Value`.
  @inline(__always)
  func decode<Value>(_ node: Node, plan: AnyPlan) throws -> Value {
    if plan.type == Value.self { return try plan.typed(as: Value.self).decode(node, from: self) }
    return try decode(node, subclass: plan)
  }

  /// Returns the object for a node, creating it if necessary. `plan` is for the class that the `AllowList` selected.
  func instance(_ node: Node, plan: AnyPlan) throws -> AnyObject {
    if let external = try externals?.object(for: node, in: reader) { return external }
    if reader.hashingDepth > 0, plan.type == NSError.self {
      try refuseOnLinux("hashes an NSError", instead: "an array")
    }
    return try cycles.object(for: node, as: plan, in: self)
  }

  /// Decodes a value of whichever type the archive names, provided that `scope` allows that type. `isInside` is true
  /// for a nested value, to which the scope's `required` classes do not apply.
  @inline(__always)
  func untyped(_ node: Node, in scope: Scope, isInside: Bool = false) throws -> Any {
    try UntypedDecoder(session: self).value(node, in: scope, isInside: isInside)
  }

  @inline(__always)
  func withRecord<Value>(_ node: Node, layout: RecordLayout, _ body: (_FieldReader) throws -> Value) throws -> Value {
    try records.withRecord(node, layout: layout, in: self, body)
  }

  /// Call this before inserting keys into a set or dictionary. It throws if too many hashes collide, and arranges to
  /// check later that closing a cycle has not changed the hashes.
  func checkKeys(_ keys: [some Hashable], mayReachObjects: Bool) throws {
    try reader.chargeCollisions(of: keys)
    if mayReachObjects { cycles.watchHashes(of: keys) }
  }

  func value(of field: RecordLayout.Field, in slot: Slot) throws -> Any {
    do {
      let value = try value(in: slot, plan: field.plan)
      if field.hold == .unowned, let object = try field.plan.erasedObject(of: value) {
        cycles.watchUnownedTarget(object)
      }
      return value
    } catch {
      throw ArchiveError.inside(field.key, error)
    }
  }

  func value(in slot: Slot, plan: AnyPlan) throws -> Any {
    switch slot {
    case .missing: throw ArchiveError.missing("such key")
    case .stored(let index): return try plan.decodeErased(reader.node(Int(index)), from: self)
    case .supplied(let index): return try plan.convert(records.suppliedValue(at: index), in: self)
    }
  }

  /// Decodes a subclass of `Value`. It is a separate function because a function that contains a cast looks up type
  /// metadata on every call.
  @inline(never)
  private func decode<Value>(_ node: Node, subclass plan: AnyPlan) throws -> Value {
    guard let value = try plan.decodeErased(node, from: self) as? Value else { throw plan.unsupported }
    return value
  }
}
