// Index sets, index paths and attribute runs pack their numbers as varints: seven bits in each byte, the lowest first.
extension ArchiveWriter {
  func packed(_ numbers: [Int]) throws -> Leaf {
    var bytes = Data()
    for number in numbers {
      var rest = UInt(bitPattern: number)
      while rest >= 0x80 {
        bytes.append(UInt8(truncatingIfNeeded: rest) | 0x80)
        rest >>= 7
      }
      bytes.append(UInt8(rest))
    }
    return try object(FoundationClass(.data, isMutable: true)) { put("NS.data", try data(bytes)) }.leaf
  }
}

extension ArchiveReader {
  func unpacked(_ node: Node) throws -> [Int] {
    let bytes = try data(node)
    try charge(values: bytes.count)
    var numbers: [Int] = []
    var number: UInt = 0
    var shift: UInt = 0
    for byte in bytes {
      guard shift < 63 || byte <= 1 else { throw ArchiveError.malformed("a packed number is too large") }
      number |= UInt(byte & 0x7F) << shift
      shift += 7
      guard byte < 0x80 else { continue }
      numbers.append(Int(bitPattern: number))
      number = 0
      shift = 0
    }
    guard shift == 0 else { throw ArchiveError.malformed("a packed number is truncated") }
    return numbers
  }
}

extension IndexSet: FoundationValue {
  static var family: FoundationClass.Family { .indexSet }

  /// The most ranges that an index set may have. Foundation takes linear time for each insertion, so building one is
  /// quadratic.
  private static var maxRanges: Int { 32_768 }

  init(stored node: Node, in reader: ArchiveReader) throws {
    let count: Int = try reader.field("NSRangeCount", of: node).map(reader.integer) ?? 0
    var numbers: [Int] = []
    if let packed = try reader.field("NSRangeData", of: node) {
      numbers = try reader.unpacked(packed)
    } else if count == 1 {
      numbers = try [reader.requiredField("NSLocation", of: node), reader.requiredField("NSLength", of: node)].map(
        reader.integer)
    }
    guard numbers.count.isMultiple(of: 2), numbers.count / 2 == count else { throw Self.invalid }
    try self.init(locationsAndLengths: numbers, in: reader)
  }

  init(plain node: Node, in session: DecodingSession) throws {
    let reader = session.reader
    guard let ranges = try reader.member("indexes", of: node) else {
      throw reader.mismatch(node, expected: "an IndexSet")
    }
    let numbers: [[Int]] = try reader.map(reader.elements(of: ranges)) {
      try [reader.requiredMember("location", of: $0), reader.requiredMember("length", of: $0)].map(reader.integer)
    }
    try self.init(locationsAndLengths: numbers.flatMap(\.self), in: reader)
  }

  private init(locationsAndLengths numbers: [Int], in reader: ArchiveReader) throws {
    guard numbers.count / 2 <= Self.maxRanges else { throw Self.tooManyRanges }
    try reader.charge(values: numbers.count * numbers.count / 16_384)
    let ranges = try stride(from: 0, to: numbers.count, by: 2).map { position in
      let start = numbers[position]
      let length = numbers[position + 1]
      guard start >= 0, length >= 0, length <= Int.max - start else { throw Self.invalid }
      return start..<start + length
    }
    let set = NSMutableIndexSet()
    for range in ranges.sorted(by: { $0.lowerBound < $1.lowerBound }) where !range.isEmpty {
      set.add(in: NSRange(range))
    }
    self = set as IndexSet
  }

  func putFields(in writer: ArchiveWriter) throws {
    let ranges = Array(rangeView)
    guard ranges.count <= Self.maxRanges else { throw Self.tooManyRanges }
    writer.put("NSRangeCount", try writer.integer(ranges.count))
    if ranges.count == 1 {
      writer.put("NSLocation", try writer.integer(ranges[0].lowerBound))
      writer.put("NSLength", try writer.integer(ranges[0].count))
    } else if ranges.count > 1 {
      writer.put("NSRangeData", try writer.packed(ranges.flatMap { [$0.lowerBound, $0.count] }))
    }
  }

  private static var tooManyRanges: ArchiveError {
    ArchiveError(.limit, "an index set has more than \(maxRanges) ranges", remedy: "Store the indexes in an array.")
  }
}

extension IndexPath: FoundationValue {
  static var family: FoundationClass.Family { .indexPath }

  init(stored node: Node, in reader: ArchiveReader) throws {
    let length: Int = try reader.field("NSIndexPathLength", of: node).map(reader.integer) ?? 0
    var indexes: [Int] = []
    if let packed = try reader.field("NSIndexPathData", of: node) {
      indexes = try reader.unpacked(packed)
    } else if length == 1 {
      indexes = [try reader.integer(reader.requiredField("NSIndexPathValue", of: node))]
    }
    guard indexes.count == length else { throw Self.invalid }
    self.init(indexes: indexes)
  }

  func putFields(in writer: ArchiveWriter) throws {
    writer.put("NSIndexPathLength", try writer.integer(count))
    if count == 1 {
      writer.put("NSIndexPathValue", try writer.integer(self[0]))
    } else if count > 1 {
      writer.put("NSIndexPathData", try writer.packed(Array(self)))
    }
  }
}
