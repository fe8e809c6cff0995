#if canImport(CoreGraphics)
  import CoreGraphics
#endif

/// A struct, such as a range or a point, that is stored as an `NSValue`. The number under `NS.special` says which
/// struct.
protocol SpecialValue: FoundationValue, SendableMetatype {
  static var special: Int { get }
  init(fields node: Node, in reader: ArchiveReader) throws
  init(boxed: NSValue)
  var boxed: NSValue { get }
  func putSpecialFields(in writer: ArchiveWriter) throws
}

extension SpecialValue {
  static var family: FoundationClass.Family { .value }

  init(stored node: Node, in reader: ArchiveReader) throws {
    guard try reader.field("NS.special", of: node).map(reader.integer) == Self.special else {
      throw ArchiveError(.typeMismatch, "the stored NSValue does not hold a \(Self.self)")
    }
    try self.init(fields: node, in: reader)
  }

  /// Reads the text alone, as Apple's keyed calls for points, sizes and rectangles store it, or else the `Codable`
  /// form.
  init(plain node: Node, in session: DecodingSession) throws {
    self = try node.isString ? Self(fields: node, in: session.reader) : Self(decoding: node, in: session)
  }

  func putFields(in writer: ArchiveWriter) throws {
    writer.put("NS.special", try writer.integer(Self.special))
    try putSpecialFields(in: writer)
  }

  /// Parses exactly `count` numbers from text such as `{{0, 0}, {4, 3}}`, which is either the node or its field `key`.
  fileprivate static func numbers(_ count: Int, _ key: StaticString, of node: Node, in reader: ArchiveReader) throws
    -> [Double]
  {
    let text = try reader.string(node.isString ? node : reader.requiredField(key, of: node))
    guard text.utf8.count <= 2048 else { throw invalid }
    let parts = text.split { "{}, ".contains($0) }
    let numbers = parts.compactMap(Double.init)
    guard parts.count == count, numbers.count == count else { throw invalid }
    return numbers
  }
}

extension NSValue {
  private static let specialTypes: [(type: any SpecialValue.Type, objCType: String)] = {
    let everywhere: [any SpecialValue] = [NSRange(location: 0, length: 0), CGPoint.zero, CGSize.zero, CGRect.zero]
    #if os(macOS) || !canImport(Darwin)
      let samples = everywhere + [NSEdgeInsets()]
    #else
      let samples = everywhere
    #endif
    return samples.map { (type(of: $0), $0.boxed.typeEncoding) }
  }()

  private static var unknownContents: ArchiveError {
    ArchiveError(.unsupported, "an NSValue must hold a range, point, size, rectangle or edge insets")
  }

  static func special(stored node: Node, in reader: ArchiveReader) throws -> any SpecialValue {
    let special: Int? = try reader.field("NS.special", of: node).map(reader.integer)
    guard let known = specialTypes.first(where: { $0.type.special == special }) else { throw unknownContents }
    return try known.type.init(fields: node, in: reader)
  }

  func special() throws -> any SpecialValue {
    guard let known = Self.specialTypes.first(where: { $0.objCType == typeEncoding }) else {
      throw Self.unknownContents
    }
    return known.type.init(boxed: self)
  }
}

extension NSRange: SpecialValue {
  static var special: Int { 4 }

  init(fields node: Node, in reader: ArchiveReader) throws {
    try self.init(
      location: reader.integer(reader.requiredField("NS.rangeval.location", of: node)),
      length: reader.integer(reader.requiredField("NS.rangeval.length", of: node)))
  }

  init(boxed: NSValue) { self = boxed.rangeValue }

  var boxed: NSValue { NSValue(range: self) }

  func putSpecialFields(in writer: ArchiveWriter) throws {
    writer.put("NS.rangeval.location", try writer.box(writer.integer(location)).leaf)
    writer.put("NS.rangeval.length", try writer.box(writer.integer(length)).leaf)
  }
}

extension CGPoint: SpecialValue {
  static var special: Int { 1 }

  init(fields node: Node, in reader: ArchiveReader) throws {
    let numbers = try Self.numbers(2, "NS.pointval", of: node, in: reader)
    self.init(x: numbers[0], y: numbers[1])
  }

  init(boxed: NSValue) { self = boxed.pointValue }

  var boxed: NSValue { NSValue(point: self) }

  func putSpecialFields(in writer: ArchiveWriter) throws {
    writer.put("NS.pointval", try writer.string("{\(x), \(y)}").leaf)
  }
}

extension CGSize: SpecialValue {
  static var special: Int { 2 }

  init(fields node: Node, in reader: ArchiveReader) throws {
    let numbers = try Self.numbers(2, "NS.sizeval", of: node, in: reader)
    self.init(width: numbers[0], height: numbers[1])
  }

  init(boxed: NSValue) { self = boxed.sizeValue }

  var boxed: NSValue { NSValue(size: self) }

  func putSpecialFields(in writer: ArchiveWriter) throws {
    writer.put("NS.sizeval", try writer.string("{\(width), \(height)}").leaf)
  }
}

extension CGRect: SpecialValue {
  static var special: Int { 3 }

  init(fields node: Node, in reader: ArchiveReader) throws {
    let numbers = try Self.numbers(4, "NS.rectval", of: node, in: reader)
    self.init(x: numbers[0], y: numbers[1], width: numbers[2], height: numbers[3])
  }

  init(boxed: NSValue) { self = boxed.rectValue }

  var boxed: NSValue { NSValue(rect: self) }

  func putSpecialFields(in writer: ArchiveWriter) throws {
    writer.put(
      "NS.rectval", try writer.string("{{\(origin.x), \(origin.y)}, {\(size.width), \(size.height)}}").leaf)
  }
}

// iOS has no NSEdgeInsets.
#if os(macOS) || !canImport(Darwin)
  extension NSEdgeInsets: SpecialValue {
    static var special: Int { 12 }

    init(fields node: Node, in reader: ArchiveReader) throws {
      func edge(_ key: StaticString) throws -> CGFloat {
        CGFloat(try reader.double(reader.requiredField(key, of: node)))
      }
      try self.init(
        top: edge("NS.edgeval.top"), left: edge("NS.edgeval.left"), bottom: edge("NS.edgeval.bottom"),
        right: edge("NS.edgeval.right"))
    }

    init(boxed: NSValue) { self = boxed.edgeInsetsValue }

    var boxed: NSValue { NSValue(edgeInsets: self) }

    func putSpecialFields(in writer: ArchiveWriter) {
      for (edge, value) in [("top", top), ("left", left), ("bottom", bottom), ("right", right)] {
        writer.put("NS.edgeval." + edge, writer.plist.real(Double(value)))
      }
    }
  }
#endif

extension ArchiveReader {
  /// The stored text of an `NSValue` that holds a point, size or rectangle, or nil for any other.
  func geometryText(of node: Node) throws -> Node? {
    try field("NS.pointval", of: node) ?? field("NS.sizeval", of: node) ?? field("NS.rectval", of: node)
  }
}
