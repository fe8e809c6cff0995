/// The location of a stored collection's members, or of a dictionary's keys or values.
///
/// Member `n` is the reference at `first + n * step` in `container`. Read it with `ArchiveReader.element(_:of:)`.
struct Elements {
  let container: BinaryPlist.Object
  var count: Int
  var first = 0
  var step = 1
  /// Whether the members are stored under numbered keys, such as `NS.object.0`, instead of in a list. Then `first` is a
  /// position in the reader's `memo.scattered`, which has the members' object indexes in order.
  var isScattered = false
}

extension ArchiveReader {
  typealias Entries = (keys: Elements, values: Elements)

  /// Returns the value under a key of a plist dictionary, such as an object's field, or nil if there is none.
  @inline(__always)
  func field(_ key: StaticString, of node: Node) throws -> Node? { try field(of: node) { $0.equals(key) } }

  func field(text key: String, of node: Node) throws -> Node? {
    guard ByteView.lending(key, to: \.isASCII) else {
      return try (0..<node.object.count).first { try self.key($0, of: node) == key }.map { try value($0, of: node) }
    }
    return try field(of: node) { $0.equals(text: key) }
  }

  func requiredField(_ key: StaticString, of node: Node) throws -> Node {
    guard let value = try field(key, of: node) else {
      throw ArchiveError.malformed("\(try describe(node)) lacks \(key)")
    }
    return value
  }

  func key(_ pair: Int, of node: Node) throws -> String {
    let key = try plist.object(plist.reference(in: node.object, at: pair))
    guard key.kind == .asciiString || key.kind == .utf16String else {
      throw ArchiveError.malformed("a key is not text")
    }
    return try hashing { try string(Node(object: key, uid: -1, kind: key.kind)) }
  }

  @inline(__always)
  func valueIndex(_ pair: Int, of node: Node) throws -> Int {
    try plist.reference(in: node.object, at: node.object.count &+ pair)
  }

  @inline(__always)
  func value(_ pair: Int, of node: Node) throws -> Node { try self.node(valueIndex(pair, of: node)) }

  @inline(__always)
  func elementIndex(_ position: Int, of elements: borrowing Elements) throws -> Int {
    if _slowPath(elements.isScattered) { return Int(memo.scattered[elements.first + position]) }
    return try plist.reference(in: elements.container, at: elements.first &+ position &* elements.step)
  }

  @inline(__always)
  func element(_ position: Int, of elements: borrowing Elements) throws -> Node {
    try node(elementIndex(position, of: elements))
  }

  /// Returns the members of an array, a set, an ordered set or an `NSHashTable`. Throws for any other value.
  func elements(of node: Node) throws -> Elements {
    if node.kind == .array || node.kind == .set { return try list(node) }
    switch try foundationClass(of: node)?.family {
    case .array, .set, .orderedSet: break
    default:
      guard let members = try pointerTable("NSHashTable", width: 1, in: node) else {
        throw mismatch(node, expected: "an array or a set")
      }
      return members[0]
    }
    if try isKey(0, of: node, "NS.objects", known: &memo.keyIndexes.objects) {
      let members = try plist.object(valueIndex(0, of: node))
      if members.kind == .array { return try list(Node(object: members, uid: -1, kind: .array)) }
    }
    if let members = try field("NS.objects", of: node) { return try list(members) }
    return try numbered("NS.object.", in: node, count: node.object.count - 1)
  }

