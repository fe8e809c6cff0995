import TestSupport
import Testing

@Archivable private class Shape { @ArchiveAllowed static let kinds: [Any.Type] = [Circle.self] }
@Archivable private final class Circle: Shape {}
@Archivable private final class Square: Shape {}

private protocol Event {}
private enum Door { @Archivable final class Opened: Event {} }
private enum Account { @Archivable final class Opened: Event {} }

private struct Comment: Codable { var replies: [Comment] = [] }
@Archivable private struct Branch { var branches: [Branch] = [] }

@Archivable private struct Slot: Hashable { @ArchiveIgnored var hint = 0 }

#if canImport(ObjectiveC)
  @objc(LoadCheckHolder)
#endif
private final class Holder: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  var content: NSObject?

  init(_ content: NSObject?) { self.content = content }
  init?(coder: NSCoder) {
    content = coder.decodeObject(of: [Holder.self, NSDate.self], forKey: "content") as? NSObject
  }
  func encode(with coder: NSCoder) { coder.encode(content, forKey: "content") }
}

@Archivable private final class Ring {
  nonisolated(unsafe) static var liveCount = 0
  var next: Ring?
  var shape: Shape = Circle()
  @ArchiveIgnored var counter = Counter()

  final class Counter {
    init() { Ring.liveCount += 1 }
    deinit { Ring.liveCount -= 1 }
  }
}

/// What a store saves, the same handle loads.
@Suite struct LoadCheckTests {
  @Test func anUnlistedSubclassIsRefusedUntilItIsAllowed() throws {
    var archives = try Archives(url: "memory:")
    try archives.save([Circle()] as [Shape], forKey: "k")
    let shapes: [Shape] = [Circle(), Square()]
    #expect(failure { try archives.save(shapes, forKey: "k") }?.kind == .disallowedClass)
    #expect(try archives.load([Shape].self, forKey: "k")?.count == 1)
    archives.unarchiver.readsUnknownSubclasses = true
    #expect(failure { try archives.save(shapes, forKey: "k") }?.message.contains("Square would be read as") == true)
    archives.unarchiver.allowedTypes = [Square.self]
    try archives.save(shapes, forKey: "k")
    #expect(try archives.load([Shape].self, forKey: "k")?.last is Square)
    archives.unarchiver = Unarchiver()
    #expect(failure { try archives.save(shapes, forKey: "k") }?.kind == .disallowedClass)
  }

  @Test func namesakesAreRefused() throws {
    let events: [any Event] = [Door.Opened(), Account.Opened()]
    #expect(failure { try Archiver().encode(events) }?.kind == .configuration)
    var archives = try Archives(url: "memory:")
    archives.unarchiver.allowedTypes = [Door.Opened.self]
    try archives.save(Array(events.prefix(1)), forKey: "k")
    #expect(failure { try archives.save(Array(events.suffix(1)), forKey: "k") }?.kind == .disallowedClass)
  }

  @Test func whatOnlyAnInitialiserKnows() throws {
    let archives = try Archives(url: "memory:")
    try archives.save(Holder(Holder(NSDate())), forKey: "k")
    #expect(failure { try archives.save(Holder(NSUUID()), forKey: "k") }?.kind == .disallowedClass)
    let cycle = Holder(nil)
    cycle.content = Holder(cycle)
    #expect(failure { try archives.save(cycle, forKey: "k") }?.kind == .cycle)
  }

  @Test func anObjectOfAnUnknownSubclassNeedsAHandleThatReadsThem() throws {
    var tolerant = Unarchiver()
    tolerant.readsUnknownSubclasses = true
    let shape = try tolerant.decode(Shape.self, from: Archiver().encode(Square()))
    var archives = try Archives(url: "memory:")
    #expect(failure { try archives.save(shape, forKey: "k") }?.kind == .disallowedClass)
    archives.unarchiver = tolerant
    try archives.save(shape, forKey: "k")
  }

  @Test func keysThatWouldNotLoad() throws {
    let archives = try Archives(url: "memory:")
    #expect(failure { try archives.save([Slot(hint: 1): 1, Slot(hint: 2): 2], forKey: "k") }?.kind == .typeMismatch)
    let list: NSArray = ["x"]
    try archives.save([NSDictionary(object: list, forKey: "k" as NSString)] as [Any], forKey: "k")
    // Only Linux's Foundation crashes on a key that is a collection.
    guard Machine.isLinux else { return }
    let odd = [NSDictionary(object: "k" as NSString, forKey: list)] as [Any]
    #expect(failure { try archives.save(odd, forKey: "k") }?.kind == .unsupported)
  }

