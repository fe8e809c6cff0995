/// Ensures that each object is complete when it is handed out, unless the code that asks for it is in the same cycle.
///
/// It decides in which order objects are created, with ``BuildOrder``, and queues the fields whose values do not exist
/// yet, for ``Linker`` to set. docs/decoder.md explains the steps.
final class CycleResolver {
  /// A field that was left empty when its object was created, because its value is in the same cycle.
  struct WaitingField {
    let owner: ObjectTable.Owner
    let field: Int32
    let value: Slot
  }

  /// State that only an archive with cycles, very deep graphs or unowned references needs. It is allocated on first
  /// use.
  private final class Work {
    var components: Components?
    var order: BuildOrder?
    /// One closure for each set or dictionary that was built while objects were incomplete. It returns whether the keys
    /// still have the hashes that they had then.
    var hashChecks: [() -> Bool] = []
    var unownedTargets: [WeakObject] = []
    /// The fields that were set after their objects were created. Nil except during `unlinkingCycles`.
    var linkedFields: [(object: AnyObject, field: Int)]?
  }

  private let reader: ArchiveReader
  private let objects: ObjectTable
  private var waiting = Buffer<WaitingField>()
  private var startedWork: Work?
  /// The plist index of the object whose migration is running, or -1 if none is.
  private var migrating: Int32 = -1
  /// Whether any field has had to wait, or any object was made available while its initialiser was still running.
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

  /// Returns the object for a node, creating it if necessary. `plan` is for the class that the `AllowList` selected.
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

  /// Returns the object that was already created for a node, or nil if the caller is to create it now. Throws `cycle`
  /// if the object is still being created and cannot be started again.
  @inline(__always)
  func existing(_ identity: ObjectTable.Identity, _ node: Node, plan: AnyPlan?) throws -> AnyObject? {
    guard let position = objects.position(of: identity) else { return nil }
    if let object = objects.use(position) { return object }
    guard plan != nil, objects.canBeginAgain(position) else { throw try unfinished(node, plan: plan) }
    return nil
  }

