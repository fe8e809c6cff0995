/// Hands each object out complete, unless the one who asks is part of its cycle. docs/decoder.md explains how.
///
/// It decides in which order objects are created, and holds the fields that have to wait for theirs.
final class CycleResolver {
  struct WaitingField {
    let owner: ObjectTable.Owner
    let field: Int32
    let value: Slot
  }

  /// What only an archive with cycles, tall graphs or unowned references needs.
  private final class Work {
    var components: Components?
    var order: BuildOrder?
    /// Each tells whether the keys of a set or dictionary still have the hashes that they had when it was built.
    var hashChecks: [() -> Bool] = []
    var unownedTargets: [WeakObject] = []
    /// The fields that were set after their objects were made. Nil unless they are to be emptied again.
    var linkedFields: [(object: AnyObject, field: Int)]?
  }

  private let reader: ArchiveReader
  private let objects: ObjectTable
  private var waiting = Buffer<WaitingField>()
  private var startedWork: Work?
  /// The plist object whose migration is running, or -1.
  private var migrating: Int32 = -1
  /// Set once a field has had to wait, or an object was handed out during its initialiser.
  private(set) var hasIncompleteObjects = false

  init(_ reader: ArchiveReader, objects: ObjectTable) {
    self.reader = reader
    self.objects = objects
  }

  func reset() {
    waiting.truncate(to: 0)
    startedWork = nil
    hasIncompleteObjects = false
  }

  // MARK: Asking for an object

  /// The object for a node, of the class that the allow-list selected.
  @inline(__always)
  func object(for node: Node, as plan: AnyPlan, in session: DecodingSession) throws -> AnyObject {
    try startedWork?.order?.claim(node, as: plan)
    if let known = try existing(node.identity, node, plan: plan) { return known }
    if plan.layout != nil, let inner = try reader.valueInWrapper(node) {
      try reader.descend()
      defer { reader.ascend() }
      return try plan.decodeErased(inner, from: session) as AnyObject
    }
    return try completing(node, in: session) {
      if plan.hasLinks, node.uid >= 0, node.isContainer, session.externals == nil,
        try components.isInCycle(node) || components.isTall(node)
      {
        try order(in: session).prepare(node, as: plan)
        if objects.exists(node), let known = try existing(node.identity, node, plan: plan) { return known }
      }
      return try create(node.identity, node, in: session) { try plan.make(node, from: session) }
    }
  }

  /// The object that was already created for a node. Nil if it is to be created now.
  @inline(__always)
  func existing(_ identity: ObjectTable.Identity, _ node: Node, plan: AnyPlan?) throws -> AnyObject? {
    guard let position = objects.position(of: identity) else { return nil }
    if let object = objects.use(position) { return object }
    guard plan != nil, objects.canBeginAgain(position) else { throw try unfinished(node, plan: plan) }
    return nil
  }

  /// Runs `make`. If that has entered a cycle from outside, this then links the whole cycle.
  @inline(__always)
  func completing(_ node: Node, in session: DecodingSession, _ make: () throws -> AnyObject) throws -> AnyObject {
    let mark = waiting.count
    let object: AnyObject
    do {
      object = try make()
      if waiting.count > mark, try isEntrance(node) {
        try reader.outsideHashing { try Linker(session, entrance: node).link(from: mark) }
      }
    } catch {
      if hasIncompleteObjects { try abandon(node, from: mark, after: error, in: session) }
      throw error
    }
    // No other kind of error passes through a `Decodable` without failing the whole decode.
    guard !objects.isOwnerReplaced else { throw ArchiveError(.model, "the object has been created meanwhile") }
    return object
  }

  /// Enters what `make` returns in the object table, one level deeper.
  @inline(__always)
  func create(_ identity: ObjectTable.Identity, _ node: Node, in session: DecodingSession, make: () throws -> AnyObject)
    throws -> AnyObject
  {
    try reader.descend()
    defer { reader.ascend() }
    let isShared = if case .entry = identity { true } else { false }
    return try reader.outsideHashing(if: isShared) {
      try objects.create(identity, node, make: make) { error in
        // Others may hold the unfinished object, so nobody may catch this and go on.
        if try components.isInCycle(node) { session.failLater(error) }
      }
    }
  }

  /// Lets the objects that are decoded next refer back to the one that is being created.
  func allowCycles(through object: AnyObject) {
    if objects.publish(object) { hasIncompleteObjects = true }
  }

  // MARK: Fields that wait

  /// Whether a field that can be set later has to be, because its value leads back to the object being created.
  func mustWait(
    _ field: RecordLayout.Field, of layout: RecordLayout, for value: Node, owner: Int32, in session: DecodingSession
  ) throws -> Bool {
    guard value.isContainer, reader.isKeyed, session.externals == nil, try components.join(value.object.index, owner)
    else { return false }
    return try !order(in: session).makeAvailable(value, for: field, of: layout)
  }

