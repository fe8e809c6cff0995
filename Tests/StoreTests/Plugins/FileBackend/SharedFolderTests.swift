import TestSupport
import Testing

/// A file store in a folder that holds other files too.
@Suite struct SharedFolderTests {
  private static let photo = Data([0xFF, 0xD8, 0xFF, 0xE0, 0, 16])
  let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try scratch.write(Self.photo, to: "store/holiday.jpg")
  }

  @Test(arguments: ["file", "zlib+file"] + ProtectionTests.layers.map { $0 + "+file" })
  func removeAllTakesOnlyWhatTheStoreWrote(scheme: String) throws {
    try scratch.write(PlistValue.dictionary(["a": .integer(1)]).encoded(as: .xml), to: "store/Info.plist")
    let writer = try Archives(url: scratch.url(scheme))
    try writer.save("someone", forKey: "login")
    try writer.saveData(Data([1, 2, 3]), forKey: "token")
    try writer.saveData(Data([4]), forKey: "a/hashed name")
    try writer.set(3, for: Preference("size", default: 0))
    try scratch.write(Archiver().encode(1), to: "store/by NSKeyedArchiver")
    try Archives(url: scratch.url(scheme)).removeAll()
    #expect(try writer.keys() == ["Info.plist", "holiday.jpg"])
  }

  @Test func aFileThatTheAppHasSinceReplacedIsItsOwn() throws {
    let archives = try Archives(url: scratch.url("file"))
    try archives.saveData(Data([1]), forKey: "avatar")
    try scratch.write(Self.photo, to: "store/avatar")
    try archives.removeAll()
    #expect(try archives.keys() == ["avatar", "holiday.jpg"])
  }

  @Test func theNotesStaySmallAndSurviveABackup() throws {
    let archives = try Archives(url: scratch.url("file", options: "durability=relaxed"))
    for round in 0..<90 {
      try archives.batch { for number in 0..<100 { $0.saveData(Data("\(round)"), forKey: "\(number)") } }
    }
    #expect(try scratch.read("store/.archivekit/written").count < 1 << 16)
    try archives.backup(to: scratch["backup"])
    let backup = try Archives(url: scratch.url("file", name: "backup"))
    try backup.removeAll()
    #expect(try backup.keys() == ["holiday.jpg"])
  }

  @Test func aCacheEvictsNoOtherFile() throws {
    let cache = try Archives(url: scratch.url("cache+file", options: "capacity=1000"))
    for number in 0..<9 { try cache.saveData(Data(count: 400), forKey: "\(number)") }
    #expect(try cache.keys() == ["7", "8", "holiday.jpg"])
  }

  @Test func whatAMacLeavesBehindIsNoKey() throws {
    let archives = try Archives(url: scratch.url("file"))
    try archives.save("milk", forKey: "list")
    try scratch.write(Data([0, 0, 0, 1] + "Bud1".utf8), to: "store/.DS_Store")
    try scratch.write(Data([0, 5, 22, 7, 0, 2, 0, 0]), to: "store/._list")
    #expect(try archives.keys() == ["holiday.jpg", "list"] && archives.verify().damaged.isEmpty)
    try archives.save("ours", forKey: "._list")
    #expect(try archives.load(String.self, forKey: "._list") == "ours" && scratch.read("store/._list").count == 8)
  }

  @Test func verifyAndCopyNameWhatTheyLeaveOut() throws {
    let archives = try Archives(url: scratch.url("file"))
    try archives.save(1, forKey: "n")
    try scratch.shell("cd store; mkdir drafts; ln -s n link; echo x > .letter.icloud")
    let expected = [".letter.icloud", "drafts", "holiday.jpg", "link"]
    let verified = try archives.verify()
    #expect(verified.soundCount == 1 && verified.damaged.isEmpty && verified.skipped == expected)
    let copied = try archives.copy(to: Archives(url: "memory:"))
    #expect(copied.copiedCount == 1 && copied.damaged.isEmpty && copied.skipped == expected)
  }

  @Test(arguments: ProtectionTests.layers)
  func addingALayerLeavesOtherFilesAsTheyAre(layer: String) throws {
    try Archives(url: scratch.url("file")).save(1, forKey: "n")
    try scratch.write(PlistValue.integer(3).encoded(as: .binary), to: "store/preference of 1.1")
    try scratch.write(PlistValue.dictionary(["a": .integer(1)]).encoded(as: .xml), to: "store/Info.plist")
    let report = try Archives(url: scratch.url(layer + "+file", options: "migrate=true")).rewrite()
    #expect(report.rewrittenCount == 2 && report.skipped == ["Info.plist", "holiday.jpg"])
    #expect(try scratch.read("store/holiday.jpg") == Self.photo)
  }

  @Test func aLayerThatDecodesAnyBytesClaimsNoFile() throws {
    let archives = try Archives(url: scratch.url("reversed+file"), backends: .withPlugins)
    try archives.save(1, forKey: "n")
    try archives.removeAll()
    #expect(try archives.keys() == ["holiday.jpg"])
  }

  @Test func damageToAnArchiveWithoutANoteIsReported() throws {
    let archive = try Archiver().encode("text")
    try scratch.write(Data(count: 4096), to: "store/download.part")
    try scratch.write(Data("X") + archive.dropFirst(), to: "store/start")
    try scratch.write(archive.prefix(20), to: "store/cut")
    let report = try Archives(url: scratch.url("file")).verify()
    #expect(report.damaged.map(\.key) == ["cut", "start"] && report.skipped == ["download.part", "holiday.jpg"])
  }

  @Test func compactForgetsTheChecksumsOfValuesThatAreGone() throws {
    let archives = try Archives(url: scratch.url("file"))
    for key in ["removed", "replaced"] { try archives.saveData(Data("4711"), forKey: key) }
    try archives.remove(forKey: "removed")
    try archives.saveData(Data("other"), forKey: "replaced")
    try archives.compact()
    #expect(try scratch.read("store/.archivekit/written").count == 16)
    try archives.removeAll()
    #expect(try archives.keys() == ["holiday.jpg"])
  }
}
