/// Chooses the type to create for each stored object, by matching its class name against the ``AllowList``.
///
/// The choice is made before the object is created, so no code of a disallowed class runs.
final class ClassSelector {
  private let reader: ArchiveReader
  private let readings: Readings
  private(set) var options = Unarchiver()
  private(set) var externals: Externals?
  /// The types selected so far, except where the stored name was exactly that of the declared type.
  private(set) var selections: [AnyPlan] = []
  private var root: Borrowed<AnyPlan>?
  private var madeAllowList: AllowList?
  /// Caches earlier selections. A key combines the ID of the declared type or `Scope` with the UID of the class
  /// description. A value is a position in `selections`, or `declaredItself`.
  private var cache = SmallCache()

  init(_ reader: ArchiveReader, readings: Readings) {
    self.reader = reader
    self.readings = readings
  }

  /// Prepares for a new decode, and forgets the previous one. `root` is the requested type.
  @inline(__always)
  func begin(options: Unarchiver, root: Borrowed<AnyPlan>, externals: Externals?) {
    self.options = options
    self.root = root
    self.externals = externals
    madeAllowList = nil
    cache.removeAll()
    if !selections.isEmpty { selections = [] }
  }

  /// The allow-list, which is fetched on first use because most decodes never need it.
  var allowList: AllowList {
    get throws {
      if let madeAllowList { return madeAllowList }
      let list = try AllowList.list(for: options, root: root?.object ?? PlanCache.plan(for: Any.self))
      madeAllowList = list
      return list
    }
  }

  /// Also allows `root` and the types that it refers to, for the rest of this decode.
  func allow(_ root: AnyPlan) throws { madeAllowList = try allowList.adding(root: root) }

  /// Returns the type to create where `declared` is expected, or nil if the node is a plain or Foundation value. Throws
  /// if the node's class is not allowed here.
  @inline(__always)
  func select(for node: Node, declared: AnyPlan) throws -> AnyPlan? {
    guard let classUID = try reader.classUID(of: node) else { return nil }
    if cache.value(for: SmallCache.key(declared.id, classUID)) == Self.declaredItself { return declared }
    return try selectUncommon(for: node, classUID: classUID, declared: declared)
  }

  /// Returns the allowed type that an object names, and the value to decode as that type: the object itself, or the
  /// value that it wraps. Returns nil for a plain or Foundation value, and throws if `scope` does not allow the class.
  func namedValue(_ node: Node, in scope: Scope) throws -> (plan: AnyPlan, value: Node)? {
    guard let classUID = try reader.classUID(of: node),
      let plan = try selection(for: node, classUID: classUID, id: scope.id, among: { scope.plans })
    else { return nil }
    return (plan, plan.isSelfNaming || plan.isNative ? node : try reader.wrappedValue(in: node))
  }

  /// Whether an object's stored class name fits `plan`, or is an alias for it.
  ///
  /// A mismatch is not yet an error. A `Decodable` may decode the object as its single value, and the class is checked
  /// at that point.
  func bearsName(_ node: Node, of plan: AnyPlan) throws -> Bool {
    guard let name = try reader.classUID(of: node).map(reader.className) else { return false }
    return options.aliases[name] == plan.type || plan.names.fit(of: name) != nil
  }

  /// Returns the error for a value that is none of the `allowed` types.
  func refusal(of node: Node, allowed: [AnyPlan]) -> any Error {
    do {
      guard let classUID = try reader.classUID(of: node) else {
        return reader.mismatch(node, expected: allowed.map { "\($0.type)" }.joined(separator: " or "))
      }
      return Self.refusal(ofClass: try reader.className(classUID), allowed: allowed)
    } catch {
      return error
    }
  }

  private static var declaredItself: Int { -1 }