  /// Returns the keys and values of a plist dictionary, an `NSDictionary` or an `NSMapTable`.
  ///
  /// With `orAlternating` it also accepts an array of keys and values in turn, which is how `Codable` writes a
  /// dictionary whose keys are not text.
  func entries(of node: Node, orAlternating: Bool = false) throws -> Entries {
    let object = node.object
    if orAlternating, try node.kind == .array || foundationClass(of: node)?.family == .array,
      case let all = try elements(of: node), !all.isScattered, all.count.isMultiple(of: 2)
    {
      let keys = Elements(container: all.container, count: all.count / 2, step: 2)
      return (keys, Elements(container: all.container, count: keys.count, first: 1, step: 2))
    }
    if node.kind == .dictionary, try classUID(of: node) == nil { return try pairs(of: node) }
    guard try foundationClass(of: node)?.family == .dictionary else {
      guard let columns = try pointerTable("NSMapTable", width: 2, in: node) else {
        throw mismatch(node, expected: "a dictionary")
      }
      return (columns[0], columns[1])
    }
    let isUsual =
      try object.count == 3 && isKey(0, of: node, "NS.keys", known: &memo.keyIndexes.keys)
      && isKey(1, of: node, "NS.objects", known: &memo.keyIndexes.objects)
    guard let keys = try isUsual ? inlineNode(valueIndex(0, of: node)) : field("NS.keys", of: node) else {
      return try (
        numbered("NS.key.", in: node, count: object.count / 2),
        numbered("NS.object.", in: node, count: object.count / 2)
      )
    }
    let entries = try (
      keys: list(keys),
      values: list(isUsual ? inlineNode(valueIndex(1, of: node)) : requiredField("NS.objects", of: node))
    )
    guard entries.keys.count == entries.values.count else {
      throw ArchiveError.malformed("a dictionary has unequal numbers of keys and values")
    }
    return entries
  }

  /// Returns the raw keys and values of a plist dictionary. For an object they include `$class`.
  @inline(__always)
  func pairs(of node: Node) throws -> Entries {
    let count = node.object.count
    try charge(values: count)
    return (
      Elements(container: node.object, count: count), Elements(container: node.object, count: count, first: count)
    )
  }

  /// Whether the cache `memo.shortStrings` is in use. Reading this allocates the cache if the archive is large.
  @inline(__always)
  var cachesShortStrings: Bool {
    if memo.shortStrings.count == 0, objectCount > 1024 { memo.shortStrings.append((-1, ""), times: 256) }
    return memo.shortStrings.count > 0
  }

  /// Decodes an array of strings. Such arrays tend to repeat a few values, so a large archive caches recent ones.
  @inline(__always)
  func strings(_ node: Node) throws -> [String] {
    let elements = try elements(of: node)
    let cachesShortStrings = cachesShortStrings
    @inline(__always) func member(_ position: Int) throws -> String {
      let index = try elementIndex(position, of: elements)
      return cachesShortStrings && memo.shortStrings[index & 255].index == index
        ? memo.shortStrings[index & 255].text : try uncachedString(at: index, position: position)
    }
    return try [String](fewOrMany: elements.count, making: member)
  }

  /// Whether the key at position `pair` of a dictionary is `text`. `known` caches the index of the plist object that
  /// last matched, so that the text is usually not compared.
  @inline(__always)
  private func isKey(_ pair: Int, of node: Node, _ text: String, known: inout Int) throws -> Bool {
    let index = try plist.reference(in: node.object, at: pair)
    guard try index == known || plist.isASCII(plist.object(index), equalTo: text) else { return false }
    known = index
    return true
  }

  /// Decodes a member of a string array, and caches it if it is short. `position` is for the path of an error.
  private func uncachedString(at index: Int, position: Int) throws -> String {
    do {
      let node = try node(index)
      let text = try string(node)
      if memo.shortStrings.count > 0, node.isString, node.object.count < 16 {
        memo.shortStrings[index & 255] = (index, text)
      }
      return text
    } catch {
      throw ArchiveError.inside(position, error)
    }
  }

