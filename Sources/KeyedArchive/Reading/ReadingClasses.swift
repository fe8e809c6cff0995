// Reading an object's class. In a keyed archive an object is a dictionary whose `$class` key refers to a class
// description: an entry of `$objects` with the name in `$classname`, and the whole ancestry in `$classes`.
extension ArchiveReader {
  /// Returns the UID of an object's class description, or nil if the node is not an object.
  @inline(__always)
  func classUID(of node: Node) throws -> Int? {
    guard node.kind == .dictionary, isKeyed else { return nil }
    if node.object.index == memo.latestObject.index { return memo.latestObject.classUID }
    return try findClassUID(of: node)
  }

  private func findClassUID(of node: Node) throws -> Int? {
    var pair = node.object.count &- 1
    if try pair < 0 || plist.reference(in: node.object, at: pair) != memo.keyIndexes.class {
      guard let found = try findClassKey(in: node) else { return nil }
      pair = found
    }
    let index = try valueIndex(pair, of: node)
    if let uid = try plist.shortUID(at: index) {
      memo.latestObject = (node.object.index, Int(uid))
      return Int(uid)
    }
    let reference = try plist.object(index)
    guard reference.kind == .uid else { throw ArchiveError.malformed("an object's $class is not a reference") }
    return try plist.uid(reference)
  }

  /// Whether the plist object at `index` is known to be the key `$class`. It is known only after an object with that
  /// key has been read, or if the archive begins with the expected `Template`.
  func isClassKey(_ index: Int) -> Bool { index == memo.keyIndexes.class }

  func className(_ classUID: Int) throws -> String { try string(classNameNode(classUID)) }

  @inline(__always)
  func foundationClass(of node: Node) throws -> FoundationClass? {
    guard let classUID = try classUID(of: node) else { return nil }
    return try foundationClass(described: classUID)
  }

  /// Returns the names of an object's class and its superclasses, without `NSObject` as a superclass. The result is
  /// empty if the node is not an object.
  func ancestry(of node: Node) throws -> [String] {
    let names = try classNames(of: node)
    return names.prefix(1) + names.dropFirst().filter { $0 != "NSObject" }
  }

  /// Returns the names of an object's class and its superclasses as stored, including `NSObject` if it is listed.
  func classNames(of node: Node) throws -> [String] {
    guard let classUID = try classUID(of: node) else { return [] }
    guard let list = try field("$classes", of: entry(classUID)), list.kind == .array, list.object.count <= 64 else {
      return [try className(classUID)]
    }
    return try [className(classUID)] + texts(of: elements(of: list)).dropFirst()
  }

  /// Returns the value under `AK.value` in a wrapper that names a type. Throws if there is none.
  func wrappedValue(in node: Node) throws -> Node {
    var fields = try KeyIndex(fields(of: node), in: self)
    guard let value = try fields.node(forKey: StoredNames.wrappedValue, in: self) else {
      throw ArchiveError.malformed("\(try describe(node)) holds no value")
    }
    return value
  }

  /// Returns the keys and values of an object for which `isModelObject` is true, or of a dictionary that is read in
  /// place of one.
  func fields(of node: Node) throws -> Entries { try isModelObject(node) ? pairs(of: node) : entries(of: node) }

  /// Whether the node is an object whose class is not a ``FoundationClass``.
  @inline(__always)
  func isModelObject(_ node: Node) throws -> Bool {
    guard let classUID = try classUID(of: node) else { return false }
    return try foundationClass(described: classUID) == nil
  }

  /// Whether the node is an object that lacks the macro's `AK.macro` marker. For a class that has both the macro and
  /// its own `NSCoding` methods, this means that its own `encode(with:)` wrote the object.
  func isHandWritten(_ node: Node) throws -> Bool {
    try isModelObject(node) && field(text: StoredNames.writtenByMacro, of: node) == nil
  }

  /// Returns the value inside a wrapper object, or nil if the node is no wrapper. A wrapper has only `$class` and
  /// `AK.value`. It names the type of a `Codable` value stored where a protocol or superclass is declared.
  @inline(__always)
  func valueInWrapper(_ node: Node) throws -> Node? { node.object.count == 2 ? try field("AK.value", of: node) : nil }

  /// Returns the class that Foundation would create for a value. Call it only if `isModelObject` is false for the node:
  /// an object of the app's own class would be reported as a dictionary.
  func storedClass(of node: Node) throws -> FoundationClass {
    switch node.kind {
    case .null: FoundationClass(.null)
    case .bool, .integer, .real: FoundationClass(.number)
    case .date: FoundationClass(.date)
    case .data: FoundationClass(.data)
    case .asciiString, .utf16String: FoundationClass(.string)
    case .array: FoundationClass(.array)
    case .set: FoundationClass(.set)
    case .dictionary: try foundationClass(of: node) ?? FoundationClass(.dictionary)
    case .uid: throw mismatch(node, expected: "a value")
    }
  }

  /// Whether the node is a plain plist dictionary or an archived `NSDictionary`.
  func isDictionary(_ node: Node) throws -> Bool {
    try node.kind == .dictionary && (classUID(of: node) == nil || foundationClass(of: node)?.family == .dictionary)
  }

  @inline(__always)
  func foundationClass(described classUID: Int) throws -> FoundationClass? {
    let key = SmallCache.key(1, classUID)
    if let known = memo.foundationClasses.value(for: key) { return FoundationClass(ordinal: known) }
    return try findFoundationClass(described: classUID, key: key)
  }

  private func findFoundationClass(described classUID: Int, key: UInt64) throws -> FoundationClass? {
    let name = try classNameNode(classUID)
    let known = name.kind == .asciiString ? FoundationClass(named: plist.contents(name.object)) : nil
    memo.foundationClasses.insert(known?.ordinal ?? -1, for: key)
    return known
  }

  func classNameNode(_ classUID: Int) throws -> Node {
    let description = try entry(classUID)
    let isFirst =
      try description.kind == .dictionary && description.object.count == 2
      && plist.reference(in: description.object, at: 0) == memo.keyIndexes.className
    guard let name = try isFirst ? inlineNode(valueIndex(0, of: description)) : field("$classname", of: description),
      name.isString, name.object.count <= 4096
    else {
      throw ArchiveError.malformed("an object's class has no valid name")
    }
    return name
  }

  /// Returns the position of `$class` among a dictionary's keys, or nil if it has no such key.
  private func findClassKey(in node: Node) throws -> Int? {
    let pairs = 0..<node.object.count
    if pairs.count > 16 { try charge(values: pairs.count / 8) }
    if let pair = try pairs.first(where: { try plist.reference(in: node.object, at: $0) == memo.keyIndexes.class }) {
      return pair
    }
    for pair in pairs.reversed() {
      let key = try plist.object(plist.reference(in: node.object, at: pair))
      guard key.kind == .asciiString, plist.contents(key).equals("$class") else { continue }
      memo.keyIndexes.class = Int(key.index)
      return pair
    }
    return nil
  }
}
