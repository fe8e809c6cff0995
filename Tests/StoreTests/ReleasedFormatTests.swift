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