  /// Returns the values under the keys from `prefix + "0"` to `prefix + "\(count - 1)"`. Throws if one is missing.
  func numbered(_ prefix: String, in node: Node, count: Int) throws -> Elements {
    try charge(values: node.object.count)
    var members = [Int32](repeating: -1, count: min(max(count, 0), node.object.count))
    for pair in 0..<node.object.count {
      let key = try key(pair, of: node)
      guard key.hasPrefix(prefix), let number = Int(key.dropFirst(prefix.count)), members.indices.contains(number)
      else {
        continue
      }
      members[number] = Int32(try valueIndex(pair, of: node))
    }
    guard members.count == count, !members.contains(-1) else {
      throw ArchiveError.malformed("\(try describe(node)) does not have the keys of its class")
    }
    for member in members { memo.scattered.append(member) }
    return Elements(container: node.object, count: count, first: memo.scattered.count - count, isScattered: true)
  }

  /// Returns the members of an `NSHashTable` (`width` 1), or the keys and the values of an `NSMapTable` (`width` 2).
  /// Returns nil if the object's class is not `name`.
  ///
  /// These classes write unkeyed values (`$0`, `$1` and so on): first `width` option values, then `width` values for
  /// each row, then a nil. A row that contains nil had a weak reference to an object that was not archived, and is left
  /// out.
  private func pointerTable(_ name: String, width: Int, in node: Node) throws -> [Elements]? {
    guard try classUID(of: node).map(className) == name else { return nil }
    let all = try numbered("$", in: node, count: node.object.count - (field("NS.count", of: node) == nil ? 1 : 2))
    let rows = try (1..<max(all.count / width, 1)).filter { row in
      try (0..<width).allSatisfy { try element(row * width + $0, of: all).kind != .null }
    }
    return try (0..<width).map { column in
      for row in rows { memo.scattered.append(Int32(try elementIndex(row * width + column, of: all))) }
      return Elements(
        container: node.object, count: rows.count, first: memo.scattered.count - rows.count, isScattered: true)
    }
  }

  /// Returns the value for a key of a plain dictionary or an `NSDictionary`. Returns nil if the key is missing or the
  /// node is neither.
  func member(_ key: String, of node: Node) throws -> Node? {
    guard try isDictionary(node) else { return nil }
    var index = try KeyIndex(entries(of: node), in: self)
    return try index.node(forKey: key, in: self)
  }

  func requiredMember(_ key: String, of node: Node) throws -> Node {
    guard let value = try member(key, of: node) else {
      throw ArchiveError.malformed("\(try describe(node)) lacks \(key)")
    }
    return value
  }

  /// Returns how many bytes to count against the budget for each element of an array whose Swift elements have this
  /// stride.
  ///
  /// The file's size bounds the number of elements. But each takes only a small reference in the file, and a large
  /// struct can take far more memory.
  @inline(__always)
  static func cost(ofStride stride: Int) -> Int { stride > 256 ? stride / 8 : 0 }

  /// Decodes each element, and adds the element's position to the path of any error.
  @inline(__always)
  func map<Value>(_ elements: Elements, _ decode: (Node) throws -> Value) throws -> [Value] {
    try charge(bytes: elements.count * Self.cost(ofStride: MemoryLayout<Value>.stride))
    return try [Value](count: elements.count) { position in
      do {
        return try decode(element(position, of: elements))
      } catch {
        throw ArchiveError.inside(position, error)
      }
    }
  }

  @inline(__always)
  private func list(_ node: Node) throws -> Elements {
    guard node.kind == .array || node.kind == .set else { throw ArchiveError.malformed("a collection has no list") }
    try charge(values: node.object.count)
    return Elements(container: node.object, count: node.object.count)
  }

  @inline(__always)
  private func field(of node: Node, where matches: (ByteView) -> Bool) throws -> Node? {
    guard node.kind == .dictionary else { return nil }
    if node.object.count > 16 { try charge(values: node.object.count) }
    for pair in 0..<node.object.count {
      let key = try plist.object(plist.reference(in: node.object, at: pair))
      if key.kind == .asciiString, matches(plist.contents(key)) { return try value(pair, of: node) }
    }
    return nil
  }
}
