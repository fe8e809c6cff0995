import TestSupport
import Testing

/// A class as apps have them, with no ArchiveKit in it.
final class Colour: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let name: String
  let red: Double
  let shades: [Colour]

  init(name: String, red: Double, shades: [Colour] = []) {
    self.name = name
    self.red = red
    self.shades = shades
  }

  init?(coder: NSCoder) {
    name = coder.decodeObject(of: NSString.self, forKey: "name") as String? ?? ""
    red = coder.decodeDouble(forKey: "red")
    shades = coder.decodeObject(of: [NSArray.self, Colour.self], forKey: "shades") as? [Colour] ?? []
  }

  func encode(with coder: NSCoder) {
    coder.encode(name, forKey: "name")
    coder.encode(red, forKey: "red")
    coder.encode(shades, forKey: "shades")
  }
}

/// Lets a test script both coding methods.
#if canImport(ObjectiveC)
  @objc(HandWrittenScripted)
#endif
private final class Scripted: NSObject, NSSecureCoding {
  struct Reading { let run: @Sendable (NSCoder) -> Void }

  @TaskLocal static var reading = Reading { _ in }
  static var supportsSecureCoding: Bool { true }
  private var writing: (NSCoder) -> Void = { _ in }

  init(_ writing: @escaping (NSCoder) -> Void) { self.writing = writing }
  init?(coder: NSCoder) { Self.reading.run(coder) }
  func encode(with coder: NSCoder) { writing(coder) }

  static func run(
    allowing: [Any.Type] = [], write: @escaping (NSCoder) -> Void, read: @escaping @Sendable (NSCoder) -> Void
  ) throws {
    try $reading.withValue(Reading(run: read)) { _ = try roundTrip(Scripted(write), allowing: allowing) }
  }
}

#if canImport(ObjectiveC)
  @objc(Link)  // Archives in these tests have this name.
#endif
private class Link: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  class var allowsCycles: Bool { false }
  var next: Link?

  override init() {}

  required init?(coder: NSCoder) {
    super.init()
    if Self.allowsCycles { coder.allowCycles(through: self) }
    next = coder.decodeObject(of: Self.self, forKey: "next")
  }

  func encode(with coder: NSCoder) { coder.encode(next, forKey: "next") }
}

private final class RingLink: Link {
  override class var allowsCycles: Bool { true }
}

#if canImport(ObjectiveC)
  @objc(HandWrittenInsecure)
#endif
private final class Insecure: NSObject, NSCoding {
  override init() {}
  init?(coder: NSCoder) {}
  func encode(with coder: NSCoder) {}
}

@Suite struct HandWrittenTests {
  @Test(arguments: ArchiveFormat.allCases)
  func unchangedClassesKeepSharing(format: ArchiveFormat) throws {
    let pink = Colour(name: "pink", red: 0.5)
    let copy = try roundTrip([Colour(name: "red", red: 1, shades: [pink]), pink], format)
    #expect(copy.map(\.name) == ["red", "pink"] && copy[1].red == 0.5 && copy[0].shades.first === copy[1])
  }

