import Synchronization

/// The process-wide cache that builds each type's `Plan` on first use. Plans are never released.
enum PlanCache {
  /// This is not a `Mutex`, because the thread sanitizer does not know that type on Linux, and would report races in
  /// every app.
  private static let lock = NSLock()
  /// `nonisolated(unsafe)` is safe because the builder is used only under the lock.
  nonisolated(unsafe) private static var builder = PlanBuilder()
  /// Recently used plans in 256 slots, by a hash of their type, so that most lookups take no lock.
  ///
  /// `nonisolated(unsafe)` is safe because the slots are atomic, and live as long as the process.
  nonisolated(unsafe) private static let recent = (0..<256).map { _ in
    Borrowed(unmanaged: .passRetained(RecentPlan()))
  }

  private final class RecentPlan: Sendable {
    let plan = Atomic<Unmanaged<AnyPlan>?>(nil)
  }

  static func plan(forErased type: Any.Type) -> AnyPlan { borrowedPlan(for: type).object }

  static func plan<Value>(for type: Value.Type) -> Plan<Value> { plan(forErased: Value.self).typed(as: type) }

  /// Returns a plan without checking that a main-actor model is on its actor. Use it to inspect the type, and check
  /// `isUsableHere` before coding with it.
  static func planForInspection(for type: Any.Type) -> AnyPlan { uncheckedPlan(for: type).object }

  /// Returns a plan without retaining it, since threads that change one plan's reference count slow each other down.
  /// Off the main actor, a main-actor model gets an `OffActorPlan`, which throws when it is used.
  static func borrowedPlan(for type: Any.Type) -> Borrowed<AnyPlan> {
    let plan = uncheckedPlan(for: type)
    return plan.use { $0.isUsableHere } ? plan : Borrowed(lock.withLock { builder.offActorPlan(for: type) })
  }

  @inline(__always)
  private static func uncheckedPlan(for type: Any.Type) -> Borrowed<AnyPlan> {
    let entry = recent[Int((UInt64(UInt(bitPattern: ObjectIdentifier(type))) &* 0x9E37_79B9_7F4A_7C15) >> 56)]
    let known = entry.use { $0.plan.load(ordering: .acquiring) }.map(Borrowed.init(unmanaged:))
    if let known, known.use({ $0.type }) == type { return known }
    let plan = lock.withLock { builder.finishedPlan(for: type) }
    entry.use { $0.plan.store(.passUnretained(plan), ordering: .releasing) }
    return Borrowed(plan)
  }
}

/// Builds plans for ``PlanCache``: chooses the kind of plan for each type, and links each plan to those of its parts.
struct PlanBuilder: Sendable {
  private var plans: [ObjectIdentifier: AnyPlan] = [:]
  private var offActorPlans: [ObjectIdentifier: AnyPlan] = [:]
  private var unlinked: [AnyPlan] = []
  private var lastID: Int32 = 0

  mutating func nextID() -> Int32 {
    lastID += 1
    return lastID
  }

  /// Returns the plan for a type, creating it if necessary. It may not be linked to its children yet.
  mutating func plan(for type: Any.Type) -> AnyPlan {
    if let known = plans[ObjectIdentifier(type)] { return known }
    let plan = (type as? AnyClass).map { makeClassPlan(for: $0) } ?? makeValuePlan(for: type)
    plans[ObjectIdentifier(type)] = plan
    unlinked.append(plan)
    return plan
  }

  mutating func typedPlan<Value>(for type: Value.Type) -> Plan<Value> { plan(for: type).typed(as: type) }

  fileprivate mutating func offActorPlan(for type: Any.Type) -> AnyPlan {
    func open<Value>(_: Value.Type, _ builder: inout PlanBuilder) -> AnyPlan { OffActorPlan<Value>(&builder) }
    let plan = offActorPlans[ObjectIdentifier(type)] ?? open(type, &self)
    offActorPlans[ObjectIdentifier(type)] = plan
    return plan
  }

  /// Returns the plan for a type, after linking all new plans and computing the flags that depend on their children. It
  /// also prints a warning to standard error for each of their `dormantProblems`.
  fileprivate mutating func finishedPlan(for type: Any.Type) -> AnyPlan {
    let root = plan(for: type)
    var added: [AnyPlan] = []
    while let next = unlinked.popLast() {
      next.link(&self)
      added.append(next)
    }
    spread(\.reachesInstances, over: added) { $0.reachesInstances || $0.isReference || $0.hasHiddenChildren }
    for plan in added {
      plan.hashesInstances = plan.hashedChild?.reachesInstances ?? false
      plan.hidesInstances = plan.layout == nil && (plan.isReference || plan.hasHiddenChildren)
      guard plan.isReference, let layout = plan.layout else { continue }
      plan.hasLinks = layout.hasMigrations || plan.children.contains(where: \.reachesInstances)
    }
    let values = added.filter { !$0.isReference }
    spread(\.hashesInstances, over: values) { $0.hashesInstances }
    spread(\.hidesInstances, over: values) { $0.hidesInstances }
    spread(\.needsMainActor, over: added) { $0.runsOnMainActor }
    for problem in added.flatMap(\.dormantProblems) {
      printWarning("\(problem)")
    }
    return root
  }

