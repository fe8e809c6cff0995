import TestSupport
import Testing

@Suite struct RecordLogTests {
  private let scratch: Scratch
  private let url: String

  init() throws {
    scratch = try Scratch()
    url = scratch.url("file", options: "durability=relaxed")
  }

  private func numbers(in archives: Archives) -> ArchiveCollection<Int> {
    archives.collection("numbers", of: Int.self).indexed(by: Worker.byRemainder)
  }

  private func fill(_ archives: Archives, with range: Range<Int>) throws {
    let numbers = numbers(in: archives)
    try archives.batch { batch in
      for number in range { try batch.save(number, forKey: "\(number % 100)", in: numbers, expiresIn: .seconds(60)) }
    }
  }

  private func logs() throws -> [String] {
    try scratch.names(in: "store/.archivekit/log").map { "store/.archivekit/log/" + $0 }
  }

  private func damage(_ name: String) throws {
    var bytes = try scratch.read(name)
    bytes[bytes.count / 3] ^= 1
    try scratch.write(bytes, to: name)
  }

  @Test func recordsStayTogetherAndOutdatedOnesGo() throws {
    let archives = try Archives(url: url)
    let other = try Archives(url: url)
    try fill(archives, with: 0..<100)
    let first = try logs()
    let seen = try other.snapshot { snapshot in
      for round in 1...12 { try fill(archives, with: round * 100..<round * 100 + 100) }
      return try snapshot.entries(in: numbers(in: other), where: Worker.byRemainder, equals: 0).map(\.value)
    }
    #expect(seen.sorted() == Array(stride(from: 0, to: 100, by: 7)))
    #expect(try logs().count == 2 && logs() != first && scratch.read(logs()[0]).count < 100_000)
    #expect(try scratch.names(in: "store/.archivekit/records") == ["%23", "catalog"])
    #expect(try numbers(in: other).entries(by: Worker.byRemainder).map(\.value).sorted() == Array(1200..<1300))
    #expect(try other.verify().damaged.isEmpty)
  }

  @Test(arguments: 0..<3)
  func damageToOneFileCostsNothing(position: Int) throws {
    try fill(Archives(url: url), with: 0..<20)
    try damage((logs() + ["store/.archivekit/records/%23"])[position])
    let archives = try Archives(url: url)
    #expect(try archives.verify().damaged.count == 1 && archives.statistics { _ in }.deadlines == 20)
    try archives.compact()
    #expect(try archives.verify().damaged.isEmpty && numbers(in: archives).entries(by: Worker.byRemainder).count == 20)
  }

  @Test(
    arguments: [#"rm records/%23"#, #": > records/%23"#, #"cd log; for f in *.1; do rm "$f"; ln -s "$f" "$f"; done"#],
    [false, true])
  func aLostHeadOrAnUnreadableCopyCostsNothing(command: String, savesFirst: Bool) throws {
    try fill(Archives(url: url), with: 0..<20)
    try Child(["sh", "-c", #"cd "$0" && \#(command)"#, scratch["store/.archivekit"]]).succeed()
    let archives = try Archives(url: url)
    #expect(try archives.verify().damaged.count == 1 && archives.statistics { _ in }.deadlines == 20)
    try savesFirst ? fill(archives, with: 0..<1) : archives.compact()
    let again = try Archives(url: url)
    #expect(try again.verify().damaged.isEmpty && again.statistics { _ in }.deadlines == 20)
  }

  @Test func aLostMarkerCostsNothing() throws {
    try fill(Archives(url: url), with: 0..<20)
    let marker = try scratch.read("store/.archivekit/format")
    try FileManager.default.removeItem(atPath: scratch["store/.archivekit/format"])
    let archives = try Archives(url: url)
    #expect(try archives.verify().damaged.isEmpty)
    try archives.compact()
    try numbers(in: archives).buildIndex(Worker.byRemainder, afresh: true)
    #expect(try archives.statistics { _ in }.deadlines == 20 && scratch.read("store/.archivekit/format") == marker)
    archives.setClock { Date() + 61 }
    #expect(try archives.count() == 0)
  }

  @Test func damageToBothCopiesCostsNoValueAndStaysOnRecord() throws {
    try fill(Archives(url: url), with: 0..<20)
    try logs().forEach(damage)
    let archives = try Archives(url: url)
    let numbers = numbers(in: archives)
    #expect(try numbers.load(forKey: "3") == 3 && numbers.entries(by: Worker.byRemainder).count == 20)
    #expect(try archives.copy(to: Archives(url: "memory:")).copiedCount == 20)
    try numbers.buildIndex(Worker.byRemainder, afresh: true)
    #expect(try archives.verify().damaged.map { $0.message.contains("deadlines are lost") } == [true])
    #expect(try logs().count { $0.hasSuffix(".1.lost") || $0.hasSuffix(".2.lost") } == 2)
    try archives.compact()
    #expect(try archives.verify().damaged.isEmpty)
  }

  @Test func whatAKilledWriterAppendedCountsForNothing() throws {
    try fill(Archives(url: url), with: 0..<5)
    for log in try logs() { try scratch.write(scratch.read(log) + Data(repeating: 7, count: 99), to: log) }
    try fill(Archives(url: url), with: 5..<9)
    let archives = try Archives(url: url)
    #expect(try archives.verify().damaged.isEmpty && numbers(in: archives).entries(by: Worker.byRemainder).count == 9)
  }

  @Test func theLogIsPrivateAndNoProgram() throws {
    try fill(Archives(url: url), with: 0..<1)
    let paths = try scratch.names(in: "store/.archivekit/log").map { scratch["store/.archivekit/log/" + $0] }
    let modes = try paths.map { try FileManager.default.attributesOfItem(atPath: $0)[.posixPermissions] as? Int }
    #expect(modes == [0o600, 0o600])
  }

  @Test func aRemovedKeyLeavesNoFile() throws {
    let archives = try Archives(url: url)
    for key in ["a/1", "a/2", "a/3"] { try archives.save(1, forKey: key) }
    try archives.remove(forKey: "a/1")
    #expect(try scratch.names(in: "store/.archivekit/keys").count == 4)
    try archives.removeAll()
    #expect(try scratch.names(in: "store/.archivekit/keys").isEmpty)
  }

  @Test func aLargeFoldersListingFollowsEveryProgram() throws {
    let archives = try Archives(url: url)
    let other = try Archives(url: url)
    try archives.batch { for number in 0..<300 { try $0.save(number, forKey: "k\(number)") } }
    var random = SeededGenerator(seed: 3)
    // The last name is neither composed nor decomposed.
    let names = ["plain", "needs/hashing", "e\u{301}", "\u{E9}e\u{301}"]
    for _ in 0..<120 {
      let name = random.pick(names)
      switch random.below(4) {
      case 0: try random.pick([archives, other]).save(1, forKey: name)
      case 1: try random.pick([archives, other]).remove(forKey: name)
      case 2 where !name.contains("/"): try Child(["touch", scratch["store/" + name]]).succeed()
      default: try Child(["rm", "-f", scratch["store/" + name]]).succeed()
      }
      #expect(try archives.keys() == Archives(url: url).keys())
    }
    try Child(["mv", scratch["store"], scratch["moved"]]).succeed()
    #expect(try archives.keys().isEmpty)
  }
}