  @Test func keyedCalls() throws {
    try Scripted.run { coder in
      coder.encode(true, forKey: "bool")
      coder.encode(Int64.min, forKey: "wide")
      coder.encode(Int32(7), forKey: "$narrow")
      coder.encode(Float(0.1), forKey: "float")
      coder.encode(nil as Any?, forKey: "nil")
      coder.encode(["a": Date.distantPast], forKey: "table")
      coder.encodeBytes([1, 2, 3], length: 3, forKey: "bytes")
      coder.encodeConditionalObject(Colour(name: "", red: 0), forKey: "conditional")
    } read: { coder in
      #expect(coder.decodeBool(forKey: "bool") && coder.decodeInt64(forKey: "wide") == .min)
      #expect(coder.decodeInt32(forKey: "$narrow") == 7 && coder.decodeFloat(forKey: "float") == 0.1)
      #expect(
        coder.containsValue(forKey: "nil") && !coder.containsValue(forKey: "absent")
          && coder.decodeInteger(forKey: "absent") == 0)
      #expect(
        coder.decodeObject(of: NSString.self, forKey: "nil") == nil && coder.decodeObject(forKey: "conditional") == nil)
      #expect(
        coder.decodeObject(of: [NSDictionary.self, NSDate.self], forKey: "table") as? [String: Date] == [
          "a": .distantPast
        ])
      #expect(coder.withDecodedUnsafeBufferPointer(forKey: "bytes") { $0.map(Array.init) } == [1, 2, 3])
      #expect(coder.requiresSecureCoding && coder.error == nil)
    }
  }

  @Test func theLastValueForAKeyWinsAmongMany() throws {
    try Scripted.run { coder in
      for number in 0..<200 { coder.encode(number, forKey: "k\(number % 100)") }
    } read: { coder in
      #expect((0..<100).allSatisfy { coder.decodeInteger(forKey: "k\($0)") == $0 + 100 })
    }
  }

  @Test func sequentialCalls() throws {
    try Scripted.run { coder in
      coder.encode("first" as Any?)
      coder.encode(Data([9]))
      coder.encodeArray(ofObjCType: "s", count: 2, at: [Int16(-3), 4])
    } read: { coder in
      var numbers: [Int16] = [0, 0]
      #expect(coder.decodeObject() as? String == "first" && coder.decodeData() == Data([9]))
      coder.decodeArray(ofObjCType: "s", count: 2, at: &numbers)
      #expect(numbers == [-3, 4])
    }
  }

  @Test func anIgnoredFailureFailsTheDecode() {
    let error = failure {
      try Scripted.run {
        $0.encode(Gadget(), forKey: "colour")
      } read: {
        _ = $0.decodeObject(of: Colour.self, forKey: "colour")
      }
    }
    #expect(error?.kind == .disallowedClass && error?.path == "colour")
    #expect(
      failure {
        try Scripted.run {
          $0.encode("a", forKey: "n")
        } read: {
          _ = $0.decodeInteger(forKey: "n")
        }
      }?.kind == .typeMismatch)
    #expect(
      failure {
        try Scripted.run { _ in
        } read: {
          $0.failWithError(CancellationError())
        }
      }?.underlyingError is CancellationError)
  }

  @Test func untypedDecodingReachesOnlyWhatIsAllowed() throws {
    #expect(
      failure {
        try Scripted.run {
          $0.encode([Gadget()], forKey: "x")
        } read: {
          _ = $0.decodeObject(forKey: "x")
        }
      }?.kind == .disallowedClass)
    try Scripted.run(allowing: [Colour.self]) {
      $0.encode(Colour(name: "a", red: 1), forKey: "x")
    } read: {
      #expect($0.decodeObject(forKey: "x") is Colour)
    }
  }

  @Test func misuseIsAnErrorNotATrap() {
    #expect(
      failure {
        try Scripted.run {
          _ = $0.decodeObject(forKey: "x")
        } read: { _ in
        }
      }?.kind == .model)
    #expect(
      failure {
        try Scripted.run { _ in
        } read: {
          $0.encode(1, forKey: "x")
        }
      }?.kind == .model)
    #expect(
      failure {
        try Scripted.run { _ in
        } read: {
          _ = $0.decodeObject()
        }
      }?.kind == .missingValue)
    #expect(
      failure {
        try Scripted.run {
          $0.encodeValue(ofObjCType: "{a=ii}", at: [0])
        } read: { _ in
        }
      }?.kind == .unsupported)
  }

  @Test func noCallTrapsInEitherDirection() {
    @Sendable func writeEverything(_ coder: NSCoder) {
      coder.encodeRootObject("a")
      coder.encodeBycopyObject("a")
      coder.encodeByrefObject("a")
      coder.encodeConditionalObject("a")
      coder.encodePropertyList(["a"])
      coder.encodeBytes([1, 2] as [UInt8], length: 2)
      coder.encodeArray(ofObjCType: "q", count: 1, at: [1])
      coder.encode(NSRect(x: 1, y: 2, width: 3, height: 4), forKey: "rect")
      coder.encode("{nonsense", forKey: "point")
    }
    @Sendable func readEverything(_ coder: NSCoder) {
      var number = 0
      _ = (coder.systemVersion, coder.version(forClassName: "A"), coder.allowedClasses, coder.decodingFailurePolicy)
      _ = (coder.decodeRect(forKey: "rect"), coder.decodePoint(forKey: "point"), coder.decodeSize(forKey: "absent"))
      _ = (coder.decodePropertyList(), coder.decodePropertyList(forKey: "rect"), coder.decodeCInt(forKey: "absent"))
      _ = coder.withDecodedUnsafeBytes(forKey: "absent") { $0?.count }
      coder.decodeValue(ofObjCType: "q", at: &number)
      coder.decodeArray(ofObjCType: "q", count: 1, at: &number)
    }
    #expect(failure { try Scripted.run(write: writeEverything, read: readEverything) }?.kind == .typeMismatch)
    #expect(failure { try Scripted.run(write: writeEverything, read: writeEverything) }?.kind == .model)
    #expect(failure { try Scripted.run(write: readEverything, read: readEverything) }?.kind == .model)
  }

  @Test func cyclesNeedOneLine() throws {
    let plain = Link()
    let ring = RingLink()
    plain.next = plain
    ring.next = ring
    #expect(failure { try roundTrip(plain) }?.remedy?.contains("allowCycles(through: self)") == true)
    let copy = try roundTrip(ring)
    #expect(copy.next === copy)
  }

  @Test func aLongChainIsAnErrorNotACrash() throws {
    var graph = ArchiveGraph()
    graph.top["root"] = (0..<20_000).reduce(PlistValue.uid(0)) { next, _ in
      graph.add(.object(.init(className: "Link", fields: ["next": next])))
    }
    let data = try graph.encoded(as: .binary)
    #expect(try inThreads { _ in failure { try Unarchiver().decode(Link.self, from: data) }?.kind } == [.limit])
  }

  @Test func plainCodingNeedsTrust() throws {
    #expect(failure { try Archiver().encode(Insecure()) }?.kind == .disallowedClass)
    let data = try Archiver(trusting: [Insecure.self]).encode([Insecure()])
    #expect(
      failure { try Unarchiver(allowing: [Insecure.self]).decode([Insecure].self, from: data) }?.kind
        == .disallowedClass)
    #expect(try Unarchiver(trusting: [Insecure.self]).decode([Insecure].self, from: data).count == 1)
  }

  @Test func codableValuesInsideHandWrittenClasses() throws {
    struct Point: Codable, Equatable { var x = 1.5 }
    try Scripted.run { coder in
      #expect(throws: Never.self) { try coder.encodeValue([Point()], forKey: "points") }
    } read: {
      #expect($0.decodeValue([Point].self, forKey: "points") == [Point()])
    }
  }
}
