import TestSupport
import Testing

/// Stores that released versions wrote. They are never changed; a new layout gets a folder of its own.
@Suite struct ReleasedFormatTests {
  let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try Child(["cp", "-R", repository + "/Tests/Fixtures/1/.", scratch.path]).succeed()
  }

  private func open(_ scheme: String) throws -> Archives { try Archives(url: scratch.url(scheme, name: scheme)) }

  @Test(arguments: Schemes.persistent.filter { !$0.hasSuffix("sqlite") })
  func opensWholeAndTakesWrites(scheme: String) throws {
    #expect(try Fixture.differences(in: open(scheme)) == [])
    try open(scheme).remove(forKey: "needs/hashing")
    #expect(try Fixture.differences(in: open(scheme)) == ["needs/hashing"])
  }

  @Test(arguments: RecordsFixture.stores)
  func storesWithRecordsOpenWholeAndTakeWrites(scheme: String, options: String) throws {
    let copy = try Scratch()
    try Child(["cp", "-R", repository + "/Tests/Fixtures/1.1/.", copy.path]).succeed()
    let url = copy.url(scheme, name: scheme, options: options)
    #expect(try RecordsFixture.differences(in: Archives(url: url + "&readonly=true")) == [])
    try Archives(url: url).set(15, for: Preference("size", default: 0))
    #expect(try RecordsFixture.differences(in: Archives(url: url)).contains("preference"))
  }

  @Test func aPendingJournalIsHonouredAndFinished() throws {
    let archives = try Archives(url: scratch["journal"])
    #expect(try Worker.batchRound(in: archives) == 2)
    try archives.save(0, forKey: "other")
    #expect(try Worker.batchRound(in: archives) == 2 && !scratch.names(in: "journal/.archivekit").contains("journal"))
  }

  @Test func laterLayoutsAreRefused() throws {
    try scratch.write(Data("2"), to: "file/.archivekit/format")
    try scratch.write(
      PlistValue.dictionary(["format": .integer(2)]).encoded(as: .binary), to: "journal/.archivekit/journal")
    try Child(["mdb_load", "-T", scratch["lmdb"]], input: Data("\\00format\n2\n")).succeed()
    #expect(
      failure { try open("file").keys() }?.kind == .tooNew && failure { try open("lmdb").keys() }?.kind == .tooNew)
    #expect(failure { try Archives(url: scratch["journal"]).keys() }?.kind == .tooNew)
  }
}
