import TestSupport
import Testing

let tool = Child.product("archivectl")

func archivectl(_ words: String..., input: Data = Data()) throws -> Child.Outcome {
  try Child([tool] + words, input: input).wait()
}

@Suite struct CommandLineTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test(arguments: Schemes.persistent)
  func putGetListDelete(scheme: String) throws {
    let url = scratch.url(scheme)
    let data = try Archiver().encode(["x"])
    #expect(try archivectl("put", url, "b/1", input: data).status == 0)
    #expect(try archivectl("put", url, "a", scratch.write(data, to: "in")).status == 0)
    #expect(try archivectl("get", url, "b/1").data == data && archivectl("dump", url, "a").text.contains(#"[0] "x""#))
    #expect(try archivectl("list", url).lines == ["a", "b/1"] && archivectl("list", url, "b").lines == ["b/1"])
    #expect(
      try [archivectl("delete", url, "a"), archivectl("delete", url, "a"), archivectl("get", url, "a")].map(\.status)
        == [0, 1, 1])
    let junk = try archivectl("put", url, "c", input: Data("[1]"))
    #expect(junk.status == 1 && junk.errors.contains("JSON") && junk.data.isEmpty)
  }

  @Test(arguments: Schemes.plain)
  func readingNeverCreatesAStore(scheme: String) throws {
    let url = scratch.url(scheme)
    for words in [
      ["list", url], ["get", url, "a"], ["dump", url, "a"], ["verify", url], ["compact", url],
      ["copy", url, scratch["to"]],
    ] {
      let outcome = try Child([tool] + words).wait()
      #expect(outcome.status == 1 && outcome.errors.contains("there is no store"))
    }
    #expect(try scratch.names() == [])
  }

  @Test(arguments: [
    [], ["frob"], ["get", "x"], ["dump", "postgres://u:secret@db"], ["dump", "--yaml", "x"],
    ["convert", "--to", "json", "a", "b"], ["copy", "a", "-n"], ["dump", "-j", "a"], ["backup", "lmdb:a", "lmdb:b"],
    ["dump", "a", "--max-size"], ["dump", "--max-expansion=0", "a"],
  ])
  func wrongUsage(words: [String]) throws {
    let outcome = try Child([tool] + words).wait()
    #expect(
      outcome.status == 2 && outcome.data.isEmpty && !outcome.errors.isEmpty && !outcome.errors.contains("secret"))
  }

  @Test func helpAndVersion() throws {
    for name in ["put", "get", "list", "delete", "dump", "convert", "verify", "copy", "backup", "compact", "backends"] {
      #expect(
        try archivectl("--help").text.contains("  \(name) ")
          && archivectl(name, "--help").text.contains("Examples:\n  archivectl \(name)"))
    }
    #expect(
      try archivectl("--version").lines == ["archivectl 1.2.0"] && archivectl("backends").text.contains("level: 0"))
  }

  @Test func convertThereAndBack() throws {
    let data = try Archiver().encode(["a": Date(timeIntervalSinceReferenceDate: 0.5)])
    let file = try scratch.write(data, to: "a")
    chmod(file, 0o640)
    #expect(
      try archivectl("convert", "--to", "xml", file, file).status == 0
        && DataFormat(detecting: scratch.read("a")) == .xml)
    #expect(try scratch.permissions(of: "a") == 0o640)
    #expect(try PlistValue(data: archivectl("convert", "--to=binary", file, "-").data) == PlistValue(data: data))
  }

  @Test func verifyAndCopyGoOnPastDamage() throws {
    let from = scratch.url("file")
    let to = scratch.url("zlib+lmdb", name: "to")
    try Archives(url: from).batch { for number in 0..<10 { try $0.save(number, forKey: "k\(number)") } }
    try scratch.write(Data("bplist00"), to: "store/k3")
    let verified = try archivectl("verify", from)
    #expect(verified.status == 1 && verified.errors.contains("\"k3\"") && verified.lines == ["9 sound, 1 damaged"])
    #expect(try archivectl("copy", "--dry-run", from, to).text.hasPrefix("9 to copy") && scratch.names() == ["store"])
    let destination = try Archives(url: to)
    try destination.save(1, forKey: "k1")
    try destination.save(-2, forKey: "k2")
    #expect(try archivectl("copy", from, to).lines == ["7 copied, 1 already there, 1 differing, 1 damaged"])
    #expect(try destination.load(Int.self, forKey: "k2") == -2 && archivectl("delete", from, "k3").status == 0)
    let again = try archivectl("copy", "--overwrite", from, to)
    #expect(again.status == 0 && again.lines == ["1 copied, 8 already there, 0 differing, 0 damaged"])
    #expect(try destination.load(Int.self, forKey: "k2") == 2)
  }

  @Test func aKeyMayStartWithADashButMustBeUTF8() throws {
    let file = try scratch.write(Archiver().encode(1), to: "in")
    #expect(try archivectl("put", scratch["store"], "-1", file).status == 0)
    #expect(try Child.run("bash", "-c", #""$0" put "$1" $'caf\xe9' "$2""#, tool, scratch["store"], file).status == 2)
    #expect(try archivectl("list", scratch["store"]).lines == ["-1"])
  }

  @Test(arguments: ["/dev/stdout", "/dev/fd/1"])
  func convertKeepsWhatARedirectionHolds(output: String) throws {
    let log = try scratch.write(Data("precious\n"), to: "log")
    try Child(["sh", "-c", #""$0" convert --to xml - "$1" >> "$2""#, tool, output, log], input: Data("(a)")).succeed()
    #expect(try scratch.read("log").starts(with: Data("precious\n<?xml")))
  }

  @Test func limitsCanBeSet() throws {
    let data = try Child.python("plistlib.dump([[0] * 99] * 99, sys.stdout.buffer, fmt=plistlib.FMT_BINARY)").data
    for words in [["dump", "-"], ["convert", "--to=xml", "-", "-"], ["put", scratch["store"], "k"]] {
      for option in ["--max-size", "--max-expansion"] {
        #expect(try Child([tool] + words + [option, "50"], input: data).wait().errors.contains("raise \(option)."))
      }
      #expect(try Child([tool] + words + ["--max-expansion=10000"], input: data).wait().status == 0)
    }
  }

  @Test func copyListsWhatIsTooLargeOrNoPlist() throws {
    let from = scratch.url("lmdb")
    let to = scratch.url("lmdb", name: "to", options: "max_size=1000")
    try Archives(url: from).batch {
      try $0.save(Data(count: 5000), forKey: "large")
      try $0.save(1, forKey: "small")
      $0.saveData(Data(#"{"a": 1}"#), forKey: "json")
    }
    #expect(
      try archivectl("copy", "--dry-run", from, to).lines == ["1 to copy, 0 already there, 0 differing, 2 damaged"])
    #expect(
      try archivectl("copy", "--unchecked", from, to).lines == ["2 copied, 0 already there, 0 differing, 1 damaged"])
    #expect(try archivectl("get", to, "json").text == #"{"a": 1}"#)
  }

  @Test func aValueThatFailsItsChecksumIsShownButNotPassedOn() throws {
    let stored = try #require(try storedForm(of: "someone"))
    let file = try scratch.write(Data(stored.replacing("one".utf8, with: "two".utf8)), to: "damaged")
    let dumped = try archivectl("dump", file)
    #expect(dumped.status == 1 && dumped.text.contains("sometwo") && dumped.errors.contains("checksum"))
    #expect(try archivectl("convert", "--to", "xml", file, "-").errors.contains("checksum"))
    #expect(try archivectl("put", scratch.url("file"), "name", file).errors.contains("checksum"))
  }

  @Test func backupAndCompact() throws {
    try Worker.start("count", scratch.url("lmdb"), 3).succeed()
    #expect(
      try archivectl("backup", scratch.url("zlib+lmdb"), scratch["copy"]).status == 0
        && archivectl("compact", scratch.url("lmdb")).status == 0)
    #expect(try Archives(url: "lmdb:" + scratch["copy"]).load(Int.self, forKey: "counter") == 3)
    try Child(["sh", "-c", #"cd "$0" && exec "$@""#, scratch.path, tool, "backup", "lmdb:store", "copy-10:00"])
      .succeed()
    #expect(try archivectl("delete", scratch["store"], "data.mdb").errors.contains("is an LMDB store"))
  }

  @Test func aClosedPipeEndsQuietly() throws {
    let file = try scratch.write(Archiver().encode(Array(0..<20_000)), to: "long")
    let outcome = try Child.run("bash", "-o", "pipefail", "-c", #""$0" dump "$1" | head -1"#, tool, file)
    #expect(outcome.status == 0 && outcome.errors.isEmpty && outcome.lines.count == 1)
  }

  @Test func aTerminalGetsNoRawBytes() throws {
    try Archives(url: scratch.path).save("\u{1B}[2J", forKey: "v")
    let outcome = try Child.python("import pty; pty.spawn(sys.argv[1:])", tool, "get", scratch.path, "v")
    #expect(outcome.text.contains("Redirect the output") && !outcome.data.contains(0x1B))
  }
}
