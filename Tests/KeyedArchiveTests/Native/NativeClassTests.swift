import TestSupport
import Testing

private struct Holder<Value: Codable & Equatable>: Codable { let value: Value }

#if canImport(ObjectiveC)
  @objc(NativeClassBooking)
#endif
private final class Booking: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let interval: DateInterval?

  init(_ interval: DateInterval) { self.interval = interval }
  init?(coder: NSCoder) { interval = coder.decodeObject(of: NSDateInterval.self, forKey: "when") as DateInterval? }
  func encode(with coder: NSCoder) { coder.encode(interval, forKey: "when") }
}

@Suite struct NativeClassTests {
  private let interval = DateInterval(start: Date(timeIntervalSinceReferenceDate: 5), duration: 60)
  private let name = {
    var name = PersonNameComponents()
    name.givenName = "Ann"
    name.nickname = "A"
    return name
  }()
  private let calendar = {
    var calendar = Calendar(identifier: .islamicCivil)
    calendar.firstWeekday = 3
    calendar.timeZone = .gmt
    calendar.locale = Locale(identifier: "pt_PT")
    return calendar
  }()

  @Test func eachClassLoadsAsItselfAndAsItsTwin() throws {
    func check<Twin: Equatable, Object: NSObject>(_ twin: Twin, _ object: Object, back: (Object) -> Twin) throws {
      #expect(try back(roundTrip(object)) == twin && roundTrip(twin) == twin)
      #expect(try reread(object, as: Twin.self) == twin && back(reread(twin, as: Object.self)) == twin)
      #expect(try (reread(object, as: NSObject.self) as? Object).map(back) == twin)
      #expect(try reread([object], as: [Any].self, allowing: [Twin.self])[0] as? Twin == twin)
    }
    let parts = DateComponents(calendar: calendar, timeZone: .gmt, year: 2020, minute: 0)
    let turn = AffineTransform(rotationByDegrees: 10)
    let miles = Measurement(value: 2, unit: UnitLength.miles)
    let fuel = Measurement(value: 30, unit: UnitFuelEfficiency.milesPerGallon)
    let letters = CharacterSet(charactersIn: "a😀")
    try check(interval, interval as NSDateInterval) { $0 as DateInterval }
    try check(name, name as NSPersonNameComponents) { $0 as PersonNameComponents }
    try check(calendar, calendar as NSCalendar) { $0 as Calendar }
    try check(parts, parts as NSDateComponents) { $0 as DateComponents }
    try check(turn, turn as NSAffineTransform) { $0 as AffineTransform }
    try check(letters, letters as NSCharacterSet) { $0 as CharacterSet }
    #expect(try reread(miles as NSMeasurement, as: Measurement<UnitLength>.self) == miles && roundTrip(miles) == miles)
    #expect(try roundTrip(fuel) == fuel && roundTrip(fuel as NSMeasurement).unit is UnitFuelEfficiency)
    #expect(failure { try reread(miles as NSMeasurement, as: Measurement<UnitMass>.self) }?.kind == .typeMismatch)
  }