  /// Sets a flag on each plan for which `holds` is true, and on each plan with a flagged child, until nothing changes.
  private func spread(_ flag: ReferenceWritableKeyPath<AnyPlan, Bool>, over plans: [AnyPlan], holds: (AnyPlan) -> Bool)
  {
    var changed = true
    while changed {
      changed = false
      for plan in plans where !plan[keyPath: flag] && (holds(plan) || plan.children.contains { $0[keyPath: flag] }) {
        plan[keyPath: flag] = true
        changed = true
      }
    }
  }

  private mutating func makeClassPlan(for type: AnyClass) -> AnyPlan {
    func open<Object: AnyObject>(_: Object.Type, _ builder: inout PlanBuilder) -> AnyPlan {
      if let model = type as? any Archivable.Type {
        return nestsTooDeep(type) ? ClassPlan<Object>(&builder) : ArchivableClassPlan<Object>(model, &builder)
      }
      if let known = FoundationClass(type) { return FoundationClassPlan<Object>(known, &builder) }
      if let native = NativeClass(type) { return NativeClassPlan<Object>(native, &builder) }
      if let model = type as? any NSCoding.Type, type is any NSSecureCoding.Type || !(type is any Codable.Type) {
        return CodingClassPlan<Object>(model, &builder)
      }
      if type is any Decodable.Type || type is any Encodable.Type { return CodableClassPlan<Object>(&builder) }
      return ClassPlan<Object>(&builder)
    }
    return open(type, &self)
  }

  private mutating func makeValuePlan(for type: Any.Type) -> AnyPlan {
    func archivable<Value: Archivable>(_: Value.Type, _ builder: inout PlanBuilder) -> AnyPlan {
      guard !nestsTooDeep(type) else { return Plan<Value>(&builder) }
      let record = RecordPlan<Value>(&builder)
      guard let layout = record.layout, layout.isEnum, let model = type as? any RawRepresentable.Type else {
        return record
      }
      if layout.levels[0].fields.isEmpty { return raw(model, byName: record, &builder) }
      // An enum with payloads can only have a hand-written `RawRepresentable` conformance. An app may add that in a
      // later release, and the stored form must not change then. So raw values are read, but not written.
      if !layout.hasMigrations { record.earlierRawValue = raw(model, &builder) }
      return record
    }
    func codable<Value: Codable>(_: Value.Type, _ builder: inout PlanBuilder) -> AnyPlan {
      CodablePlan<Value>(&builder)
    }
    func raw<Value: RawRepresentable>(_: Value.Type, byName: AnyPlan? = nil, _ builder: inout PlanBuilder) -> AnyPlan {
      RawValuePlan<Value>(byName: byName, &builder)
    }
    func other<Value>(_: Value.Type, _ builder: inout PlanBuilder) -> AnyPlan {
      if type is any Decodable.Type || type is any Encodable.Type { return HalfCodablePlan<Value>(&builder) }
      let isExistential = type == AnyHashable.self || "\(Value.Type.self)".hasSuffix(".Protocol")
      let plan = isExistential ? ExistentialPlan<Value>(&builder) : Plan<Value>(&builder)
      plan.isArchivable = isExistential
      return plan
    }
    if let builtIn = type as? any BuiltInArchiving.Type, !(type is any Convertible.Type && type is any Codable.Type) {
      return builtIn.makePlan(&self)
    }
    if let model = type as? any Archivable.Type { return archivable(model, &self) }
    if let model = type as? any Codable.Type { return codable(model, &self) }
    if let model = type as? any RawRepresentable.Type { return raw(model, &self) }
    return other(type, &self)
  }
}

let maxGenericDepth = 10

/// Whether a type's generic arguments nest deeper than `maxGenericDepth`. Without that limit, a type such as `Tree<T>`
/// that holds a `Tree<[T]>` would need infinitely many plans.
func nestsTooDeep(_ type: Any.Type) -> Bool {
  var depth = 0
  return "\(type)".utf8.contains { byte in
    depth += byte == UInt8(ascii: "<") ? 1 : byte == UInt8(ascii: ">") ? -1 : 0
    return depth > maxGenericDepth
  }
}

/// A standard library or Foundation value type that supplies its own plan.
protocol BuiltInArchiving {
  static func makePlan(_ builder: inout PlanBuilder) -> AnyPlan
}
