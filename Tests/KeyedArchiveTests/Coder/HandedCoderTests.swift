import TestSupport
import Testing

@Archivable private final class Job: NSObject { var name = "job" }

#if canImport(ObjectiveC)
  @objc(HandedCoderQueue)
#endif
private final class Queue: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }
  let name: String?
  let items: NSArray
  weak var current: Job?

  init(_ items: NSArray) {
    name = "queue"
    self.items = items
  }

  init?(coder: NSCoder) {
    guard let items = NSArray(coder: coder) else { return nil }
    self.items = items
    name = coder.decodeObject(of: NSString.self, forKey: "name") as String?
    current = coder.decodeObject(of: [Job.self], forKey: "current") as? Job
  }

  func encode(with coder: NSCoder) {
    coder.encode(name, forKey: "name")
    coder.encodeConditionalObject(current, forKey: "current")
    items.encode(with: coder)
  }
}

#if canImport(ObjectiveC)
  @objc(HandedCoderGuarded)
#endif
private final class Guarded: NSObject, NSSecureCoding {
  static var supportsSecureCoding: Bool { true }

  override init() {}
  init?(coder: NSCoder) {}

  func encode(with coder: NSCoder) {
    precondition(coder.allowsKeyedCoding)
    var short: Int16 = 1
    coder.encodeValue(ofObjCType: "s", at: &short)
  }
}

@Suite struct HandedCoderTests {
  @Test func aCallThatFoundationWouldTrapOnIsNotRepeatedThere() throws {
    let root = try ArchiveGraph(data: Archiver().encode(Guarded())).root
    #expect(root?.fields["$0"] == .integer(1))
  }

  @Test func anArrayThatIsHandedTheCoderWritesItsMembers() throws {
    let job = Job()
    let queue = Queue(["a", 2, job, "a"])
    queue.current = job
    let copy = try roundTrip(queue, allowing: [Job.self])
    #expect(
      copy.name == "queue" && copy.items.count == 4 && copy.items[1] as? Int == 2 && copy.items[3] as? String == "a")
    #expect(copy.current != nil && copy.items[2] as? Job === copy.current)
    #expect(try roundTrip(Queue([])).items.count == 0)
  }
}
