/// The types that may be created at one place in the graph.
final class Scope {
  let id: Int32
  let plans: [AnyPlan]
  /// Set if the value itself must be of one of these classes; what is inside it may also be a plist class.
  let required: [AnyPlan]?
  /// Foundation's classes that may stand anywhere inside, and those that satisfy `required`.
  let allowedClasses: FoundationClass.Set
  let requiredClasses: FoundationClass.Set

  fileprivate init(id: Int32, plans: [AnyPlan], required: [AnyPlan]?) {
    self.id = id
    self.plans = plans
    self.required = required
    allowedClasses = FoundationClass.Set { known in
      known.family.isPlistClass || plans.contains { known.isKind(of: $0.type) }
    }
    requiredClasses = FoundationClass.Set { known in required?.contains { known.isKind(of: $0.type) } ?? true }
  }
}

/// The types that the caller's code named. A stored class name only ever selects among these.
///
/// Working it out takes several times as long as decoding a small archive, so each thread keeps its latest one.
final class AllowList {
  /// All that a list depends on.
  private struct Request {
    let options: Unarchiver
    let root: AnyPlan
    /// Off the main actor its models have other plans.
    let isOnMainActor = MainActor.isCurrent
  }

  private let request: Request
  private let aliases: [String: Any.Type]
  private let roots: [AnyPlan]
  private let listedByCaller: [AnyPlan]
  private var classScopes: [[ObjectIdentifier]: Scope] = [:]
  private var recentClassScopes = Buffer<(classes: [AnyClass], scope: Scope)>()
  private var declaredScopes: [Int32: Scope] = [:]
  /// By the enclosing scope, which can be one of the list that this one was made from.
  private var widenedScopes: [Int32: Scope] = [:]
  private var scopesWithFoundation: [Int32: Scope] = [:]
  /// Scopes are numbered downwards, since plans are numbered upwards and both are keys of one cache.
  private var lastScopeID = Int32.max

  /// Every type that the requested one or a listed one refers to.
  private(set) lazy var reachable = Self.distinct((roots + listedByCaller).flatMap(\.closure))
  private lazy var listed = Self.distinct(listedByCaller + reachable.flatMap(\.listed))

  /// For `Any` and Foundation's collections.
  lazy var untypedScope = makeScope(listed)
  lazy var protocolScope = makeScope(listed)

  /// Whether the exact name of a declared `@Archivable` class always stands for that class, and for no listed one.
  private(set) lazy var leavesNamesAlone =
    aliases.isEmpty
    && roots[0].closure.allSatisfy { declared in
      declared.layout == nil || (try? match(declared.names.current, among: candidates(for: declared))) === declared
    }

  private static let latest = ThreadSlot<AllowList>()

  static func list(for options: Unarchiver, root: AnyPlan) throws -> AllowList {
    let request = Request(options: options, root: root)
    let known = latest.take().flatMap { $0.answers(request) ? $0 : nil }
    let list = try known ?? AllowList(request, roots: [root])
    latest.keep(list)
    return list
  }

  private init(_ request: Request, roots: [AnyPlan]) throws {
    let options = request.options
    self.request = request
    self.roots = roots
    aliases = options.aliases
    listedByCaller = Self.distinct(options.listedTypes.map(PlanCache.planForInspection))
    for twins in Dictionary(grouping: listedByCaller.filter { !$0.isNative }, by: \.names.current).values
    where twins.count > 1 {
      let unnamed = twins.filter { twin in !aliases.values.contains { $0 == twin.type } }
      if unnamed.count > 1 { throw ArchiveError.namesakes(unnamed) }
    }
  }

  /// A list that also allows what a further requested type allows.
  func adding(root: AnyPlan) throws -> AllowList {
    guard !roots.contains(where: { $0 === root }) else { return self }
    let list = try AllowList(request, roots: roots + [root])
    // The numbers of this one's scopes may still be in use.
    list.lastScopeID = lastScopeID
    return list
  }

  /// The declared type and its known subclasses.
  func candidates(for declared: AnyPlan) -> [AnyPlan] {
    guard declared.type is AnyClass else { return [declared] }
    return Self.distinct([declared] + (reachable + declared.closure).filter(declared.admits))
  }

