import TestSupport
import Testing

@Archivable struct Stamp: Equatable { var price = 0 }

@Archivable enum Mood: Equatable {
  case calm
  case loud(level: Int)
}

@Archivable class Letter: NSObject {
  var text = ""
  var pages = 0
  var weight = 0.0
  var isSealed = false
  var words: [String] = []
  var stamp = Stamp()
  var mood = Mood.calm
  var reply: Letter?
  var ink: Colour?
}

#if canImport(ObjectiveC)
  // Under Objective-C the macro does not add this conformance by itself.
  extension Letter: NSSecureCoding {}
#endif

@Archivable(name: "KeyedArchiveTests.Parcel") final class Parcel: Letter {
  var depth: Int

  init(depth: Int) {
    self.depth = depth
    super.init()
  }
}

/// Serialised, because Foundation's table of class names is global.
@Suite(.serialized) struct FoundationInteropTests {
  private func foundationArchive(_ object: Any, _ format: ArchiveFormat) -> Data {
    let archiver = NSKeyedArchiver(requiringSecureCoding: true)
    archiver.outputFormat = format == .xml ? .xml : .binary
    archiver.encode(object, forKey: "root")
    return archiver.encodedData
  }

  private func foundationObject(_ data: Data) throws -> Any? {
    let unarchiver = try NSKeyedUnarchiver(forReadingFrom: data)
    unarchiver.requiresSecureCoding = false
    unarchiver.setClass(Letter.self, forClassName: "Letter")
    return unarchiver.decodeObject(forKey: "root")
  }

  private func parcel() -> Parcel {
    let parcel = Parcel(depth: 3)
    parcel.text = "Hi"
    parcel.pages = 2
    parcel.weight = 0.1
    parcel.isSealed = true
    parcel.words = ["a", "b"]
    parcel.reply = Letter()
    parcel.ink = Colour(name: "blue", red: 0)
    return parcel
  }

  private func check(_ value: Any?) throws {
    let copy = try #require(value as? Parcel)
    #expect(copy.text == "Hi" && copy.pages == 2 && copy.weight == 0.1 && copy.isSealed && copy.words == ["a", "b"])
    #expect(copy.depth == 3 && copy.reply?.text == "" && copy.ink?.name == "blue")
  }

  @Test(arguments: ArchiveFormat.allCases)
  func handWrittenClassesBothWays(format: ArchiveFormat) throws {
    let colour = Colour(name: "red", red: 1, shades: [Colour(name: "pink", red: 0.5)])
    let theirs = try NSKeyedUnarchiver.unarchivedObject(
      ofClass: Colour.self, from: Archiver(format: format).encode(colour))
    let ours = try Unarchiver().decode(Colour.self, from: foundationArchive(colour, format))
    for copy in [theirs, ours] { #expect(copy?.name == "red" && copy?.shades.map(\.red) == [0.5]) }
  }

  @Test(arguments: ArchiveFormat.allCases)
  func macroClassesThroughFoundation(format: ArchiveFormat) throws {
    let original = parcel()
    original.stamp.price = 5
    original.mood = .loud(level: 11)
    let data = foundationArchive(original, format)
    let copies = try [
      NSKeyedUnarchiver.unarchivedObject(ofClass: Parcel.self, from: data),
      Unarchiver().decode(Parcel.self, from: data),
    ]
    for copy in copies {
      try check(copy)
      #expect(copy?.stamp.price == 5 && copy?.mood == .loud(level: 11))
    }
  }

  @Test(arguments: ArchiveFormat.allCases)
  func foundationReadsMacroClasses(format: ArchiveFormat) throws {
    // Foundation cannot create a struct, so these stay out.
    let data = try ArchiveGraph.editing(Archiver().encode(parcel()), className: "Letter") { $0.fields["stamp"] = nil }
    let plain = try ArchiveGraph.editing(data, className: "KeyedArchiveTests.Parcel") { $0.fields["stamp"] = nil }
    try check(foundationObject(PlistValue(data: plain).encoded(as: format)))
  }

  @Test(arguments: ArchiveFormat.allCases)
  func foundationClassesBothWays(format: ArchiveFormat) throws {
    let objects: [NSObject] = [
      NSString(string: "é😀\r"), NSNumber(value: Int64.min), NSNumber(value: 0.1), NSData(data: Data([1])),
      NSDate(timeIntervalSince1970: 0.25),
      NSArray(array: [1, "a", NSNull()]), NSDictionary(dictionary: ["a": [1], 2: "b"]), NSSet(array: [1, 2]),
      NSOrderedSet(array: [2, 1]),
      NSCountedSet(array: [1, 1]), NSUUID(), NSURL(fileURLWithPath: "/a"), NSLocale(localeIdentifier: "ja_JP"),
      NSValue(rect: CGRect(x: 1, y: 2, width: 3, height: 4)), NSValue(range: NSRange(location: 1, length: 2)),
      NSIndexSet(indexSet: [1, 5, 6]), NSIndexPath(index: 4),
      NSAttributedString(string: "ab", attributes: [.init("k"): "v"]),
    ]
    for object in objects {
      let theirs = try foundationObject(Archiver(format: format).encode(object))
      #expect(NSArray(array: [theirs as Any]) == NSArray(array: [object]), "\(type(of: object))")
      let ours = try Unarchiver(allowing: [type(of: object)]).decode(
        NSObject.self, from: foundationArchive(object, format))
      #expect(ours == object, "\(type(of: object))")
    }
  }

  @Test(arguments: ArchiveFormat.allCases)
  func foundationReadsAwkwardValues(format: ArchiveFormat) throws {
    let archiver = Archiver(format: format)
    #expect(try foundationObject(archiver.encode(["$null"])) as? [String] == ["$null"])
    let zone = try #require(TimeZone(identifier: "Asia/Tokyo"))
    #expect(try (foundationObject(archiver.encode(zone)) as? TimeZone)?.identifier == "Asia/Tokyo")
  }

  @Test func foundationReadsCodableValuesWithoutTheirTypes() throws {
    struct Point: Codable {
      var x = 1
      var tags = ["a"]
    }
    let plain = try #require(try foundationObject(Archiver().encode([Point()])) as? [[String: Any]])
    #expect(plain.first?["x"] as? Int == 1 && plain.first?["tags"] as? [String] == ["a"])
  }
}
