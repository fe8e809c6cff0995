import TestSupport
import Testing

@Suite struct MoveCommandTests {
  let scratch: Scratch
  let old: String
  let new: String

  init() throws {
    scratch = try Scratch()
    old = scratch.url("file", name: "old")
    new = scratch.url("lmdb", name: "new")
    try Members(Archives(url: old)).add(0..<3)
  }

  private func query(_ filter: String, in outcome: Child.Outcome) throws -> String {
    try Child(["jq", "-c", filter], input: outcome.data).succeed().lines.joined()
  }

  @Test func aConfigurationFileNamesBothEnds() throws {
    let file = "@" + (try scratch.write(Data(#"{"url": "file:old", "next": "lmdb:new"}"#), to: "app.json"))
    try scratch.write(Data([0xFF]), to: "old/photo.jpg")
    #expect(try archivectl("move", "--dry-run", file).lines == ["3 to move, 0 in the way, 1 left behind"])
    #expect(try !scratch.names().contains("new"))
    #expect(try query("[.copied, .skipped]", in: archivectl("move", "--json", file, file)) == #"[3,["photo.jpg"]]"#)
    #expect(try archivectl("move", old, file).text.contains("sealed already"))
    #expect(try archivectl("list", file).lines.count == 3 && archivectl("diff", old, file).status == 0)
    let refused = try archivectl("verify", "--json", old)
    #expect(try refused.status == 1 && query(".error.kind", in: refused) == #""moved or unfinished store""#)
    #expect(try archivectl("move", old).status == 2)
  }

  @Test func cancelEndsAnInterruptedMove() throws {
    try Archives(url: old).moveInPart(to: Archives(url: new))
    #expect(try archivectl("stats", old).text.contains("A move of this store has begun"))
    #expect(
      try archivectl("move", "--cancel", old, new).lines == ["The move is cancelled, and its copies are removed"])
    #expect(try archivectl("list", old).lines.count == 3 && archivectl("list", new).lines == [])
  }

  @Test func cancelNeedsNoDestination() throws {
    try Archives(url: old).moveInPart(to: Archives(url: new))
    #expect(try archivectl("move", "--cancel", old).text.contains("was left as it is"))
    #expect(try archivectl("move", "--cancel", old).lines == ["There was no move to cancel"])
  }

  /// The source's lock is held here, so the signal comes while the mover waits for it, and then takes it.
  @Test func aSuspendedMoveHoldsNoWriterBack() throws {
    let store = try BackendRegistry.standard.openStore(url: old)
    var started: Child?
    try store.applyExclusively { _ in
      let mover = try Child([tool, "move", old, new])
      started = mover
      try waitUntil { failure { try Archives(url: new).count() }?.kind == .moved }
      mover.signal(SIGTSTP)
      return StoreBatch()
    }
    let mover = try #require(started)
    #expect(mover.waitUntilStopped())
    #expect(try Archives(url: old).statistics { _ in }.isBeingMoved)
    try Archives(url: old).save(1, forKey: "meanwhile")
    mover.signal(SIGINT)
    mover.signal(SIGCONT)
    let outcome = try mover.wait()
    #expect(outcome.status == 128 + SIGINT && outcome.errors.contains("run the move again"))
  }

  /// Each run gets a few system calls further than the one before.
  @Test(.enabled(if: Machine.isLinux, "Needs LD_PRELOAD"))
  func aMoveThatIsKilledAgainAndAgainLosesNothing() throws {
    let library = scratch["faults.so"]
    try Child(["clang", "-shared", "-fPIC", "-o", library, repository + "/Tests/Support/faults.c"]).succeed()
    let writer = try Archives(url: old, next: new)
    var killCount = 0
    while true {
      let faults = [
        "LD_PRELOAD": library, "FAULT_FOLDER": scratch.path, "FAULT_STEP": "\(10 + killCount * 9)", "FAULT_ERRNO": "0",
      ]
      let outcome = try Child([tool, "move", old, new], environment: faults).wait()
      guard outcome.status == 128 + SIGKILL else { break }
      killCount += 1
      try writer.update(Int.self, forKey: "count") { ($0 ?? 0) + 1 }
    }
    #expect(try killCount > 3 && Archives(url: new).load(Int.self, forKey: "count") == killCount)
    #expect(try Archives(url: new).verify().damaged.isEmpty)
  }

  @Test func diffNamesTheKeys() throws {
    #expect(try archivectl("copy", old, new).status == 0)
    #expect(try archivectl("diff", old, new).status == 0)
    try Archives(url: new).save(1, forKey: "-\u{202E}x")
    try Archives(url: new).remove(forKey: "members:1")
    let outcome = try archivectl("diff", old, new)
    #expect(outcome.status == 1 && outcome.lines == ["+ -\u{202E}x", "- members:1"])
    #expect(try archivectl("diff", "--json", old, new).text.contains(#""added":["-\u202ex"]"#))
    #expect(
      try Child.python("import pty; pty.spawn(sys.argv[1:])", tool, "diff", old, new).text.contains(#"+ -\u{202e}x"#))
  }

  @Test func anExportGoesThroughAPipe() throws {
    let script = #"set -o pipefail; "$0" export --json "$1" - | gzip | gunzip | "$0" import "$2" -"#
    let outcome = try Child(["bash", "-c", script, tool, old, new]).succeed()
    #expect(outcome.lines == ["3 imported"] && outcome.errors.hasPrefix(#"{"exported":3"#))
    #expect(try archivectl("diff", old, new).status == 0)
    #expect(try Child.python("import pty; pty.spawn(sys.argv[1:])", tool, "export", old, "-").text.contains("Redirect"))
  }

  @Test func aSealedStoreIsExportedOnlyOnRequest() throws {
    try Archives(url: old).move(to: Archives(url: new))
    #expect(try archivectl("export", old, scratch["export"]).errors.contains("has moved"))
    #expect(try archivectl("export", "--sealed", old, scratch["export"]).lines == ["3 exported"])
    #expect(try archivectl("import", scratch["rescued"], scratch["export"]).lines == ["3 imported"])
    #expect(try Members(Archives(url: scratch["rescued"])).count(aged: 1) == 1)
  }

  /// The export arrives slowly, so that there is progress to show.
  @Test(.enabled(if: Machine.isLinux, "Needs GNU's split"))
  func aTerminalGetsTheRateAndTheTimeLeft() throws {
    let source = try Archives(url: "memory:")
    try source.batch { for number in 0..<20_000 { try $0.save(number, forKey: "\(number)") } }
    try source.export(to: scratch["export"])
    let script = #"split -b 300000 --filter='cat; sleep 0.3' "$1" | "$0" import "$2" -"#
    let outcome = try Child.python(
      "import pty; pty.spawn(sys.argv[1:])", "bash", "-c", script, tool, scratch["export"], new)
    #expect(outcome.text.contains(/values: \d+ of 20000, \d+ a second, \d+ s left/))
  }

  @Test(arguments: ["verify", "rewrite", "compact", "copy", "backup"])
  func eachLongCommandHasJSON(name: String) throws {
    let operands = [old] + (["copy", "backup"].contains(name) ? [scratch["other"]] : [])
    #expect(
      try query("[.problems, .seconds >= 0]", in: Child([tool, name, "--json"] + operands).succeed()) == "[[],true]")
  }
}
