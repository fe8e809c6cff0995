import TestSupport
import Testing

@Archivable private struct Field<Value> { var value: Value }

@Suite struct ValueTests {
  /// Alone, in a collection and as a property, since each has its own stored form.
  private func check<Value: Equatable>(_ values: Value..., place: SourceLocation = #_sourceLocation) throws {
    for format in ArchiveFormat.allCases {
      #expect(try roundTrip(values, format) == values, sourceLocation: place)
      for value in values {
        #expect(try roundTrip(value, format) == value, sourceLocation: place)
        #expect(try roundTrip(Field(value: value), format).value == value, sourceLocation: place)
      }
    }
  }

  @Test func whatFollowsTheSystemGoesOnDoingSo() throws {
    let zones = [TimeZone.autoupdatingCurrent, .current]
    let locales = [Locale.autoupdatingCurrent, .current]
    #expect(try roundTrip(zones).map { $0 == .autoupdatingCurrent } == [true, false])
    #expect(try roundTrip(locales).map { $0 == .autoupdatingCurrent } == [true, false])
  }

  @Test func integersToTheirLimits() throws {
    func limits<Number: FixedWidthInteger>(_: Number.Type) throws { try check(Number.min, 0, Number.max) }
    let types: [any FixedWidthInteger.Type] = [
      Int.self, Int8.self, Int16.self, Int32.self, Int64.self, UInt.self, UInt8.self, UInt16.self, UInt32.self,
      UInt64.self,
    ]
    for type in types { try limits(type) }
  }

