import TestSupport
import Testing

private class Base: Codable {}
private final class Derived: Base {}

private struct Holder: Decodable {
  let value: Base

  init(from decoder: any Decoder) throws {
    value = try decoder.singleValueContainer().decode(Derived.self as Base.Type)
  }
}

#if canImport(ObjectiveC)
  @objc(RequestedTypeEvent)
#endif
private final class Event: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let payload: Any?

  init(_ payload: Any?) { self.payload = payload }
  init?(coder: NSCoder) { payload = coder.decodeObject(of: [NSObject.self], forKey: "payload") }
  func encode(with coder: NSCoder) { coder.encode(payload, forKey: "payload") }
}

/// Stores a collection's own fields as its own.
private final class Forwarder<Collection: NSObject & NSCoding>: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let collection: Collection

  init(_ collection: Collection) { self.collection = collection }

  init?(coder: NSCoder) {
    guard let collection = Collection(coder: coder) else { return nil }
    self.collection = collection
  }

  func encode(with coder: NSCoder) { collection.encode(with: coder) }
}

@Suite struct RequestedTypeTests {
  @Test func theMetatypeThatIsPassedDecides() throws {
    let wanted: Base.Type = Derived.self
    let archives = try Archives(url: "memory:")
    #expect(try reread(Derived(), as: wanted) is Derived && reread(Derived(), as: Holder.self).value is Derived)
    try archives.save(Derived(), forKey: "c:k")
    #expect(try archives.load(wanted, forKey: "c:k") is Derived)
    #expect(try archives.collection("c", of: wanted).entries().first?.value is Derived)
  }

  @Test func nsObjectAdmitsFoundationsValuesAndNoneOfTheAppsClasses() throws {
    for payload in [NSURL(string: "https://example.com"), NSUUID(), NSSet(array: ["a"])] {
      #expect(try roundTrip(Event(payload)).payload as? NSObject == payload)
    }
    #expect(failure { try roundTrip(Event(CodingVertex(1))) }?.kind == .disallowedClass)
  }

  @Test func aCollectionMayBeHandedTheCoder() throws {
    func check<Collection: NSObject & NSCoding>(_ collection: Collection) throws {
      let data = try ArchiveGraph.editing(Archiver().encode(collection), className: "\(Collection.self)") {
        $0.className = "Forwarder"
      }
      let unarchiver = Unarchiver(aliases: ["Forwarder": Forwarder<Collection>.self])
      #expect(try unarchiver.decode(Forwarder<Collection>.self, from: data).collection == collection)
    }
    try check(NSDictionary(dictionary: ["issuer": "example", "ports": [1, 2]]))
    try check(NSArray(array: ["a", 1]))
    try check(NSSet(array: ["a", "b"]))
    try check(NSArray())
  }
}
