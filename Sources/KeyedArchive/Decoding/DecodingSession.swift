/// One decode on the general path. Each type's plan turns the values that the reader finds into those of a model, with
/// the help of the other parts. docs/decoder.md says what each is for.
final class DecodingSession {
  /// What few archives need.
  struct Extras {
    /// The types whose `Codable` form was found to need their record, by plan.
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

  /// The first failure that the model's code could have ignored.
  var failure: (any Error)?
  var codingPath: [any CodingKey] = []
  var extras = Extras()
  /// What the archive had for the root beyond its properties, if the caller keeps that.
  private var rootLeftovers: Leftovers?
  /// The archive's bytes, if they are not borrowed.
  private var ownedBytes = Buffer<UInt8>()

  private static let spare = ThreadSlot<DecodingSession>()

  private init() {
    objects = ObjectTable(reader)
    cycles = CycleResolver(reader, objects: objects)
    readings = Readings(reader, objects: objects)
    classes = ClassSelector(reader, readings: readings)
    records = RecordLoader(reader, classes: classes)
  }

  /// A session of its own, for bytes that outlive it.
  convenience init(_ bytes: ByteView, options: Unarchiver, root: AnyPlan) throws {
    self.init()
    try open(bytes, options: options, root: Borrowed(root))
  }

  convenience init(copying data: Data, options: Unarchiver, root: AnyPlan, externals: Externals? = nil) throws {
    self.init()
    ByteView.lending(data) { ownedBytes.append($0) }
    try open(ownedBytes.view, options: options, root: Borrowed(root), externals: externals)
  }

  /// Decodes a root with the session that this thread used last, if there is one.
  ///
  /// With `outer`, the archive is stored inside the one that this reads. `keep` gets what the root has no place for.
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
    // After a failure the session is dropped, with whatever it was in the middle of.
    let value = if let outer { try session.reader.sharingBudget(of: outer, run) } else { try run() }
    if let leftovers = session.rootLeftovers.take() { keep?(leftovers) }
    // A nested archive has spent another one's budget, so it is not known how many values were read.
    let isSmall = outer == nil && max(bytes.count, session.reader.spentValues) <= largestReusedArchive
    // A model can have kept its decoder, which must stay closed.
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
  /// Set only for a scratch archive.
  var externals: Externals? { classes.externals }

  var retained: RetainedObjects {
    let retained = extras.retained ?? RetainedObjects()
    extras.retained = retained
    return retained
  }

  /// What a hand-written `init(coder:)` gets.
  var coder: DecodingCoder {
    if let coder = extras.coder { return coder }
    let coder = DecodingCoder()
    coder.session = self
    extras.coder = coder
    return coder
  }

  /// What the innermost call of a hand-written `init(coder:)` has allowed.
  var scopeOfCoder: Scope? { extras.coder?.activeScope }

  // MARK: Running

  /// Decodes the value under a top key, checks what can only be checked at the end, and closes the session.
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

  /// Decodes the root and lets go of it, with less of the stack, since a real load can start from deeper calls.
  ///
  /// It leaves out the checks that ask whether something still holds an object.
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

  // MARK: What plans ask for

  /// Decodes the type that a caller passed, which can be a subclass of the one that the compiler saw.
  @inline(__always)
  func decode<Value>(_ node: Node, plan: AnyPlan) throws -> Value {
    if plan.type == Value.self { return try plan.typed(as: Value.self).decode(node, from: self) }
    return try decode(node, subclass: plan)
  }

  /// The object for a node, of the class that the allow-list selected.
  func instance(_ node: Node, plan: AnyPlan) throws -> AnyObject {
    if let external = try externals?.object(for: node, in: reader) { return external }
    if reader.hashingDepth > 0, plan.type == NSError.self {
      try refuseOnLinux("hashes an NSError", instead: "an array")
    }
    return try cycles.object(for: node, as: plan, in: self)
  }

  /// A value of whichever type the archive names, if the scope allows that.
  @inline(__always)
  func untyped(_ node: Node, in scope: Scope, isInside: Bool = false) throws -> Any {
    try UntypedDecoder(session: self).value(node, in: scope, isInside: isInside)
  }

  @inline(__always)
  func withRecord<Value>(_ node: Node, layout: RecordLayout, _ body: (_FieldReader) throws -> Value) throws -> Value {
    try records.withRecord(node, layout: layout, in: self, body)
  }

  /// Call it before keys go into a set or a dictionary.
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

  /// Apart, since a function with a cast looks up type metadata on every call.
  @inline(never)
  private func decode<Value>(_ node: Node, subclass plan: AnyPlan) throws -> Value {
    guard let value = try plan.decodeErased(node, from: self) as? Value else { throw plan.unsupported }
    return value
  }
}