  @Test(arguments: ArchiveFormat.allCases)
  func reals(format: ArchiveFormat) throws {
    try check(0.1, .pi, .greatestFiniteMagnitude, .leastNonzeroMagnitude, -Double.infinity)
    try check(Float(0.1), .greatestFiniteMagnitude, .leastNonzeroMagnitude, .infinity)
    try check(CGFloat(0.1))
    #expect(
      try roundTrip(Double.nan, format).isNaN && roundTrip(Float.nan, format).isNaN
        && roundTrip(Decimal.nan, format).isNaN)
    #expect(try roundTrip(-0.0, format).sign == .minus)
  }

  @Test func numbersThatDoNotFitThrow() throws {
    #expect(failure { try reread(256, as: UInt8.self) }?.kind == .typeMismatch)
    #expect(failure { try reread(-1, as: UInt.self) }?.kind == .typeMismatch)
    #expect(failure { try reread(UInt64.max, as: Int64.self) }?.kind == .typeMismatch)
    #expect(failure { try reread(1.5, as: Int.self) }?.kind == .typeMismatch)
    #expect(failure { try reread(1e300, as: Float.self) }?.kind == .typeMismatch)
    #expect(failure { try reread(Int.max, as: Double.self) }?.kind == .typeMismatch)
    #expect(failure { try reread(2, as: Bool.self) }?.kind == .typeMismatch)
    #expect(failure { try reread("1", as: Int.self) }?.kind == .typeMismatch)
    #expect(failure { try reread(Int128.max, as: Int.self) }?.kind == .typeMismatch)
    #expect(try reread(Float(1.5), as: Double.self) == 1.5)
  }

  @Test func aCharacterIsTextOfLengthOne() throws {
    try check(Character("a"), "\r\n", "👩‍👩‍👧")
    try check([Character("b"): 2, "a": 1])
    #expect(try reread(Character("é"), as: String.self) == "é")
    for text in ["", "ab"] { #expect(failure { try reread(text, as: Character.self) }?.kind == .typeMismatch) }
  }

  @Test func aValueThatIsTooLargeIsNamed() {
    let archiver = Archiver(limits: ArchiveLimits(maxSize: 1000))
    let text = String(repeating: "a", count: 2000)
    #expect(failure { try archiver.encode([Field(value: text)]) }?.path == "[0].value")
    #expect(failure { try archiver.encode(Field(value: [text])) }?.path == "value")
  }

  @Test func foundationValues() throws {
    try check(true, false)
    try check(Decimal(0), Decimal(-12345) / 1000, .greatestFiniteMagnitude, .leastNonzeroMagnitude, .pi, 1000)
    try check(Date(timeIntervalSinceReferenceDate: 0.123456789), .distantPast, .distantFuture)
    try check(
      #require(URL(string: "b?c=%20", relativeTo: URL(string: "https://example.com/a/"))), URL(filePath: "/a b/é"))
    try check(UUID())
    try check(Data(), Data(0...255))
    try check(#require(TimeZone(identifier: "Europe/Lisbon")), #require(TimeZone(secondsFromGMT: 5400)), .gmt)
    try check(Locale(identifier: "pt_PT"))
    try check(IndexSet(), IndexSet(3...9), IndexSet([1, 200, 70_000]))
    try check(IndexPath(), [4], [1, 300, 2])
    try check(NSRange(location: 3, length: 4))
    try check(CGRect(x: 0.1, y: -2, width: 3e20, height: 4))
    try check(CGPoint(x: 1, y: 2))
    try check(CGSize(width: 1, height: 2))
  }

  @Test func optionalsAndCollections() throws {
    try check(Int??.none, .some(nil), 1)
    try check([nil, "a"] as [String?], [])
    try check([1: "a", -2: "b"], [:])
    try check([UUID(): [1.5]])
    try check([[1, 2]: Set(["x", "y"])])
    try check(["a": nil, "b": 1] as [String: Int?])
  }

  @Test func textOfEveryShortLengthIsStoredOnce() throws {
    for length in 0..<40 {
      let text = String("abcdefghijklmnopqrstuvwxyz0123456789ABCD".prefix(length))
      var onTheHeap = String()
      onTheHeap.reserveCapacity(100)
      onTheHeap += text
      try check([text, text + "\0", text + "é"])
      #expect(try Archiver().encode([text, onTheHeap]) == Archiver().encode([text, text]))
    }
  }

  @Test func textThatLooksLikeTheFormat() throws {
    try check("$null", "", "$class", "a\r\n\0é😀")
    try check(String?.some("$null"), nil)
    try check(["CF$UID": 1], ["$class": 1, "$null": 2, "$$x": 3])
  }

  @Test(arguments: ArchiveFormat.allCases)
  func foundationClassesKeepTheirMutability(format: ArchiveFormat) throws {
    let styled = NSMutableAttributedString(string: "hello")
    styled.addAttribute(.init("size"), value: 12, range: NSRange(location: 1, length: 2))
    let objects: [NSObject] = [
      NSString(string: "a"), NSMutableString(string: "a"), NSData(data: Data([1])), NSMutableData(data: Data([1])),
      NSArray(array: [1, "a"]), NSMutableArray(array: [1, "a"]),
      NSDictionary(dictionary: ["a": 1, "b": "c", "d": 2.5]),
      NSMutableDictionary(dictionary: [1: "a", 2: "b"]), NSSet(array: [1, 2]), NSMutableSet(array: ["a"]),
      NSOrderedSet(array: [2, 1]),
      NSMutableOrderedSet(array: [2, 1]), NSCountedSet(array: [1, 1, 2]), NSAttributedString(attributedString: styled),
      styled,
      NSIndexSet(index: 3), NSMutableIndexSet(index: 3), NSIndexPath(index: 2), NSDate(timeIntervalSince1970: 1.5),
      NSUUID(),
      NSURL(fileURLWithPath: "/a"), NSDecimalNumber(string: "1.25"), NSNull(), NSNumber(value: UInt64.max),
      NSValue(range: NSRange(location: 1, length: 2)),
      NSValue(edgeInsets: NSEdgeInsets(top: 1, left: 2, bottom: 3, right: 4)),
      NSLocale(localeIdentifier: "ja_JP"), TimeZone.gmt as NSTimeZone,
    ]
    for object in objects {
      let copy = try roundTrip(object, format, allowing: [type(of: object)])
      // Apple's Foundation picks a private subclass by how an object was made.
      let isSameClass =
        Machine.isLinux ? type(of: copy) == type(of: object) : copy.classForCoder == object.classForCoder
      #expect(copy == object && isSameClass, "\(type(of: object))")
    }
  }

  @Test func mutableMembersStayMutableAndShared() throws {
    let inner = NSMutableArray(array: [1])
    let copy = try roundTrip(Field(value: [inner, inner])).value
    copy[0].add(2)
    #expect(copy[1].count == 2)
    let nested = try Archiver().encode(NSDictionary(dictionary: ["list": inner, "text": NSMutableString(string: "a")]))
    let graph = try ArchiveGraph(data: Archiver().encode(Unarchiver().decode(NSDictionary.self, from: nested)))
    #expect(try graph == ArchiveGraph(data: nested))
  }

  @Test func untypedValues() throws {
    let copy = try roundTrip(
      ["n": 1, "s": "a", "list": [1.5, true] as [Any], "when": Date.distantPast] as [String: Any])
    #expect(copy["n"] as? Int == 1 && copy["s"] as? String == "a" && copy["when"] as? Date == .distantPast)
    #expect((copy["list"] as? [Any])?.first as? Double == 1.5)
  }

  @Test func keysThatSwiftWouldMergeThrow() throws {
    let data = try PlistValue.dictionary(["\u{E9}": .integer(1), "e\u{301}": .integer(2)]).encoded(as: .xml)
    #expect(
      failure { try Unarchiver().decode([String: Int].self, from: data) }?.message.contains("would be lost") == true)
  }

  @Test func equalInputGivesEqualBytesInEveryProcess() throws {
    let outputs = try (0..<3).map { _ in try Child([Child.product("StoreWorker"), "hashed", "memory:"]).succeed().data }
    #expect(Set(outputs).count == 1 && DataFormat(detecting: outputs[0]) == .binary)
  }
}
