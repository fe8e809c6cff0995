import TestSupport
import Testing

@Suite struct UpkeepTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test func statsSaysWhatAStoreHolds() throws {
    let archives = try Archives(url: scratch.url("zlib+lmdb"))
    try Worker.transfer(1, in: archives)
    try archives.save([String(repeating: "x", count: 5000)], forKey: "large")
    try archives.saveData(PlistValue.bool(true).encoded(as: .xml), forKey: "flag")
    let json = try archivectl("stats", "--json", scratch.url("zlib+lmdb")).data
    let query = "[.keys, .deadlines, .largest[0].key, .formats, .classes, .indexes[0].entries, .damaged]"
    #expect(
      try Child.run("jq", "-c", query, input: json).lines == [
        #"[4,1,"large",{"XML plist":1,"binary archive":3},{"NSArray":1},1,0]"#
      ])
    #expect(try archivectl("stats", scratch.url("zlib+lmdb")).text.contains("numbers:remainder, version 1: 1 entries"))
  }

  @Test func rewriteCompressesWhatWasThere() throws {
    try Archives(url: scratch.url("file")).save(String(repeating: "x", count: 5000), forKey: "k")
    #expect(try archivectl("rewrite", scratch.url("zlib+file")).lines == ["1 rewritten, 0 damaged"])
    #expect(try scratch.read("store/k").count < 300)
  }

  @Test func watchPrintsEachChange() throws {
    let archives = try Archives(url: scratch.url("lmdb"))
    try archives.save(1, forKey: "a:old")
    let watcher = try Child([tool, "watch", scratch.url("lmdb"), "a:"])
    try watcher.waitForOutput()
    try archives.batch {
      for key in ["a:new\u{202E}", "b:other"] { try $0.save(1, forKey: key) }
      $0.remove(forKey: "a:old")
    }
    try watcher.waitForOutput(containing: "- a:old")
    #expect(try watcher.kill().lines == ["= a:old", "+ a:new\u{202E}", "- a:old"])
  }

  @Test func backendsShowsWhatEachCanDo() throws {
    let lines = try archivectl("backends").lines
    #expect(lines.drop { !$0.hasPrefix("lmdb:") }.dropFirst().first?.contains("snapshots") == true)
  }

  @Test(arguments: ["re": "rewrite", "copy --d": "--dry-run", "convert --to x": "xml"])
  func bashCompletes(typed: String, expected: String) throws {
    let script = """
      eval "$('\(tool)' completions bash)"
      COMP_WORDS=(archivectl \(typed)); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
      _archivectl archivectl "${COMP_WORDS[COMP_CWORD]}"; echo "${COMPREPLY[@]}"
      """
    #expect(try Child.run("bash", "-c", script).lines == [expected])
  }

  @Test(.enabled(if: Machine.isLinux, "Needs groff"))
  func theManualPageIsSoundRoff() throws {
    let page = try Child.run("groff", "-man", "-ww", "-Tascii", "-P-cbou", input: archivectl("manual").data)
    #expect(page.errors == "" && page.text.contains("stats [--json] URL"))
  }
}
