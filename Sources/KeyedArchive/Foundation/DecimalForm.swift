// `Decimal` is stored as an `NSDecimalNumber`. The mantissa is eight 16-bit words, the least significant first. Only
// the first `length` words are meaningful, and the rest can hold anything.
extension Decimal: FoundationValue {
  static var family: FoundationClass.Family { .decimal }

  init(stored node: Node, in reader: ArchiveReader) throws {
    let bytes = [UInt8](try reader.data(reader.requiredField("NS.mantissa", of: node)).prefix(17))
    let byteOrder: Int = try reader.field("NS.mantissa.bo", of: node).map(reader.integer) ?? 1
    guard bytes.count == 16, byteOrder == 1 || byteOrder == 2 else { throw Self.invalid }
    let high = byteOrder == 1 ? 1 : 0
    try self.init(
      words: (0..<8).map { UInt16(bytes[2 * $0 + high]) << 8 | UInt16(bytes[2 * $0 + 1 - high]) },
      length: reader.integer(reader.requiredField("NS.length", of: node)),
      exponent: reader.integer(reader.requiredField("NS.exponent", of: node)),
      isNegative: reader.bool(reader.requiredField("NS.negative", of: node)))
  }

  init(plain node: Node, in session: DecodingSession) throws {
    let reader = session.reader
    if node.kind == .integer || node.kind == .real || node.isString {
      let text = node.kind == .real ? "\(try reader.double(node))" : try reader.keyText(node)
      // `Decimal(string:)` ignores whatever follows a valid prefix, so check the whole text with `Double` first.
      guard text.utf8.count <= 256, let rough = Double(text), !text.lowercased().contains("x"),
        let value = rough.isNaN ? .nan : Decimal(string: text)
      else { throw reader.mismatch(node, expected: "a Decimal") }
      self = value
      return
    }
    guard let mantissa = try reader.member("mantissa", of: node) else {
      throw reader.mismatch(node, expected: "a Decimal")
    }
    try self.init(
      words: reader.map(reader.elements(of: mantissa), reader.integer),
      length: reader.integer(reader.requiredMember("length", of: node)),
      exponent: reader.integer(reader.requiredMember("exponent", of: node)),
      isNegative: reader.bool(reader.requiredMember("isNegative", of: node)))
  }

  private init(words: [UInt16], length: Int, exponent: Int8, isNegative: Bool) throws {
    guard words.count == 8, (0...8).contains(length) else { throw Self.invalid }
    let mantissa = words.prefix(length).reversed().reduce(UInt128(0)) { $0 << 16 | UInt128($1) }
    guard mantissa > 0 else {
      self = length == 0 && isNegative ? .nan : .zero
      return
    }
    guard let value = Decimal(string: "\(isNegative ? "-" : "")\(mantissa)e\(exponent)") else { throw Self.invalid }
    self = value
  }

  func putFields(in writer: ArchiveWriter) throws {
    guard let mantissa = isNaN ? 0 : UInt128(significand.magnitude.description) else { throw Self.invalid }
    let bytes = Data((0..<16).map { UInt8(truncatingIfNeeded: mantissa >> (8 * $0)) })
    writer.put("NS.mantissa", try writer.data(bytes))
    writer.put("NS.mantissa.bo", try writer.integer(1))
    writer.put("NS.exponent", try writer.integer(isNaN ? 0 : exponent))
    writer.put("NS.length", try writer.integer((143 - mantissa.leadingZeroBitCount) / 16))
    writer.put("NS.negative", writer.bool(isNaN || self < 0))
    writer.put("NS.compact", writer.bool(!mantissa.isMultiple(of: 10)))
  }
}
