/// Copies numbers between memory and an archive, for the `NSCoder` calls that take an Objective-C type encoding and a
/// pointer.
struct ObjCScalars {
  /// The letter that stands for the number's type in the encoding, such as `i` for `Int32`.
  let code: UInt8
  /// The number of elements of a C array, or nil for a single number.
  let count: Int?
  private let type: ScalarType
  var size: Int { type.size }

  init(_ encoding: UnsafePointer<CChar>, count outerCount: Int? = nil) throws {
    var text = String(cString: encoding)[...]
    var count = outerCount
    if count == nil, text.hasPrefix("["), text.hasSuffix("]") {
      count = Int(text.dropFirst().dropLast(2))
      if count != nil { text = text.dropLast().suffix(1) }
    }
    guard let code = text.utf8.first, let type = Self.types[String(text)], count ?? 0 >= 0 else {
      throw ArchiveError(
        .unsupported, "only numbers and arrays of numbers can be coded by their Objective-C type",
        remedy: "Code the value as an object, or its parts one by one.")
    }
    self.code = code
    self.count = count
    self.type = type
  }

  func load(_ position: Int, from memory: UnsafeRawPointer) -> Any { type.load(memory + position * size) }

  func store(_ node: Node, from session: DecodingSession, at position: Int, in memory: UnsafeMutableRawPointer) throws {
    try type.store(node, session, memory + position * size)
  }

  private struct ScalarType: Sendable {
    let size: Int
    let load: @Sendable (UnsafeRawPointer) -> Any
    let store: @Sendable (Node, DecodingSession, UnsafeMutableRawPointer) throws -> Void

    init<Value: BitwiseCopyable & Sendable>(_: Value.Type) {
      size = MemoryLayout<Value>.size
      load = { $0.loadUnaligned(as: Value.self) }
      store = { $2.storeBytes(of: try PlanCache.plan(for: Value.self).decode($0, from: $1), as: Value.self) }
    }
  }

  private static let types: [String: ScalarType] = [
    "c": .init(Int8.self), "C": .init(UInt8.self), "s": .init(Int16.self), "S": .init(UInt16.self),
    "i": .init(Int32.self),
    "I": .init(UInt32.self), "l": .init(Int32.self), "L": .init(UInt32.self), "q": .init(Int64.self),
    "Q": .init(UInt64.self),
    "f": .init(Float.self), "d": .init(Double.self), "B": .init(Bool.self),
  ]
}

extension NSValue {
  var typeEncoding: String { String(cString: objCType) }
}

extension ByteView {
  @inline(__always)
  static func lending<Result>(_ uuid: UUID, to body: (ByteView) -> Result) -> Result {
    withUnsafeBytes(of: uuid.uuid) { body(ByteView($0.baseAddress, count: $0.count)) }
  }

  var uuid: UUID {
    precondition(count == 16)
    return UUID(uuid: base.loadUnaligned(as: uuid_t.self))
  }
}
