// Reading class names, and matching them against the allow-list before anything is created.
extension DecodingSession {
  private static var foundationClassTag: Int32 { .max }

  /// The entry that describes an object's class; nil for anything but an object.
  @inline(__always)
  func classUID(of node: Node) throws -> Int? {
    guard node.kind == .dictionary, isKeyed else { return nil }
    if node.object.index == latestObject.index { return latestObject.classUID }
    return try findClassUID(of: node)
  }

  private func findClassUID(of node: Node) throws -> Int? {
    var pair = node.object.count &- 1
    if try pair < 0 || plist.reference(in: node.object, at: pair) != classKeyIndex {
      guard let found = try findClassKey(in: node) else { return nil }
      pair = found
    }
    let index = try valueIndex(pair, of: node)
    if let uid = try plist.shortUID(at: index) {
      latestObject = (node.object.index, Int(uid))
      return Int(uid)
    }
    let reference = try plist.object(index)
    guard reference.kind == .uid else { throw ArchiveError.malformed("an object's $class is not a reference") }
    return try plist.uid(reference)
  }

  func className(_ classUID: Int) throws -> String { try string(classNameNode(classUID)) }

  @inline(__always)
  func foundationClass(of node: Node) throws -> FoundationClass? {
    try classUID(of: node).flatMap(foundationClass(described:))
  }

  /// The type to create where `declared` is expected. Nil if the archive holds a plain or Foundation value here.
  @inline(__always)
  func select(for node: Node, declared: AnyPlan) throws -> AnyPlan? {
    guard let classUID = try classUID(of: node) else { return nil }
    if cache.value(for: SmallCache.key(declared.id, classUID)) == Self.declaredItself { return declared }
    return try selectUncommon(for: node, classUID: classUID, declared: declared)
  }

  /// The type that an object names and the value to read as that type. Nil for a plain or Foundation value.
  func namedValue(_ node: Node, in scope: Scope) throws -> (plan: AnyPlan, value: Node)? {
    guard let classUID = try classUID(of: node),
      let plan = try selection(for: node, classUID: classUID, id: scope.id, among: { scope.plans })
    else { return nil }
    return (plan, plan.isSelfNaming ? node : try wrappedValue(in: node))
  }

  /// For a place whose declared type leaves the real one to the archive.
  func findInstances(namedBy node: Node, in scope: Scope, into found: inout [StoredInstance]) throws {
    guard let (plan, value) = try namedValue(node, in: scope), plan.layout != nil else { return }
    try plan.findInstances(in: value, from: self, into: &found)
  }

  func wrappedValue(in node: Node) throws -> Node {
    var fields = try KeyIndex(fields(of: node), in: self)
    guard let value = try fields.node(forKey: StoredNames.wrappedValue, in: self) else {
      throw ArchiveError.malformed("\(try describe(node)) holds no value")
    }
    return value
  }

  /// The keys and values of an object, or the entries of a dictionary that stands in for one.
  func fields(of node: Node) throws -> Entries { try isModelObject(node) ? pairs(of: node) : entries(of: node) }

  /// Whether this is an object of a class that is not Foundation's.
  @inline(__always)
  func isModelObject(_ node: Node) throws -> Bool {
    guard let classUID = try classUID(of: node) else { return false }
    return try foundationClass(described: classUID) == nil
  }

  /// For a class that has both ways of coding: whether its own `encode(with:)` wrote this object.
  func isHandWritten(_ node: Node) throws -> Bool {
    try isModelObject(node) && field(text: StoredNames.writtenByMacro, of: node) == nil
  }

  func refusal(of node: Node, allowed: [AnyPlan]) -> any Error {
    do {
      guard let classUID = try classUID(of: node) else {
        return mismatch(node, expected: allowed.map { "\($0.type)" }.joined(separator: " or "))
      }
      return Self.refusal(ofClass: try className(classUID), allowed: allowed)
    } catch {
      return error
    }
  }

  private static var declaredItself: Int { -1 }

  private func selectUncommon(for node: Node, classUID: Int, declared: AnyPlan) throws -> AnyPlan? {
    let key = SmallCache.key(declared.id, classUID)
    if cache.value(for: key) == nil, options.aliases.isEmpty, case let name = try classNameNode(classUID),
      plist.isASCII(name.object, equalTo: declared.names.current),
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
    if let known = cache.value(for: key) { return extras.selections[known] }
    if let known = try foundationClass(described: classUID) {
      guard known.family == .dictionary, known.isMutable || extras.externals != nil,
        let name = try typeName(inDictionary: node)
      else { return nil }
      return try match(name, among: candidates())
    }
    let name = try className(classUID)
    if extras.externals != nil, name == StoredNames.externalClass { return try externalPlan(node) }
    let plan = try match(name, among: candidates())
    cache.insert(extras.selections.count, for: key)
    extras.selections.append(plan)
    return plan
  }

  private func match(_ name: String, among candidates: [AnyPlan]) throws -> AnyPlan {
    try charge(values: 16 + name.utf8.count / 4)
    guard let plan = try allowList.match(name, among: candidates) else {
      throw Self.refusal(ofClass: name, allowed: candidates)
    }
    return plan
  }

  /// Values without a class of their own pass through Foundation's archiver as mutable dictionaries that name their type.
  private func typeName(inDictionary node: Node) throws -> String? {
    let entries = try entries(of: node)
    for position in 0..<entries.keys.count {
      let key = try element(position, of: entries.keys)
      if key.kind == .asciiString, plist.contents(key.object).equals(text: StoredNames.typeName) {
        return try string(element(position, of: entries.values))
      }
    }
    return nil
  }

  private static func refusal(ofClass name: String, allowed: [AnyPlan]) -> ArchiveError {
    let names = allowed.isEmpty ? "only the plist classes" : allowed.map(\.names.current).joined(separator: ", ")
    return ArchiveError(
      .disallowedClass, "found the class \(name.prefix(200)); allowed here: \(names)",
      remedy:
        "If it is expected, add its type to the unarchiver's allowedTypes, or give a type this former name or alias.")
  }

  @inline(__always)
  private func foundationClass(described classUID: Int) throws -> FoundationClass? {
    let key = SmallCache.key(Self.foundationClassTag, classUID)
    if let known = cache.value(for: key) { return FoundationClass(ordinal: known) }
    return try findFoundationClass(described: classUID, key: key)
  }

  private func findFoundationClass(described classUID: Int, key: UInt64) throws -> FoundationClass? {
    let name = try classNameNode(classUID)
    let known = name.kind == .asciiString ? FoundationClass(named: plist.contents(name.object)) : nil
    cache.insert(known?.ordinal ?? -1, for: key)
    return known
  }

  private func classNameNode(_ classUID: Int) throws -> Node {
    guard let name = try field("$classname", of: entry(classUID)), name.isString, name.object.count <= 4096 else {
      throw ArchiveError.malformed("an object's class has no valid name")
    }
    return name
  }

  private func findClassKey(in node: Node) throws -> Int? {
    let pairs = 0..<node.object.count
    if pairs.count > 16 { try charge(values: pairs.count / 8) }
    if let pair = try pairs.first(where: { try plist.reference(in: node.object, at: $0) == classKeyIndex }) {
      return pair
    }
    for pair in pairs.reversed() {
      let key = try plist.object(plist.reference(in: node.object, at: pair))
      guard key.kind == .asciiString, plist.contents(key).equals("$class") else { continue }
      classKeyIndex = Int(key.index)
      return pair
    }
    return nil
  }
}