  @Test func theTrialLeavesNoCycleBehind() throws {
    let ring = Ring()
    ring.next = Ring()
    ring.next?.next = ring
    try Archives(url: "memory:").save(ring, forKey: "k")
    #expect(Ring.liveCount == 2)
  }

  @Test func ordinaryValuesAreNotRefused() throws {
    let archives = try Archives(url: "memory:?max_size=1000000")
    let table = Self.urls(1000)
    try archives.save(table, forKey: "urls")
    #expect(try archives.load(NSDictionary.self, forKey: "urls")?.count == 1000)
    let repeated = [Any](repeating: String(repeating: "x", count: 60), count: 50_000)
    try archives.save(repeated, forKey: "repeated")
    #expect(try archives.load([Any].self, forKey: "repeated")?.count == 50_000)
  }

  private static func urls(_ count: Int) -> NSDictionary {
    let tail = String(repeating: "/renditions", count: 12)
    let keys = (0..<count).map { "https://cdn.example.com/assets/images/\($0 + 10000)\(tail)" as NSString }
    return NSDictionary(objects: Array(0..<count), forKeys: keys)
  }

  /// Whether the value was saved. It then has to load.
  private static func isSaved<Value>(_ value: Value, in archives: Archives) throws -> Bool {
    do {
      try archives.save(value, forKey: "k")
    } catch let error as ArchiveError where error.kind == .limit {
      return false
    }
    _ = try archives.load(Value.self, forKey: "k")
    return true
  }

  /// For each limit, a value of any size, and a size that is past the limit.
  private static let families: [(name: String, largest: Int, save: @Sendable (Int, Archives) throws -> Bool)] = [
    ("size", 200_000, { try isSaved(Data(count: $0), in: $1) }),
    (
      "Codable depth", 400,
      { try isSaved((0..<$0).reduce(Comment()) { inner, _ in Comment(replies: [inner]) }, in: $1) }
    ),
    ("struct depth", 400, { try isSaved((0..<$0).reduce(Branch()) { inner, _ in Branch(branches: [inner]) }, in: $1) }),
    ("hand-written depth", 400, { try isSaved((0..<$0).reduce(Holder(nil)) { inner, _ in Holder(inner) }, in: $1) }),
    ("untyped depth", 200, { try isSaved((0..<$0).reduce([] as [Any]) { inner, _ in [inner] }, in: $1) }),
    (
      "shared collections", 30,
      { try isSaved((0..<$0).reduce(NSMutableArray()) { inner, _ in NSMutableArray(array: [inner, inner]) }, in: $1) }
    ),
    (
      "shared keys", 2000,
      { try isSaved(Array(repeating: [String(repeating: "x", count: 1000): 1], count: $0), in: $1) }
    ),
    ("collisions", 640, { try isSaved(urls($0), in: $1) }),
    ("collisions behind Any", 640, { try isSaved([urls($0) as? [String: Int] ?? [:]] as [Any], in: $1) }),
    ("character sets", 40, { try isSaved((0..<$0).map { _ in NSMutableCharacterSet.letter() }, in: $1) }),
    (
      "counted sets", 40_000,
      { count, archives in
        let set = NSCountedSet()
        for _ in 0..<count { set.add(NSNumber(value: 1)) }
        return try isSaved(set, in: archives)
      }
    ),
  ]

  /// A search for the largest value that is saved ends with one on each side of the limit.
  @Test(arguments: families.map(\.name), [false, true])
  func onBothSidesOfEachLimit(name: String, isOnSmallStack: Bool) throws {
    let family = try #require(Self.families.first { $0.name == name })
    let search: @Sendable (Int) throws -> Bool = { _ in
      var random = SeededGenerator(seed: UInt64(name.utf8.count))
      var archives = try Archives(url: "memory:")
      archives.unarchiver.limits = ArchiveLimits(
        maxSize: 150_000, maxDepth: 60, maxObjectDepth: 200, maxExpansion: 20_000)
      var saved = 1
      var refused = family.largest
      guard try family.save(saved, archives), try !family.save(refused, archives) else { return false }
      while refused - saved > 1 {
        let quarter = (refused - saved) / 4
        let size = Int.random(in: saved + 1 + quarter..<refused - quarter, using: &random)
        if try family.save(size, archives) { saved = size } else { refused = size }
      }
      return true
    }
    #expect(try isOnSmallStack ? inThreads(1, search)[0] : search(0))
  }
}