  /// Queues a field of the object that is being created.
  func putOff(field: Int, value: Slot) {
    hasIncompleteObjects = true
    waiting.append(WaitingField(owner: objects.owner, field: Int32(field), value: value))
  }

  /// Removes the fields that have been queued since there were `mark` of them.
  func takeWaitingFields(from mark: Int) -> [WaitingField] { waiting.takeSuffix(from: mark) }

  func noteLinked(field: Int, of object: AnyObject) { startedWork?.linkedFields?.append((object, field)) }

  // MARK: Migrations

  func runningMigration(of owner: Int32, _ step: () throws -> Void) rethrows {
    let outer = exchange(&migrating, with: owner)
    defer { migrating = outer }
    try step()
  }

  /// Whether a migration in this node's cycle is running, and so about to look at what it gets.
  func isWatchedByMigration(_ node: Node) throws -> Bool { try components.join(node.object.index, migrating) }

  /// Runs the decode of a scratch archive whose objects are this one's, and takes over what it leaves to check.
  func adopting<Value>(_ scratch: CycleResolver, _ decode: () throws -> Value) rethrows -> Value {
    scratch.hasIncompleteObjects = hasIncompleteObjects
    defer { work.hashChecks += scratch.work.hashChecks }
    return try decode()
  }

  // MARK: Checks at the end

  /// Call it before keys that may hold objects go into their table.
  func watchHashes(of keys: [some Hashable]) {
    guard hasIncompleteObjects, !keys.isEmpty else { return }
    let hashes = keys.map(\.hashValue)
    work.hashChecks.append { keys.lazy.map(\.hashValue).elementsEqual(hashes) }
  }

  func watchUnownedTarget(_ object: AnyObject) { work.unownedTargets.append(WeakObject(object: object)) }

  /// A table whose keys have changed cannot find them, and traps when it grows. The keys are let go of afterwards.
  func checkThatHashesHeld() throws {
    defer { dropHashChecks() }
    guard startedWork?.hashChecks.allSatisfy({ $0() }) != false else {
      throw ArchiveError(
        .cycle, "a set or dictionary had to be built before the cycle that its keys' hashes read was closed",
        remedy: "Hash no reference that is part of the cycle, or make the collection a var of an @Archivable class.")
    }
  }

  func dropHashChecks() { startedWork?.hashChecks = [] }

  /// Call it when nothing but the result and the object table holds an object.
  func checkThatMigrationsDroppedNothing() throws { try startedWork?.order?.checkThatMigrationsDroppedNothing() }

  /// Call it when the object table has let go of its objects.
  func checkUnownedTargets() throws {
    guard startedWork?.unownedTargets.allSatisfy({ $0.object != nil }) != false else {
      throw ArchiveError.unownedTargetIsMissing
    }
  }

  /// Runs a decode whose result is thrown away. Objects in a cycle of strong references would never be released, so the
  /// fields that closed cycles are emptied again.
  func unlinkingCycles(after decode: () throws -> Void) throws {
    work.linkedFields = []
    let outcome = Result(catching: decode)
    for (object, field) in exchange(&work.linkedFields, with: nil) ?? [] {
      try PlanCache.plan(forErased: type(of: object)).layout?.empty(field: field, of: object)
    }
    try outcome.get()
  }

  // MARK: The stored graph

  var components: Components {
    if let components = startedWork?.components { return components }
    let components = Components(reader)
    work.components = components
    return components
  }

  func order(in session: DecodingSession) -> BuildOrder {
    if let order = startedWork?.order { return order }
    let order = BuildOrder(session)
    work.order = order
    return order
  }

  private var work: Work {
    let work = startedWork ?? Work()
    startedWork = work
    return work
  }

  private func isEntrance(_ node: Node) throws -> Bool { try !components.join(node.object.index, objects.owner.index) }

  /// The objects of a cycle that failed must not be handed out, even if the model's code catches the error.
  private func abandon(_ node: Node, from mark: Int, after error: any Error, in session: DecodingSession) throws {
    guard reader.isKeyed, try isEntrance(node) else { return }
    waiting.truncate(to: mark)
    if try components.isInCycle(node) { try order(in: session).condemnCycle(of: node, for: error) }
  }

  private func unfinished(_ node: Node, plan: AnyPlan?) throws -> ArchiveError {
    guard let plan else { return ArchiveError(.cycle, "\(try reader.describe(node)) contains itself") }
    guard try isWatchedByMigration(node) else { return .needsItself(plan) }
    return ArchiveError(
      .cycle, "a migration decodes a value that needs \(plan.type), which cannot exist before that migration has run",
      remedy: "Move the field with rename or copy, which decode nothing.")
  }
}
