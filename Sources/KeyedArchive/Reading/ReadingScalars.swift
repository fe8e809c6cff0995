extension ArchiveReader {
  /// The length from which a string or data value counts as long. A long value is decoded once, and shared by all
  /// references to it.
  static var longLeaf: Int { 64 }

  @inline(__always)
  func string(_ node: Node) throws -> String {
    if _fastPath(node.kind == .asciiString && node.object.count < Self.longLeaf) {
      return try plist.string(node.object)
    }
    return try uncommonString(node)
  }

  func data(_ node: Node) throws -> Data {
    guard node.kind == .data else {
      guard try foundationClass(of: node)?.family == .data,
        let inner = try field("NS.data", of: node) ?? field("NS.bytes", of: node),
        inner.kind == .data
      else { throw mismatch(node, expected: "data") }
      return try data(inner)
    }
    guard node.object.count >= Self.longLeaf else { return plist.contents(node.object).data }
    return try shared(node, in: longData) { plist.contents(node.object).data }
  }

  /// Decodes a Boolean. It also accepts the integers 0 and 1, which old archives use.
  @inline(__always)
  func bool(_ node: Node) throws -> Bool {
    if node.kind == .bool { return node.object.count == 1 }
    guard node.kind == .integer, case let bits = try plist.integer(node.object).bits, bits <= 1 else {
      throw mismatch(node, expected: "a Boolean")
    }
    return bits == 1
  }

  /// Decodes an integer from any number that `Value` can hold exactly. A 128-bit integer may also be stored as text.
  @inline(__always)
  func integer<Value: FixedWidthInteger>(_ node: Node) throws -> Value {
    let value: Value?
    if _fastPath(node.kind == .integer) {
      let (bits, isNegative) = try plist.integer(node.object)
      value = isNegative ? Value(exactly: Int64(bitPattern: bits)) : Value(exactly: bits)
    } else if node.kind == .real {
      value = Value(exactly: plist.real(node.object))
    } else if node.kind == .bool {
      value = Value(exactly: node.object.count)
    } else if Value.bitWidth > 64, node.kind == .asciiString, node.object.count <= 40,
      let wide = Value(try string(node))
    {
      value = wide
    } else {
      throw mismatch(node, expected: "an integer")
    }
    guard let value else { throw Self.doesNotFit(Value.self) }
    return value
  }

  func double(_ node: Node) throws -> Double {
    if node.kind == .real { return plist.real(node.object) }
    guard node.kind == .integer else { throw mismatch(node, expected: "a number") }
    guard let value = Double(exactly: try integer(node) as Int128) else { throw Self.doesNotFit(Double.self) }
    return value
  }

  /// Decodes a floating-point number. A stored real may be rounded to fit `Value`, since a number such as 0.1 has no
  /// exact form, but it must not overflow or become zero. A stored integer must fit exactly.
  func rounded<Value: BinaryFloatingPoint>(_ node: Node) throws -> Value {
    let wide = try double(node)
    let value = Value(wide)
    let fits =
      node.kind == .integer ? Double(value) == wide : value.isFinite == wide.isFinite && value.isZero == wide.isZero
    guard fits else { throw Self.doesNotFit(Value.self) }
    return value
  }

  /// Whether the node means nil: it is `$null` or an `NSNull`. In a plain plist the text "$null" counts too, since
  /// `PropertyListEncoder` writes nil in that way.
  func isNil(_ node: Node) throws -> Bool {
    switch node.kind {
    case .null: true
    case .dictionary: try node.object.count == 1 && foundationClass(of: node)?.family == .null
    case .asciiString: !isKeyed && plist.contents(node.object).equals("$null")
    default: false
    }
  }

  /// Returns the error for a value of the wrong type. Its kind is `disallowedClass` if `isModelObject` is true for the
  /// node, and `typeMismatch` otherwise.
  @inline(never)
  func mismatch(_ node: Node, expected: String) -> any Error {
    do {
      let isForeign = try isModelObject(node)
      return ArchiveError(
        isForeign ? .disallowedClass : .typeMismatch, "expected \(expected), found \(try describe(node))")
    } catch {
      return error
    }
  }

  func describe(_ node: Node) throws -> String {
    switch node.kind {
    case .null: "nil"
    case .bool: "a Boolean"
    case .integer, .real: "a number"
    case .date: "a date"
    case .data: "data"
    case .asciiString, .utf16String: "text"
    case .uid: "a stray UID"
    case .array: "an array"
    case .set: "a set"
    case .dictionary: try classUID(of: node).map { "the class \(try className($0))" } ?? "a dictionary"
    }
  }

  @inline(never)
  private static func doesNotFit(_ type: Any.Type) -> any Error {
    ArchiveError(.typeMismatch, "the stored number does not fit \(type)")
  }

  private func uncommonString(_ node: Node) throws -> String {
    if node.isString {
      guard node.object.count >= Self.longLeaf else { return try plist.string(node.object) }
      return try shared(node, in: longStrings) { try plist.string(node.object) }
    }
    guard try foundationClass(of: node)?.family == .string else { throw mismatch(node, expected: "text") }
    if let inner = try field("NS.string", of: node), inner.isString { return try string(inner) }
    guard let bytes = try field("NS.bytes", of: node), bytes.kind == .data else {
      throw ArchiveError.malformed("an NSString has no text")
    }
    return try shared(bytes, in: longStrings) {
      guard let text = plist.contents(bytes.object).string else {
        throw ArchiveError.malformed("text is not valid UTF-8")
      }
      return text
    }
  }

  /// Returns the cached value of a long string, data or URL, calling `make` on first use. It counts the bytes against
  /// the budget, and so can throw `limit`.
  @inline(__always)
  func shared<Value>(_ node: Node, in leaves: SharedLeaves<Value>, make: () throws -> Value) throws -> Value {
    let key = SmallCache.key(1, Int(node.object.index))
    if let place = leaves.places.value(for: key) {
      if hashingDepth > 0 { try charge(bytes: node.object.count) }
      return leaves.values[place]
    }
    // Count even the first use: objects can overlap in the file, so their sizes can add up to more than the file's
    // size.
    try charge(bytes: node.object.count)
    let value = try make()
    leaves.places.insert(leaves.values.count, for: key)
    leaves.values.append(value)
    return value
  }
}

/// A cache of decoded long strings, data or URLs, keyed by the index of their object in the plist.
final class SharedLeaves<Value> {
  fileprivate var places = SmallCache()
  fileprivate var values = Buffer<Value>()

  @inline(__always)
  func removeAll() {
    guard values.count > 0 else { return }
    places.removeAll()
    values.truncate(to: 0)
  }
}