  private func selectUncommon(for node: Node, classUID: Int, declared: AnyPlan) throws -> AnyPlan? {
    let key = SmallCache.key(declared.id, classUID)
    if cache.value(for: key) == nil, options.aliases.isEmpty, case let name = try reader.classNameNode(classUID),
      reader.plist.isASCII(name.object, equalTo: declared.names.current),
      try declared.type is AnyClass == false || isOnlyCandidateOfItsName(declared)
    {
      cache.insert(Self.declaredItself, for: key)
      return declared
    }
    return try selection(for: node, classUID: classUID, id: declared.id) { try allowList.candidates(for: declared) }
  }

  private func isOnlyCandidateOfItsName(_ declared: AnyPlan) throws -> Bool {
    guard !options.allowedTypes.isEmpty || !declared.listed.isEmpty else { return true }
    return try allowList.match(declared.names.current, among: allowList.candidates(for: declared)) === declared
  }

  private func selection(for node: Node, classUID: Int, id: Int32, among candidates: () throws -> [AnyPlan]) throws
    -> AnyPlan?
  {
    let key = SmallCache.key(id, classUID)
    if let known = cache.value(for: key) { return selections[known] }
    if let known = try reader.foundationClass(described: classUID) {
      guard known.family == .dictionary, known.isMutable || externals != nil,
        let name = try typeName(inDictionary: node)
      else { return nil }
      return try match(name, among: candidates())
    }
    let name = try reader.className(classUID)
    if let externals, name == StoredNames.externalClass {
      return try externals.object(for: node, in: reader).map { PlanCache.plan(forErased: type(of: $0)) }
    }
    let plan = try match(name, among: candidates(), orAncestorOf: node)
    cache.insert(selections.count, for: key)
    selections.append(plan)
    return plan
  }

  private func match(_ name: String, among candidates: [AnyPlan], orAncestorOf node: Node? = nil) throws -> AnyPlan {
    let plan = try bestMatch(name, among: candidates, orAncestorOf: node)
    guard plan.isUsableHere else { throw plan.offActorError }
    return plan
  }

  /// Matches the name itself. If that fails, tries the object's stored superclasses, nearest first, against the
  /// candidates that may read an unknown subclass. Throws `disallowedClass` if nothing matches.
  private func bestMatch(_ name: String, among candidates: [AnyPlan], orAncestorOf node: Node?) throws -> AnyPlan {
    try reader.charge(values: 16 + name.utf8.count / 4)
    if let plan = try allowList.match(name, among: candidates) { return plan }
    let tolerant = candidates.filter { options.readsUnknownSubclasses || $0.readsSubclasses }
    for ancestor in try tolerant.isEmpty ? [] : node.map(reader.ancestry)?.dropFirst() ?? [] {
      try reader.charge(values: 16 + ancestor.utf8.count / 4)
      guard let plan = try allowList.match(ancestor, among: tolerant) else { continue }
      if !plan.readsSubclasses, let classUID = try node.flatMap(reader.classUID) { readings.noteUnknownClass(classUID) }
      return plan
    }
    throw Self.refusal(ofClass: name, allowed: candidates)
  }

  /// Returns the type name under `AK.type` in a dictionary, if there is one. A struct or enum has no class, so
  /// Foundation's archiver stores it as a mutable dictionary with that key.
  private func typeName(inDictionary node: Node) throws -> String? {
    let entries = try reader.entries(of: node)
    for position in 0..<entries.keys.count {
      let key = try reader.element(position, of: entries.keys)
      if key.kind == .asciiString, reader.plist.contents(key.object).equals(text: StoredNames.typeName) {
        return try reader.string(reader.element(position, of: entries.values))
      }
    }
    return nil
  }

  private static func refusal(ofClass name: String, allowed: [AnyPlan]) -> ArchiveError {
    // Declaring `NSObject` allows dozens of Foundation's classes, which would swamp the message.
    let shown = allowed.count(where: \.isNative) > 8 ? allowed.filter { !$0.isNative } : allowed
    let names = shown.isEmpty ? "only the plist classes" : shown.map(\.names.current).joined(separator: ", ")
    return ArchiveError(
      .disallowedClass, "found the class \(name.prefix(200)); allowed here: \(names)",
      remedy:
        "If it is expected, add its type to the unarchiver's allowedTypes, or give a type this former name or alias.")
  }
}
