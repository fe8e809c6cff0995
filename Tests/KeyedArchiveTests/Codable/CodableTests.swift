import TestSupport
import Testing

private struct Order: Codable, Equatable {
  enum State: Codable, Equatable {
    case open
    case shipped(on: Date, by: String?)
  }
  enum Priority: String, Codable { case low, high }

  var id = UInt64.max
  var small: Int8 = -8
  var ratio: Float = 0.1
  var exact = 0.1
  var note: String?
  var twice: Int?? = .some(nil)
  var total = Decimal(1999) / 100
  var link = URL(filePath: "/a")
  var states = [State.open, .shipped(on: Date(timeIntervalSinceReferenceDate: 1.5), by: nil)]
  var counts = [1: [Priority.high], 2: []]
  var holes: [Int?] = [1, nil]
  var bytes = Data([1, 2])
}

private struct Nested: Codable, Equatable {
  enum Key: CodingKey { case outer, list, inner }
  var inner = 0
  var list: [UInt16] = []

  init(inner: Int, list: [UInt16]) {
    self.inner = inner
    self.list = list
  }

  init(from decoder: any Decoder) throws {
    let outer = try decoder.container(keyedBy: Key.self).nestedContainer(keyedBy: Key.self, forKey: .outer)
    var items = try outer.nestedUnkeyedContainer(forKey: .list)
    while !items.isAtEnd { list.append(try items.decode(UInt16.self)) }
    inner = try (try? outer.decode(String.self, forKey: .inner).count) ?? outer.decode(Int.self, forKey: .inner)
  }

  func encode(to encoder: any Encoder) throws {
    var top = encoder.container(keyedBy: Key.self)
    var outer = top.nestedContainer(keyedBy: Key.self, forKey: .outer)
    var items = outer.nestedUnkeyedContainer(forKey: .list)
    for item in list {
      try items.encode(item)
      try outer.encode(inner, forKey: .inner)
    }
  }
}

private final class Shared: Codable { var next: Shared? }

@Archivable private final class Sticker {
  var text = ""
  var twin: Sticker?
}

private struct Theme: Codable {
  @Archived var accent: Colour
  @Archived var sticker: Sticker?
}

@Suite struct CodableTests {
  @Test(arguments: ArchiveFormat.allCases)
  func values(format: ArchiveFormat) throws {
    #expect(try roundTrip(Order(), format) == Order())
    #expect(try roundTrip([Nested(inner: 4, list: [1, 2])], format) == [Nested(inner: 4, list: [1, 2])])
  }

  @Test(arguments: [PropertyListSerialization.PropertyListFormat.xml, .binary])
  func plainPlists(format: PropertyListSerialization.PropertyListFormat) throws {
    let order = Order(twice: 3, states: [.open, .shipped(on: .distantFuture, by: "air")])
    let encoder = PropertyListEncoder()
    encoder.outputFormat = format
    #expect(try Unarchiver().decode(Order.self, from: encoder.encode(order)) == order)
  }

  @Test func errorsHaveThePath() {
    let error = failure { try reread([["outer": ["list": [1, -1]]]], as: [Nested].self) }
    #expect(error?.kind == .typeMismatch && error?.path == "[0].outer.list[1]")
    #expect(failure { try reread(["id": 1], as: Order.self) }?.path == "small")
  }

  @Test func classesStaySharedButCannotFormCycles() throws {
    let shared = Shared()
    let copy = try roundTrip([shared, shared])
    #expect(copy[0] === copy[1])
    shared.next = shared
    #expect(failure { try Archiver().encode(shared) }?.kind == .cycle)
  }

  @Test func archivedValuesInAnyCoder() throws {
    let sticker = Sticker()
    sticker.text = "hi"
    sticker.twin = sticker
    let theme = Theme(accent: Colour(name: "red", red: 1), sticker: sticker)
    for copy in [try JSONDecoder().decode(Theme.self, from: JSONEncoder().encode(theme)), try roundTrip(theme)] {
      #expect(copy.accent.name == "red" && copy.sticker?.text == "hi" && copy.sticker?.twin === copy.sticker)
    }
  }

  @Test func archivedValuesAreDecodedSecurely() throws {
    let swapped = try Archiver().encode(Gadget())
    let sound = try Archiver().encode(Colour(name: "", red: 0))
    #expect(
      failure { try JSONDecoder().decode(Theme.self, from: JSONEncoder().encode(["accent": swapped])) }?.kind
        == .disallowedClass)
    #expect(try JSONDecoder().decode(Theme.self, from: JSONEncoder().encode(["accent": sound])).sticker == nil)
  }
}