  @Test func foundationReadsOursAndWeReadItsOwn() throws {
    func check<Object: NSObject & NSCoding>(_ object: Object, same: (Object, Object) -> Bool = { $0 == $1 }) throws {
      let theirs = try NSKeyedArchiver.archivedData(withRootObject: object, requiringSecureCoding: false)
      #expect(try same(Unarchiver().decode(Object.self, from: theirs), object), "\(Object.self)")
      // We write Apple's form of a transform, which Foundation on Linux does not know.
      if object is NSAffineTransform, Machine.isLinux { return }
      let reader = try NSKeyedUnarchiver(forReadingFrom: Archiver().encode(object))
      reader.requiresSecureCoding = false
      #expect((reader.decodeObject(forKey: "root") as? Object).map { same($0, object) } == true, "\(Object.self)")
    }
    try check(NSRegularExpression(pattern: "a+", options: .caseInsensitive))
    try check(name as NSPersonNameComponents)
    try check(NSCharacterSet(charactersIn: "abc")) { $0.bitmapRepresentation == $1.bitmapRepresentation }
    try check(AffineTransform(translationByX: 2, byY: 0.5) as NSAffineTransform) {
      $0 as AffineTransform == $1 as AffineTransform
    }
    try check(DateComponents(year: 2020, day: 3) as NSDateComponents) { ($0.year, $0.month) == ($1.year, $1.month) }
    try check(NSNotification(name: .init("n"), object: "o", userInfo: ["a": "b"])) { $0.name == $1.name }
    for set in [CharacterSet.decimalDigits, .letters.inverted, .newlines, CharacterSet(charactersIn: "a"..."f")] {
      let theirs = try NSKeyedArchiver.archivedData(withRootObject: set as NSCharacterSet, requiringSecureCoding: false)
      let ours = try Unarchiver().decode(CharacterSet.self, from: theirs)
      #expect("0ag\n é".unicodeScalars.allSatisfy { ours.contains($0) == set.contains($0) })
    }
  }

  @Test func anErrorCarriesFoundationsValuesAndOtherErrors() throws {
    let info: [String: Any] = [NSUnderlyingErrorKey: NSError(domain: "b", code: 2), NSURLErrorKey: URL(filePath: "/a")]
    let error = try roundTrip(NSError(domain: "a", code: 1, userInfo: info))
    #expect((error.userInfo[NSUnderlyingErrorKey] as? NSError)?.code == 2)
    #expect(error.userInfo[NSURLErrorKey] as? URL == URL(filePath: "/a"))
    let refusal = failure { try roundTrip(NSError(domain: "a", code: 1, userInfo: ["b": Booking(interval)])) }
    #expect(refusal?.kind == .disallowedClass && refusal?.path.hasPrefix("NSUserInfo") == true)
  }

  #if !canImport(ObjectiveC)
    @Test func anErrorIsNeverHashed() throws {
      let errors = [NSError(domain: "a", code: 1)]
      #expect(failure { try reread(errors, as: Set<NSError>.self) }?.kind == .unsupported)
      #expect(failure { try reread(errors, as: Set<AnyHashable>.self, allowing: [NSError.self]) }?.kind == .unsupported)
    }
  #endif

  @Test func aStructThatIsHandedToACoderIsStoredAsItsClass() throws {
    #expect(try roundTrip(Booking(interval)).interval == interval)
  }