  func scope(forDeclared declared: AnyPlan) -> Scope {
    if let known = declaredScopes[declared.id] { return known }
    let contents = declared.foundationClass == nil ? [] : listed
    let scope = makeScope(candidates(for: declared) + contents, required: [declared])
    declaredScopes[declared.id] = scope
    return scope
  }

  /// For `decodeObject(of:forKey:)`.
  func scope(forClasses classes: [AnyClass]) -> Scope {
    for position in 0..<recentClassScopes.count
    where recentClassScopes[position].classes.elementsEqual(classes, by: { $0 == $1 }) {
      return recentClassScopes[position].scope
    }
    let key = classes.map { ObjectIdentifier($0) }
    if let known = classScopes[key] { return known }
    let plans = classes.map { PlanCache.plan(forErased: $0) }
    let scope = makeScope(plans.flatMap(candidates) + listed.filter(\.isFoundationValue), required: plans)
    classScopes[key] = scope
    if recentClassScopes.count < 8 { recentClassScopes.append((classes, scope)) }
    return scope
  }

  /// For `decodeObject(forKey:)`, which reaches what the enclosing call or the caller has allowed.
  func widening(_ enclosing: Scope?) -> Scope {
    let enclosing = enclosing ?? untypedScope
    let scope =
      widenedScopes[enclosing.id] ?? makeScope(enclosing.plans + reachable.filter { $0.isSelfNaming && !$0.isOptional })
    widenedScopes[enclosing.id] = scope
    return scope
  }

  /// For what an error or a notification carries: Foundation's own classes, and what the enclosing call allowed.
  func scope(inside enclosing: Scope?) -> Scope {
    let enclosing = enclosing ?? untypedScope
    let scope =
      scopesWithFoundation[enclosing.id] ?? makeScope(enclosing.plans + PlanCache.plan(for: NSObject.self).closure)
    scopesWithFoundation[enclosing.id] = scope
    return scope
  }

  /// The type that a stored class name stands for.
  func match(_ name: String, among candidates: [AnyPlan]) throws -> AnyPlan? {
    if let aliased = aliases[name] { return candidates.first { $0.type == aliased } }
    let fits = candidates.compactMap { plan in plan.names.fit(of: name).map { (plan: plan, fit: $0) } }
    let own = fits.filter { !$0.plan.isNative }
    guard let best = own.map(\.fit).max() else {
      // A user's class of the same name in some module is not Apple's.
      let exact = fits.filter { $0.fit != .withoutModule || name.hasPrefix("Foundation.") }.map(\.plan)
      return exact.first { $0.names.current == name } ?? exact.first
    }
    let winners = own.filter { $0.fit == best }.map(\.plan)
    guard winners.count == 1 else { throw ArchiveError.namesakes(winners) }
    return winners[0]
  }

  /// The same, but nil unless only one type fits at all.
  func onlyMatch(_ name: String, among candidates: [AnyPlan]) -> AnyPlan? {
    let fits = candidates.filter { plan in aliases[name].map { $0 == plan.type } ?? (plan.names.fit(of: name) != nil) }
    return fits.count == 1 ? fits[0] : nil
  }

  private func answers(_ other: Request) -> Bool {
    // Nested objects can make scopes without end.
    let isSmall = Int32.max - lastScopeID < 256
    let own = request.options
    return isSmall && request.root === other.root && request.isOnMainActor == other.isOnMainActor
      && own.allowedTypes.elementsEqual(other.options.allowedTypes, by: { $0 == $1 })
      && own.trustedClasses.elementsEqual(other.options.trustedClasses, by: { $0 == $1 })
      && own.aliases.count == other.options.aliases.count
      && own.aliases.allSatisfy { other.options.aliases[$0] == $1 }
  }

  private func makeScope(_ plans: [AnyPlan], required: [AnyPlan]? = nil) -> Scope {
    lastScopeID -= 1
    return Scope(id: lastScopeID, plans: Self.distinct(plans), required: required)
  }

  private static func distinct(_ plans: [AnyPlan]) -> [AnyPlan] {
    var seen: Set<Int32> = []
    return plans.filter { seen.insert($0.id).inserted }
  }
}

extension ArchiveError {
  static func namesakes(_ plans: [AnyPlan]) -> ArchiveError {
    let names = plans.map { String(reflecting: $0.type) }.sorted().joined(separator: " and ")
    return ArchiveError(
      .configuration, "the types \(names) have the same name in archives",
      remedy: "Give one another name with @Archivable(name:) or an alias.")
  }
}
