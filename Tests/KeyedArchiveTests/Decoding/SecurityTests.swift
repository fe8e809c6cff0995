import TestSupport
import Testing

@Archivable private struct Address { var street = "" }
@Archivable private struct Resident { var address: Address? }
@Archivable private struct Book { var contacts: [Resident] }

private protocol Shape {}
@Archivable private struct Circle: Shape { var radius = 0.0 }
@Archivable private final class Square: Shape { var side = 0 }
private struct Line: Shape, Codable { var length = 0 }
@Archivable private struct Drawing { var shapes: [any Shape] }
@Archivable private struct RoundDrawing {
  @ArchiveAllowed static let kinds: [Any.Type] = [Circle.self]
  var shape: any Shape
}

@Archivable private class Vehicle {
  @ArchiveAllowed static let kinds = [Car.self]
  var wheels = 0
}
@Archivable private final class Car: Vehicle { var doors = 0 }
@Archivable private final class Bike: Vehicle { var gears = 0 }

private enum Elsewhere {
  @Archivable struct Circle: Shape { var radius = 0.0 }
}

/// Decoding it at all is the failure.
final class Gadget: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  override init() {}
  init?(coder: NSCoder) { Issue.record("A class that was not allowed ran") }
  func encode(with coder: NSCoder) {}
}

@Suite struct SecurityTests {
  @Test func theErrorGivesThePathAndTheClasses() throws {
    let book = Book(contacts: [Resident(), Resident(), Resident(), Resident(address: Address())])
    let data = try ArchiveGraph.editing(Archiver().encode(book), className: "Address") {
      $0.className = "KeyedArchiveTests.Gadget"
    }
    for unarchiver in [Unarchiver(), Unarchiver(allowing: [Gadget.self])] {
      let error = try #require(failure { try unarchiver.decode(Book.self, from: data) })
      #expect(error.kind == .disallowedClass && error.path == "contacts[3].address")
      #expect(error.message == "found the class KeyedArchiveTests.Gadget; allowed here: Address")
    }
  }

  @Test func noContainerLetsAClassIn() throws {
    let list = try Archiver().encode([Gadget()])
    let table = try Archiver().encode(["key": Gadget()])
    let types: [(Any.Type, Data)] = [
      (Any.self, list), ([Any].self, list), (NSArray.self, list), ([NSObject].self, list), ([String].self, list),
      (Set<AnyHashable>.self, list), ([Line].self, list), ([any Shape].self, list), (NSDictionary.self, table),
      ([String: Any].self, table),
    ]
    for (type, data) in types {
      func kind<Value>(_: Value.Type) -> ArchiveError.Kind? {
        failure { try Unarchiver().decode(Value.self, from: data) }?.kind
      }
      #expect(_openExistential(type, do: kind) == .disallowedClass, "\(type)")
    }
  }

  @Test func subclassesNeedListing() throws {
    let car = Car()
    let bike = Bike()
    car.doors = 4
    bike.gears = 21
    #expect(try (roundTrip(car as Vehicle) as? Car)?.doors == 4)
    #expect(failure { try roundTrip([bike as Vehicle]) }?.kind == .disallowedClass)
    #expect(try (roundTrip([bike as Vehicle], allowing: [Bike.self]).first as? Bike)?.gears == 21)
    #expect(failure { try reread(Vehicle(), as: Car.self) }?.kind == .disallowedClass)
  }

  @Test func conformingTypesNeedListing() throws {
    let drawing = Drawing(shapes: [Circle(radius: 2), Square(), Line(length: 3)])
    #expect(failure { try roundTrip(drawing, allowing: [Circle.self]) }?.path == "shapes[1]")
    let shapes = try roundTrip(drawing, allowing: [Circle.self, Square.self, Line.self]).shapes
    #expect((shapes[0] as? Circle)?.radius == 2 && shapes[1] is Square && (shapes[2] as? Line)?.length == 3)
    #expect(try roundTrip(RoundDrawing(shape: Circle())).shape is Circle)
  }

