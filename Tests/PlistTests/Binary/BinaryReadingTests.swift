import TestSupport
import Testing

@Suite struct BinaryReadingTests {
  @Test(arguments: [1, 2, 3, 4, 5, 8, 16], [1, 2, 3, 4, 7, 8])
  func anyWidths(offsetWidth: Int, referenceWidth: Int) throws {
    let array = [0xA2] + bigEndian(1, width: referenceWidth) + bigEndian(2, width: referenceWidth)
    let data = Data(
      objects: [array, [0x10, 7], [0x51, 0x78]], offsetWidth: offsetWidth, referenceWidth: referenceWidth)
    #expect(try PlistValue(data: data) == .array([.integer(7), .string("x")]))
  }

  static let forms: [([[UInt8]], PlistValue)] = [
    ([[0x14] + bigEndian(0, width: 8) + bigEndian(-1, width: 8)], .unsignedInteger(.max)),
    ([[0x14] + bigEndian(-5, width: 16)], .integer(-5)),
    ([[0x12, 0xFF, 0xFF, 0xFF, 0xFF]], .integer(4_294_967_295)),
    ([[0x22, 0x3F, 0xC0, 0, 0]], .real(1.5)),
    ([[0xC2, 1, 2], [9], [0]], .set([.bool(true), .null])),
    ([[0x62, 0xD8, 0x3D, 0xDE, 0x00]], .string("😀")),
    ([[0x81, 1, 0]], .uid(256)),
  ]

  @Test(arguments: forms)
  func formsOfValues(objects: [[UInt8]], value: PlistValue) throws {
    #expect(try PlistValue(data: Data(objects: objects)) == value)
  }

  static let faults: [([[UInt8]], String)] = [
    ([[0xA1, 0]], "contains itself"), ([[0xA1, 1], [0xD1, 2, 0], [0x50]], "contains itself"),
    ([[0xA1, 9]], "reference is out of range"), ([[0x45, 1]], "length is out of range"),
    ([[0x4F, 0x13] + bigEndian(.max, width: 8)], "length is out of range"),
    ([[0xAF, 0x12, 0x7F, 0xFF, 0xFF, 0xFF]], "length is out of range"), ([[0x5F, 0x51, 1]], "not an integer"),
    ([[0x70]], "unknown type"), ([[0x51, 0xFF]], "text is invalid"),
    ([[0x14, 1] + bigEndian(0, width: 15)], "64 bits"), ([[0xD1, 1, 1], [0xA0]], "key is a container"),
  ]

  @Test(arguments: faults)
  func faultsAreNamedWithTheirPlace(objects: [[UInt8]], cause: String) throws {
    let error = try #require(failure { try PlistValue(data: Data(objects: objects)) })
    #expect(error.kind == .corrupt && error.message.contains(cause) && error.message.contains("at byte"))
  }

  @Test func offsetOutOfRange() {
    var data = Data(objects: [[9]])
    data[9] = 0x7F
    #expect(failure { try PlistValue(data: data) }?.message.contains("offset is out of range, at byte 9") == true)
  }

  @Test func everyTruncationThrows() throws {
    let data = try Archiver().encode(["a": [1.5, 2], "b": []])
    for length in 0..<data.count {
      #expect(failure { try PlistValue(data: data.prefix(length)) }?.kind == .corrupt)
      #expect(failure { try Unarchiver().decode([String: [Double]].self, from: data.prefix(length)) }?.kind == .corrupt)
    }
  }

  @Test func exponentialSharingIsRefused() {
    let bomb = Data(objects: (1...60).map { [0xA2, $0, $0] } + [[9]])
    #expect(failure { try PlistValue(data: bomb) }?.kind == .limit)
    #expect(failure { try Unarchiver().decode(NSArray.self, from: bomb) }?.kind == .limit)
    #expect(throws: Never.self) { try PlistValue(data: Data(objects: (1...10).map { [0xA2, $0, $0] } + [[9]])) }
  }

  @Test func nestingIsLimited() {
    func nested(_ depth: Int) -> Data {
      Data(objects: (1..<depth).map { [0xA1] + bigEndian($0, width: 2) } + [[0xA0]], referenceWidth: 2)
    }
    #expect(throws: Never.self) { try PlistValue(data: nested(512)) }
    #expect(failure { try PlistValue(data: nested(513)) }?.kind == .limit)
  }

  @Test func sizeIsLimitedBothWays() throws {
    let value = PlistValue.data(Data(count: 2000))
    let small = ArchiveLimits(maxSize: 1000)
    for format in ArchiveFormat.allCases {
      #expect(failure { try value.encoded(as: format, limits: small) }?.kind == .limit)
      #expect(failure { try PlistValue(data: value.encoded(as: format), limits: small) }?.kind == .limit)
    }
  }
}