  @Test(.enabled(if: Corpus.isPresent))
  func applesOwnFiles() throws {
    func load<Value>(_ type: Value.Type, _ name: String) throws -> Value {
      try Unarchiver().decode(type, from: Corpus.data("swift-corelibs-foundation/" + name))
    }
    struct Fields: Decodable {
      let calendar: Calendar

      enum CodingKeys: String, CodingKey { case calendar = "NS.calendar" }
    }
    #expect(
      try load(Measurement<UnitLength>.self, "NSMeasurement-Length.archive") == Measurement(value: 45, unit: .miles))
    #expect(try load(NSMeasurement.self, "NSMeasurement-Zero.archive").unit.symbol == "")
    #expect(
      try load(Notification.self, "NSKeyedUnarchiver-NotificationTest.plist").object as? String == "notification-object"
    )
    #expect(
      try load(Fields.self, "DateIntervalFormatter-ValuesSetWithTemplate.archive").calendar.identifier == .gregorian)
    let turn = try Unarchiver().decode(
      AffineTransform.self, from: Corpus.data("nskeyedunarchiver/NSAffineTransform.plist"))
    #expect(abs(turn.m11 - 0.9636) < 0.0001 && turn.m12 == -turn.m21)
  }

  @Test func pointerTablesLoadAsSetsAndDictionaries() throws {
    func table(_ name: String, _ values: [PlistValue?]) throws -> Data {
      try ArchiveGraph.data(className: name) { graph in
        PlistDictionary(values.enumerated().map { (.string("$\($0)"), graph.add($1.map { .value($0) } ?? .null)) })
      }
    }
    let options = PlistValue.integer(5)
    let a = PlistValue.string("a")
    let b = PlistValue.string("b")
    #expect(
      try Unarchiver().decode(Set<String>.self, from: table("NSHashTable", [options, a, nil, b, nil])) == ["a", "b"])
    let map = try table("NSMapTable", [options, options, a, b, b, nil, nil])
    #expect(try Unarchiver().decode([String: String].self, from: map) == ["a": "b"])
  }

  @Test func valuesThatFollowTheSystem() throws {
    #expect(
      try roundTrip(Locale.current) == .current && roundTrip(Calendar.autoupdatingCurrent) == .autoupdatingCurrent)
    func load<Value>(_ type: Value.Type, _ name: String) throws -> Value {
      try Unarchiver().decode(type, from: ArchiveGraph.data(className: name) { _ in [:] })
    }
    #expect(try load(Locale.self, "NSAutoLocale") == .autoupdatingCurrent)
    #expect(try load(TimeZone.self, "__NSLocalTimeZone") == .autoupdatingCurrent)
    #expect(try load(Calendar.self, "_NSAutoCalendar") == .autoupdatingCurrent)
  }

  @Test func everyValueLoadsInTheFormsThatCodableGivesIt() throws {
    func check<Value: Codable & Equatable>(_ value: Value) throws {
      let plain = try PropertyListEncoder().encode(Holder(value: value))
      let containers = try PropertyListSerialization.propertyList(from: plain, format: nil)
      let keyed = try NSKeyedArchiver.archivedData(withRootObject: containers, requiringSecureCoding: false)
      for data in [plain, keyed] { #expect(try Unarchiver().decode(Holder<Value>.self, from: data).value == value) }
    }
    let values: [any Codable & Equatable] = [
      try #require(URL(string: "b", relativeTo: URL(filePath: "/a/"))), Decimal(125) / 10, UUID(), Date.distantPast,
      Data([1]), CGRect(x: 1, y: 2, width: 3, height: 4), CGPoint(x: 1, y: 2), CGSize(width: 1, height: 2),
      NSRange(1..<3), TimeZone.gmt, TimeZone.autoupdatingCurrent, Locale(identifier: "pt_PT"), Locale.current,
      Locale.autoupdatingCurrent, Calendar.current, calendar, interval, name, IndexSet([1, 2, 7]),
      IndexPath(indexes: [1, 2]), DateComponents(calendar: calendar, year: 3), CharacterSet(charactersIn: "ab"),
      Measurement(value: 1, unit: UnitMass.grams), AffineTransform(scale: 2),
    ]
    for value in values { try check(value) }
  }

  @Test func whatFoundationWouldTrapOnIsAnErrorWithItsPath() throws {
    func path<Value>(_ type: Value.Type, _ fields: PlistDictionary) -> String? {
      failure { try Unarchiver().decode(type, from: PlistValue.dictionary(fields).encoded(as: .binary)) }?.path
    }
    #expect(path(DateInterval.self, ["start": .date(.now), "duration": .real(-1)]) == "duration")
    #expect(path(Calendar.self, ["firstWeekday": .integer(9)]) == "firstWeekday")
    #expect(path(CharacterSet.self, ["bitmap": .data(Data(count: 8192 + 8193))]) == "bitmap")
  }

  @Test func wideIntegersAndGeometryAsText() throws {
    #expect(
      try roundTrip([Int128.max, .min, 1]) == [.max, .min, 1] && roundTrip(Holder(value: UInt128.max)).value == .max)
    #expect(try reread("{{1, 2}, {3, 4}}", as: CGRect.self) == CGRect(x: 1, y: 2, width: 3, height: 4))
  }
}