  @Test func twoAllowedTypesOfOneNameAreAnError() {
    #expect(
      failure { try roundTrip(Drawing(shapes: [Circle()]), allowing: [Circle.self, Elsewhere.Circle.self]) }?.kind
        == .configuration)
  }

  @Test func danglingReferencesThrow() throws {
    var plist = try #require(String(data: Archiver(format: .xml).encode(Resident(address: Address())), encoding: .utf8))
    plist.replace("<integer>3</integer>", with: "<integer>99</integer>")
    #expect(failure { try Unarchiver().decode(Resident.self, from: Data(plist)) }?.kind == .corrupt)
    #expect(
      failure { try ArchiveGraph(data: Data(plist)) }?.message
        == #"object 4, under "street", has the UID 99, which refers to no object"#)
  }

  @Test func sharedReferencesCannotExpandWithoutBound() throws {
    var graph = ArchiveGraph()
    graph.top["root"] = (0..<6).reduce(graph.add(.value(.integer(1)))) { inner, _ in
      graph.add(
        .object(.init(className: "NSArray", fields: ["NS.objects": .array(Array(repeating: inner, count: 100))])))
    }
    let data = try graph.encoded(as: .binary)
    #expect(failure { try Unarchiver().decode([[[[[[Int]]]]]].self, from: data) }?.kind == .limit)
    #expect(failure { try Unarchiver().decode(NSArray.self, from: data) }?.kind == .limit)
  }

  @Test func keysChosenToCollideAreRefused() throws {
    // Data hashes its first 80 bytes only.
    let members = (0..<3000).map { Data(count: 80) + bigEndian($0, width: 2) }
    #expect(failure { try reread(members, as: Set<Data>.self) }?.kind == .limit)
    #expect(try reread(members.map { Data($0.reversed()) }, as: Set<Data>.self).count == 3000)
  }

  @Test(.enabled(if: Machine.isLinux, "Only Linux's Foundation crashes on them"))
  func collectionsThatWouldCrashFoundationAreRefused() throws {
    #expect(failure { try reread([[1]: 2], as: NSDictionary.self) }?.kind == .unsupported)
    #expect(failure { try reread(Set([Decimal(1)]), as: NSSet.self) }?.kind == .unsupported)
    #expect(failure { try reread(Set([Decimal(1)]), as: Set<AnyHashable>.self) }?.kind == .unsupported)
    let sets = Set([Set([["a": 1]]), Set([["a": 2]])])
    #expect(try failure { try reread(sets, as: NSSet.self) }?.kind == .unsupported && roundTrip(sets) == sets)
    #expect(try roundTrip([[1]: Set([Decimal(1)])]) == [[1]: [1]])
  }

  @Test func errorsQuoteNoValuesAndNoControlCharacters() throws {
    #expect(failure { try reread("hunter2", as: Int.self) }?.description.contains("hunter2") == false)
    let data = try ArchiveGraph.data(className: "A\u{1B}[2J") { _ in [:] }
    #expect(failure { try Unarchiver().decode(Address.self, from: data) }?.description.contains("A\\u{1b}[2J") == true)
  }

  @Test func whatCannotBeReadBackIsNotWritten() {
    #expect(failure { try Archiver(limits: ArchiveLimits(maxSize: 1000)).encode(Array(0..<1000)) }?.kind == .limit)
    #expect(
      failure { try Archiver(format: .xml, limits: ArchiveLimits(maxSize: 1000)).encode(Array(0..<20)) }?.kind == .limit
    )
  }

  @Test func aRefusalSaysWhatIsAllowed() throws {
    let error = failure { try reread(FuzzRow(), as: Any.self) }
    #expect(error?.message == "found the class FuzzRow; allowed here: only the plist classes")
  }
}
