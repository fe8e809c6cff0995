/// The types that the archive may name at one place in the object graph. ``AllowList`` makes the scopes.
final class Scope {
  let id: Int32
  let plans: [AnyPlan]
  /// The classes of which the value itself must be one, or nil if there is no such rule. Values nested in it may also
  /// be of a plist class.
  let required: [AnyPlan]?
  /// The Foundation classes that are allowed at any depth inside the value.
  let allowedClasses: FoundationClass.Set
  /// The Foundation classes that satisfy `required`. If `required` is nil, all do.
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

/// The types that one decode may create: the requested type, those listed by the caller or a model, and all that they
/// refer to. A stored class name can only select among these, and is never looked up in the runtime.
///
/// Building a list takes several times as long as decoding a small archive, so each thread caches its latest list.
final class AllowList {
  /// The inputs from which a list is built, and so the key of the thread's cache.
  private struct Request {
    let options: Unarchiver
    let root: AnyPlan
    /// Whether the caller is on the main actor. It is part of the key because a main-actor model gets a different
    /// `Plan` off that actor.
    let isOnMainActor = MainActor.isCurrent
  }

  private let request: Request
  private let aliases: [String: Any.Type]
  private let roots: [AnyPlan]
  private let listedByCaller: [AnyPlan]
  private var classScopes: [[ObjectIdentifier]: Scope] = [:]
  private var recentClassScopes = Buffer<(classes: [AnyClass], scope: Scope)>()
  private var declaredScopes: [Int32: Scope] = [:]
  /// Caches the results of `widening(_:)`, by the ID of the enclosing `Scope`. That scope can belong to the list from
  /// which `adding(root:)` made this list.
  private var widenedScopes: [Int32: Scope] = [:]
  private var scopesWithFoundation: [Int32: Scope] = [:]
  /// The `Scope.id` that was given out last. These count down from the maximum while `AnyPlan.id` counts up, so the two
  /// do not collide in ``ClassSelector``'s cache.
  private var lastScopeID = Int32.max

  /// The requested types and those that the caller listed, with every type that they refer to at any depth.
  private(set) lazy var reachable = Self.distinct((roots + listedByCaller).flatMap(\.closure))
  /// The types that were listed explicitly, by the caller or with `@ArchiveAllowed`.
  private lazy var listed = Self.distinct(listedByCaller + reachable.flatMap(\.listed))

  /// The scope for a value declared as `Any`, `AnyObject` or `AnyHashable`. It is also the default enclosing scope.
  lazy var untypedScope = makeScope(listed)
  /// The scope for a value declared as a protocol.
  lazy var protocolScope = makeScope(listed)

  /// Whether the stored name of each `@Archivable` type in the root selects that very type, and no alias or listed
  /// type. The fast path relies on this, since it never consults the allow-list.
  private(set) lazy var leavesNamesAlone =
    aliases.isEmpty
    && roots[0].closure.allSatisfy { declared in
      declared.layout == nil || (try? match(declared.names.current, among: candidates(for: declared))) === declared
    }

  private static let latest = ThreadSlot<AllowList>()

  /// Returns the thread's cached list if it was built for the same root and options, or else builds a new one.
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

  /// Returns a list that also allows `root` and the types that it refers to.
  func adding(root: AnyPlan) throws -> AllowList {
    guard !roots.contains(where: { $0 === root }) else { return self }
    let list = try AllowList(request, roots: roots + [root])
    // Continue the numbering, since the IDs of this list's scopes may still be in use as cache keys.
    list.lastScopeID = lastScopeID
    return list
  }

  /// Returns the types that may be created where `declared` is expected: that type and its known subclasses.
  func candidates(for declared: AnyPlan) -> [AnyPlan] {
    guard declared.type is AnyClass else { return [declared] }
    return Self.distinct([declared] + (reachable + declared.closure).filter(declared.admits))
  }

  /// Returns the scope for a value declared as a class. One of Foundation's classes may also contain the listed types.
  func scope(forDeclared declared: AnyPlan) -> Scope {
    if let known = declaredScopes[declared.id] { return known }
    let contents = declared.foundationClass == nil ? [] : listed
    let scope = makeScope(candidates(for: declared) + contents, required: [declared])
    declaredScopes[declared.id] = scope
    return scope
  }

  /// Returns the scope for a call of `decodeObject(of:forKey:)` with these classes.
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

  /// Returns the scope for `decodeObject(forKey:)`, which names no classes. It has the types of the enclosing call, and
  /// each reachable type that is stored under its own name.
  func widening(_ enclosing: Scope?) -> Scope {
    let enclosing = enclosing ?? untypedScope
    let scope =
      widenedScopes[enclosing.id] ?? makeScope(enclosing.plans + reachable.filter { $0.isSelfNaming && !$0.isOptional })
    widenedScopes[enclosing.id] = scope
    return scope
  }

  /// Returns the scope for the untyped contents of an object such as an `NSError` or `NSNotification`: the types of the
  /// enclosing call, and the Apple classes that ArchiveKit reads itself.
  func scope(inside enclosing: Scope?) -> Scope {
    let enclosing = enclosing ?? untypedScope
    let scope =
      scopesWithFoundation[enclosing.id] ?? makeScope(enclosing.plans + PlanCache.plan(for: NSObject.self).closure)
    scopesWithFoundation[enclosing.id] = scope
    return scope
  }

  /// Returns the candidate whose name best fits a stored class name, or nil if none fits. Throws if two fit equally.
  ///
  /// An alias decides by itself. Otherwise the program's own types win over ArchiveKit's readers of Apple's classes.
  func match(_ name: String, among candidates: [AnyPlan]) throws -> AnyPlan? {
    if let aliased = aliases[name] { return candidates.first { $0.type == aliased } }
    let fits = candidates.compactMap { plan in plan.names.fit(of: name).map { (plan: plan, fit: $0) } }
    let own = fits.filter { !$0.plan.isNative }
    guard let best = own.map(\.fit).max() else {
      // Only Apple's classes are left. A stored `Module.Name` is some user's class, unless the module is Foundation.
      let exact = fits.filter { $0.fit != .withoutModule || name.hasPrefix("Foundation.") }.map(\.plan)
      return exact.first { $0.names.current == name } ?? exact.first
    }
    let winners = own.filter { $0.fit == best }.map(\.plan)
    guard winners.count == 1 else { throw ArchiveError.namesakes(winners) }
    return winners[0]
  }

  /// Returns the candidate that fits a stored class name, or nil if none or several fit. It does not rank the fits.
  func onlyMatch(_ name: String, among candidates: [AnyPlan]) -> AnyPlan? {
    let fits = candidates.filter { plan in aliases[name].map { $0 == plan.type } ?? (plan.names.fit(of: name) != nil) }
    return fits.count == 1 ? fits[0] : nil
  }

  /// Whether this list can be reused for another request.
  private func answers(_ other: Request) -> Bool {
    // Nested objects can add scopes without limit. Stop reusing a list at 256 scopes, to bound its memory.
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
  /// The error for allowed types that an archive cannot tell apart, because they are stored under the same name.
  static func namesakes(_ plans: [AnyPlan]) -> ArchiveError {
    let names = plans.map { String(reflecting: $0.type) }.sorted().joined(separator: " and ")
    return ArchiveError(
      .configuration, "the types \(names) have the same name in archives",
      remedy: "Give one another name with @Archivable(name:) or an alias.")
  }
}
