/// Turns what the reader finds into the values of models. docs/decoder.md explains in which order.
///
/// The bytes are borrowed, so whatever the model's code can keep beyond the call checks `isOpen` first.
final class DecodingSession: ArchiveReader {
  let options: Unarchiver
  private(set) var isOpen = true
  private(set) var depth = 0
  /// The first failure that the model's code could have ignored.
  var failure: (any Error)?
  var codingPath: [any CodingKey] = []
  /// The keys of the records met so far, by layout.
  var shapes = RecordShapes()
  /// The values of the records that are being read, innermost last.
  var slots = Buffer<Slot>()
  var instances = InstanceTable()
  var extras = Extras()

  private let root: AnyPlan
  private var maxDepth: Int
  private var stackGuard = StackGuard()

  /// What many archives never need.
  struct Extras {
    var allowList: AllowList?
    var coder: DecodingCoder?
    var components: Components?
    var order: BuildOrder?
    /// The types whose `Codable` form was found to need their record, by plan.
    var readAsRecords: [Int32: CodingKeyTypes] = [:]
    var longURLs: [Int32: URL] = [:]
    var selections: [AnyPlan] = []
    var migratedValues: [Any] = []
    var hashChecks: [() -> Bool] = []
    /// Of the Foundation collection that is being read.
    var extent = CollectionExtent()
    /// The Foundation collections being read that hold each other directly.
    var openCollections: [Int32] = []
    /// The archive's bytes, if they are not borrowed.
    var ownedBytes: AnyObject?
    var retained: RetainedObjects?
    var unknownFieldCount = 0
    var readings: Readings?
    /// The records of which a keyed container has been asked for every key.
    var fullyRead: [Int32] = []
    var callerKeepsLeftovers = false
    var rootLeftovers: Leftovers?
    var hasMadeNSObjects = false
    var collisions = CollisionAccount()
    /// The fields that were set after their objects were made. Set only while a store tries whether a value loads.
    var linkedFields: [(object: AnyObject, field: Int)]?
    /// Set only for an archive on its way from or to another coder.
    var externals: [AnyObject]?
  }

  init(_ bytes: ByteView, options: Unarchiver, root: AnyPlan, expecting template: Template? = nil) throws {
    self.options = options
    self.root = root
    // The writer counts depth from the last object that it postponed, so the reader needs some slack.
    maxDepth = min(options.limits.maxObjectDepth, .max / 2) + 64
    try super.init(bytes, limits: options.limits, expecting: template)
    if !isKeyed { maxDepth = options.limits.maxDepth }
  }

  convenience init(copying data: Data, options: Unarchiver, root: AnyPlan) throws {
    final class Copy { var bytes = Buffer<UInt8>() }
    let copy = Copy()
    ByteView.lending(data) { copy.bytes.append($0) }
    try self.init(copy.bytes.view, options: options, root: root)
    extras.ownedBytes = copy
  }

  /// Makes an archive that is stored inside another one spend that one's budget.
  func sharingBudget<Value>(of outer: DecodingSession, _ body: () throws -> Value) throws -> Value {
    try outer.charge(values: 16)
    try outer.charge(bytes: plist.bytes.count)
    (budget, depth) = (outer.budget, outer.depth)
    defer { outer.budget = budget }
    return try body()
  }

  var allowList: AllowList {
    get throws {
      let list = try extras.allowList ?? AllowList(options, root: root)
      extras.allowList = list
      return list
    }
  }

  var retained: RetainedObjects {
    let retained = extras.retained ?? RetainedObjects()
    extras.retained = retained
    return retained
  }

  func run<Value>(topKey: String? = "root", decode: (Node) throws -> Value) throws -> Value {
    let value: Value
    do {
      defer { close() }
      if !options.allowedTypes.isEmpty { _ = try allowList }
      let root = try rootNode(key: topKey)
      value = try decode(root)
      if instances.hasIncompleteObjects {
        try checkThatHashesHeld()
        try extras.order?.checkThatMigrationsDroppedNothing()
      }
      if extras.readings != nil || extras.hasMadeNSObjects, extras.linkedFields == nil, failure == nil {
        extras.rootLeftovers = try collectLeftovers(root: root, rootObject: root.uid < 0 ? Self.object(value) : nil)
      }
    } catch {
      throw ArchiveError(wrapping: error)
    }
    if let failure { throw ArchiveError(wrapping: failure) }
    guard instances.unownedTargets.allSatisfy({ $0.object != nil }) else { throw ArchiveError.unownedTargetIsMissing }
    return value
  }

  /// Decodes the root and lets go of it, with less of the stack, since a real load can start from deeper calls.
  func runTrial(plan: AnyPlan) throws {
    stackGuard = StackGuard(reserving: 32 << 10)
    extras.linkedFields = []
    try run { root in
      let outcome = Result {
        _ = try plan.decodeErased(root, from: self)
        try checkThatHashesHeld()
      }
      try unlinkCycles()
      try outcome.get()
      // The remaining checks ask whether something still holds an object.
      instances.hasIncompleteObjects = false
      instances.unownedTargets = []
    }
  }

  /// Objects in a cycle of strong references would never be released.
  private func unlinkCycles() throws {
    for (object, field) in exchange(&extras.linkedFields, with: []) ?? [] {
      try PlanCache.plan(forErased: type(of: object)).layout?.empty(field: field, of: object)
    }
  }

  @inline(never)
  private static func object<Value>(_ value: Value) -> AnyObject? { Value.self is AnyClass ? value as AnyObject : nil }

  /// Decodes the type that a caller passed, which can be a subclass of the one that the compiler saw.
  @inline(__always)
  func decode<Value>(_ node: Node, plan: AnyPlan) throws -> Value {
    if plan.type == Value.self { return try plan.typed(as: Value.self).decode(node, from: self) }
    return try decode(node, subclass: plan)
  }

  /// Apart, since a function with a cast looks up type metadata on every call.
  @inline(never)
  private func decode<Value>(_ node: Node, subclass plan: AnyPlan) throws -> Value {
    guard let value = try plan.decodeErased(node, from: self) as? Value else { throw plan.unsupported }
    return value
  }

  func close() {
    isOpen = false
    extras.coder?.session = nil
    (extras.migratedValues, extras.hashChecks) = ([], [])
    extras.retained?.remember(from: self)
    instances.release()
  }

  @inline(__always)
  func checkOpen() throws {
    guard isOpen else { throw ArchiveError(.unsupported, "a decoder was used after decoding had ended") }
  }

  @inline(__always)
  func descend() throws {
    guard depth < maxDepth else { throw options.limits.objectDepthError }
    try stackGuard.check()
    depth += 1
  }

  @inline(__always)
  func ascend() { depth -= 1 }
}
