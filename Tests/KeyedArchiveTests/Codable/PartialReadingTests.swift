import TestSupport
import Testing

@Archivable private class Vehicle { var wheels = 4 }
@Archivable private final class Truck: Vehicle { var load = 2.5 }

@Archivable private struct Profile { var vehicle = NestedArchive(Vehicle()) }

@Suite struct PartialReadingTests {
  @Test func aCodableStructReadsAnObjectsFields() throws {
    struct Fields: Decodable, Equatable { let load: Double }
    #expect(try reread([Truck()], as: [Fields].self) == [Fields(load: 2.5)])
    struct Unrelated: Decodable { let title: String? }
    #expect(failure { try reread(Truck(), as: Unrelated.self) }?.kind == .disallowedClass)
  }

  @Test func anUnknownSubclassIsReadAsItsAncestorOnRequest() throws {
    var unarchiver = Unarchiver()
    let data = try Archiver().encode(Truck())
    #expect(failure { try unarchiver.decode(Vehicle.self, from: data) }?.kind == .disallowedClass)
    unarchiver.readsUnknownSubclasses = true
    #expect(try type(of: unarchiver.decode(Vehicle.self, from: data)) == Vehicle.self)
    #expect(failure { try unarchiver.decode(Profile.self, from: data) }?.kind == .disallowedClass)
  }

  @Test func anArchiveInsideDataStaysData() throws {
    let profile = Profile()
    profile.vehicle.value.wheels = 3
    let graph = try ArchiveGraph(data: Archiver().encode(profile))
    guard case .value(.data(let inner)) = try graph.node(#require(graph.root?.fields["vehicle"])) else {
      throw CancellationError()
    }
    #expect(
      try Unarchiver().decode(Vehicle.self, from: inner).wheels == 3 && roundTrip(profile).vehicle.value.wheels == 3)
  }

  @Test func aKeptValueMayContainItself() throws {
    let data = try ArchiveGraph.data(className: "Loop") { _ in ["next": .uid(2), "size": .integer(1)] }
    let kept = try Unarchiver().decode(ArchivedValue.self, from: data)
    #expect(try kept.className == "Loop" && roundTrip(kept) == kept && kept != ArchivedValue(Vehicle()))
  }
}
