import TestSupport
import Testing

@Suite struct WritingTests {
  static let sample = PlistValue.dictionary([
    "text": .string("a\r\nb\r<&>]]> é 😀\t "), "limits": .array([.unsignedInteger(.max), .integer(.min), .integer(0)]),
    "reals": .array([.real(0.1), .real(-0.0), .real(.leastNonzeroMagnitude), .real(.infinity)]),
    "data": .data(Data(0...255)),
    "date": .date(Date(timeIntervalSinceReferenceDate: -86_401)), "\u{E9}": .bool(true), "e\u{301}": .bool(false),
  ])

  @Test func keysThatAreNotTextHaveOneOrder() throws {
    let dates = [Double.nan, .infinity, 0.25, 0.5].map { PlistValue.date(Date(timeIntervalSinceReferenceDate: $0)) }
    let keys = dates + [.data(Data([1])), .data(Data([2])), .integer(-1), .unsignedInteger(.max), .bool(true), .null]
    let entries = keys.enumerated().map { (key: $1, value: PlistValue.integer(Int64($0))) }
    let data = try PlistValue.dictionary(PlistDictionary(entries)).encoded(as: .binary)
    let isSame = try PlistValue(data: data) == .dictionary(PlistDictionary(entries))
    #expect(try isSame && PlistValue.dictionary(PlistDictionary(entries.reversed())).encoded(as: .binary) == data)
  }

  @Test(arguments: ArchiveFormat.allCases)
  func othersReadTheSameValues(format: ArchiveFormat) throws {
    let data = try Self.sample.encoded(as: format)
    #expect(try PlistValue(data: data) == Self.sample)
    let copy = try Child.python(
      "sys.stdout.buffer.write(plistlib.dumps(plistlib.loads(sys.stdin.buffer.read()), fmt=plistlib.FMT_BINARY))",
      input: data)
    #expect(try PlistValue(data: copy.data) == Self.sample)
    #expect(try Child.run("plutil", "-lint", Scratch().write(data, to: "a.plist")).status == 0)
  }

  @Test func aDateOfNegativeZeroSurvivesXML() throws {
    let date = PlistValue.date(Date(timeIntervalSinceReferenceDate: -0.0))
    #expect(try PlistValue(data: date.encoded(as: .xml)) == date)
  }

  @Test func controlCharactersInXMLAreReadByFoundation() throws {
    let text = "a\u{1}\u{1B}\r\u{FFFF}z"
    let data = try PlistValue.array([.string(text)]).encoded(as: .xml)
    #expect(try PropertyListSerialization.propertyList(from: data, format: nil) as? [String] == [text])
    #expect(try PlistValue(data: data) == .array([.string(text)]))
  }

  @Test(arguments: [(700_000_000.25, "2023-03-08T20:26:40Z"), (-0.5, "2000-12-31T23:59:59Z")])
  func xmlHasWholeSeconds(seconds: Double, text: String) throws {
    let data = try PlistValue.date(Date(timeIntervalSinceReferenceDate: seconds)).encoded(as: .xml)
    #expect(String(decoding: data, as: UTF8.self).contains("<date>\(text)</date>"))
  }

  @Test(arguments: [
    (-63_145_526_400, "0000-01-01T00:00:00Z"), (-63_140_428_800, "0000-02-29T00:00:00Z"),
    (-63_113_904_001, "0000-12-31T23:59:59Z"), (-13_198_032_000, "1582-10-10T00:00:00Z"),
    (-12_622_780_801, "1600-12-31T23:59:59Z"), (12_622_780_800, "2401-01-01T00:00:00Z"),
    (252_423_993_599, "9999-12-31T23:59:59Z"),
  ])
  func datesAreGregorianInEveryYear(seconds: Double, text: String) throws {
    let date = PlistValue.date(Date(timeIntervalSinceReferenceDate: seconds))
    let data = try date.encoded(as: .xml)
    #expect(String(decoding: data, as: UTF8.self).contains("<date>\(text)</date>"))
    #expect(try PlistValue(data: data) == date)
  }

  @Test(arguments: [-63_145_526_401, 252_423_993_600, -0x1p63, 0x1p63, .infinity, Double.nan])
  func xmlHasNoDateBeyondFourDigits(seconds: Double) {
    let date = PlistValue.date(Date(timeIntervalSinceReferenceDate: seconds))
    #expect(failure { try date.encoded(as: .xml) }?.kind == .unsupported)
  }

  @Test func nullCharacterInXMLIsReadByFoundation() throws {
    let data = try PlistValue.array([.string("a\0b")]).encoded(as: .xml)
    #expect(try PropertyListSerialization.propertyList(from: data, format: nil) as? [String] == ["a\0b"])
  }

  @Test(arguments: [
    PlistValue.null, .set([]), .date(Date(timeIntervalSinceReferenceDate: 1e12)), .dictionary(["CF$UID": .integer(1)]),
    .dictionary(PlistDictionary([(.integer(1), .bool(true))])),
  ])
  func whatXMLCannotCarryIsRefused(value: PlistValue) throws {
    #expect(failure { try value.encoded(as: .xml) }?.remedy == "Use the binary format.")
    #expect(try PlistValue(data: value.encoded(as: .binary)) == value)
  }

  @Test(arguments: ArchiveFormat.allCases)
  func theOrderOfEntriesDoesNotChangeTheBytes(format: ArchiveFormat) throws {
    let entries = (0..<50).map { (PlistValue.string("k\($0)"), PlistValue.integer($0)) }
    let forwards = PlistDictionary(entries)
    let backwards = PlistDictionary(entries.reversed())
    #expect(
      try PlistValue.dictionary(forwards).encoded(as: format) == PlistValue.dictionary(backwards).encoded(as: format))
  }

  @Test(arguments: ArchiveFormat.allCases)
  func randomTreesComeBack(format: ArchiveFormat) throws {
    var random = SeededGenerator(seed: 5)
    func text() -> String {
      String(
        String.UnicodeScalarView(
          (0..<random.below(20)).compactMap { _ in Unicode.Scalar(random.below(random.pick([128, 0x11000]))) }))
    }
    func tree(depth: Int) -> PlistValue {
      switch random.below(depth == 0 ? 6 : 9) {
      case 0: .string(text())
      case 1: .integer(Int64(truncatingIfNeeded: random.next()) >> random.below(64))
      case 2: .real(Double(bitPattern: random.next()))
      case 3: .data(random.bytes(random.below(100)))
      case 4: .date(Date(timeIntervalSinceReferenceDate: Double(random.below(300_000_000_000) - 63_000_000_000)))
      case 5: .uid(UInt32(truncatingIfNeeded: random.next() >> random.below(64)))
      case 6: .array((0..<random.below(20)).map { _ in tree(depth: depth - 1) })
      default:
        .dictionary(PlistDictionary((0..<random.below(16)).map { _ in (.string(text()), tree(depth: depth - 1)) }))
      }
    }
    for _ in 0..<60 {
      let value = tree(depth: 3)
      #expect(try PlistValue(data: value.encoded(as: format)) == value)
    }
  }
}