  /// Runs `make` to create an object. If the object that asks for it is outside its cycle, this then sets all of the
  /// cycle's waiting fields or, if `make` throws and leaves objects incomplete, marks the whole cycle as failed. It
  /// also throws if the asking object has been created meanwhile by a later attempt (see ``ObjectTable``).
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
    // If a later attempt has already created the object that is asking, stop its first attempt. The error's kind is
    // `model`, since a `Decodable` lets no other kind through without failing the whole decode.
    guard !objects.isOwnerReplaced else { throw ArchiveError(.model, "the object has been created meanwhile") }
    return object
  }

  /// Runs `make` one nesting level deeper, and records its result in the `ObjectTable`.
  @inline(__always)
  func create(_ identity: ObjectTable.Identity, _ node: Node, in session: DecodingSession, make: () throws -> AnyObject)
    throws -> AnyObject
  {
    try reader.descend()
    defer { reader.ascend() }
    let isShared = if case .entry = identity { true } else { false }
    return try reader.outsideHashing(if: isShared) {
      try objects.create(identity, node, make: make) { error in
        // Other objects may already hold the unfinished one, so fail the decode even if the model catches the error.
        if try components.isInCycle(node) { session.failLater(error) }
      }
    }
  }

  /// Makes an object available while its initialiser still runs, so that the objects it decodes can refer back to it.
  func allowCycles(through object: AnyObject) {
    let wasPublished = objects.publish(object)
    if wasPublished { hasIncompleteObjects = true }
  }

  // MARK: Fields that wait

  /// Whether a field that can be set later has to wait, because its value is in the cycle of the object being created
  /// and cannot be decoded yet. Finding that out may create the objects that the value needs.
  func mustWait(
    _ field: RecordLayout.Field, of layout: RecordLayout, for value: Node, owner: Int32, in session: DecodingSession
  ) throws -> Bool {
    guard value.isContainer, reader.isKeyed, session.externals == nil,
      try components.inSameComponent(value.object.index, owner)
    else { return false }
    return try !order(in: session).makeAvailable(value, for: field, of: layout)
  }

  /// Queues a field of the object that is being created, for ``Linker`` to set later.
  func enqueue(field: Int, value: Slot) {
    hasIncompleteObjects = true
    waiting.append(WaitingField(owner: objects.owner, field: Int32(field), value: value))
  }

  /// Removes and returns the fields that were queued after the queue had the length `mark`.
  func takeWaitingFields(from mark: Int) -> [WaitingField] { waiting.takeSuffix(from: mark) }

  func noteLinked(field: Int, of object: AnyObject) { startedWork?.linkedFields?.append((object, field)) }

  // MARK: Migrations

  func runningMigration(of owner: Int32, _ step: () throws -> Void) rethrows {
    let outer = exchange(&migrating, with: owner)
    defer { migrating = outer }
    try step()
  }

  /// Whether a migration is running for an object in this node's cycle. A migration uses each value as soon as it has
  /// decoded it, so as few of the value's properties as possible should be left to be set later.
  func isWatchedByMigration(_ node: Node) throws -> Bool {
    try components.inSameComponent(node.object.index, migrating)
  }

  /// Runs `decode`, which reads a `ScratchArchive` that shares this decode's objects. The `hashChecks` of `scratch` are
  /// moved to this resolver, to run when those objects are complete.
  func adopting<Value>(_ scratch: CycleResolver, _ decode: () throws -> Value) rethrows -> Value {
    scratch.hasIncompleteObjects = hasIncompleteObjects
    defer { work.hashChecks += scratch.work.hashChecks }
    return try decode()
  }

  // MARK: Checks at the end

  /// Records the hashes of keys that may hold incomplete objects, for `checkThatHashesHeld`. Call it before inserting
  /// the keys into their set or dictionary.
  func watchHashes(of keys: [some Hashable]) {
    guard hasIncompleteObjects, !keys.isEmpty else { return }
    let hashes = keys.map(\.hashValue)
    work.hashChecks.append { keys.lazy.map(\.hashValue).elementsEqual(hashes) }
  }

  func watchUnownedTarget(_ object: AnyObject) { work.unownedTargets.append(WeakObject(object: object)) }

  /// Throws if closing a cycle changed the hash of a key in a set or dictionary. Such a collection cannot find its
  /// keys, and traps when it grows. This also releases the recorded keys.
  func checkThatHashesHeld() throws {
    defer { dropHashChecks() }
    guard startedWork?.hashChecks.allSatisfy({ $0() }) != false else {
      throw ArchiveError(
        .cycle, "a set or dictionary had to be built before the cycle that its keys' hashes read was closed",
        remedy: "Hash no reference that is part of the cycle, or make the collection a var of an @Archivable class.")
    }
  }

  func dropHashChecks() { startedWork?.hashChecks = [] }

  /// Throws if a migration discarded an incomplete object. Call it only when nothing but the result and the
  /// `ObjectTable` holds objects.
  func checkThatMigrationsDroppedNothing() throws { try startedWork?.order?.checkThatMigrationsDroppedNothing() }

  /// Throws if the target of an unowned reference has been deallocated. Call it after emptying the `ObjectTable`.
  func checkUnownedTargets() throws {
    guard startedWork?.unownedTargets.allSatisfy({ $0.object != nil }) != false else {
      throw ArchiveError.unownedTargetIsMissing
    }
  }

  /// Runs a decode whose result is discarded, and then empties the fields that closed cycles. Objects in a cycle of
  /// strong references would otherwise never be released.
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

  /// Whether the node is outside the cycle of the object that asks for it, so that this request enters its component.
  private func isEntrance(_ node: Node) throws -> Bool {
    try !components.inSameComponent(node.object.index, objects.owner.index)
  }

  /// Handles an error that leaves a cycle: drops the cycle's waiting fields, and marks the cycle as failed. Its
  /// incomplete objects must not be handed out, even if the model's code catches the error.
  private func abandon(_ node: Node, from mark: Int, after error: any Error, in session: DecodingSession) throws {
    guard reader.isKeyed, try isEntrance(node) else { return }
    waiting.truncate(to: mark)
    if try components.isInCycle(node) { try order(in: session).failCycle(of: node, for: error) }
  }

  private func unfinished(_ node: Node, plan: AnyPlan?) throws -> ArchiveError {
    guard let plan else { return ArchiveError(.cycle, "\(try reader.describe(node)) contains itself") }
    guard try isWatchedByMigration(node) else { return .needsItself(plan) }
    return ArchiveError(
      .cycle, "a migration decodes a value that needs \(plan.type), which cannot exist before that migration has run",
      remedy: "Move the field with rename or copy, which decode nothing.")
  }
}
