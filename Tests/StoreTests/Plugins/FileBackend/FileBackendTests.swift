import StoreSupport
import TestSupport
import Testing

@Suite struct FileBackendTests {
  let scratch: Scratch
  let archives: Archives

  init() throws {
    scratch = try Scratch()
    archives = try Archives(url: scratch["store"])
  }

  @Test func anOrdinaryKeyIsAPlainPrivateFile() throws {
    try archives.save(["a"], forKey: "My 100% Notes.plist")
    let file = scratch["store/My 100% Notes.plist"]
    #expect(try Child.run("plutil", "-lint", file).status == 0)
    #expect(
      try NSKeyedUnarchiver.unarchivedObject(ofClass: NSArray.self, from: Data(contentsOf: URL(filePath: file))) == [
        "a"
      ])
    #expect(try ["store", "store/My 100% Notes.plist"].map(scratch.permissions) == [0o700, 0o600])
  }

  @Test func filesThatAnAppPutThereAreKeys() throws {
    try scratch.write(
      NSKeyedArchiver.archivedData(withRootObject: "hi", requiringSecureCoding: true), to: "store/cafe\u{301}")
    try scratch.write(Data("<plist><integer>3</integer></plist>"), to: "store/n.plist")
    try scratch.write(Data(), to: "store/folder/inner")
    #expect(try archives.keys() == ["café", "n.plist"])
    #expect(
      try archives.load(String.self, forKey: "caf\u{E9}") == "hi" && archives.load(Int.self, forKey: "n.plist") == 3)
    try archives.save(1, forKey: "folder")
    #expect(try archives.load(Int.self, forKey: "folder") == 1 && scratch.names(in: "store/folder") == ["inner"])
  }

  @Test(arguments: ["\u{FA19}田", "caf\u{E9} re\u{301}sume\u{301}", "\u{212B}"])
  func anAppsFileInAnySpellingIsAKey(name: String) throws {
    try Child(["sh", "-c", #"mkdir "$0"; cat > "$0/$1""#, scratch["store"], name], input: Archiver().encode(1))
      .succeed()
    #expect(try archives.load(Int.self, forKey: name) == 1 && archives.keys() == [name])
    try archives.save(2, forKey: name)
    #expect(
      try scratch.names(in: "store").count == 2 && Archives(url: scratch["store"]).load(Int.self, forKey: name) == 2)
    try archives.remove(forKey: name)
    #expect(try scratch.names(in: "store") == [".archivekit"])
  }

  @Test(.enabled(if: Machine.isLinux, "Needs a volume that takes any bytes as a name"))
  func aCopyReportsTheFilesThatNoKeyLeadsTo() throws {
    try archives.save(1, forKey: "é")
    let script = #"cd "$0"; for name in 'e\314\201' 'caf\351' 'a\tb'; do cp é "$(printf "$name")"; done"#
    try Child(["sh", "-c", script, scratch["store"]]).succeed()
    let report = try archives.copy(to: Archives(url: "memory:"))
    #expect(report.copiedCount == 1 && report.damaged.map(\.kind) == [.conflict])
    #expect(report.skipped.count == 2)
  }

  @Test func anLMDBStoreIsNotOpenedInItsFolder() throws {
    try archives.save(1, forKey: "n")
    #expect(failure { try Archives(url: scratch.url("lmdb")) }?.kind == .configuration)
  }

  @Test func noKeyEscapesTheFolder() throws {
    try scratch.write(Data("outside"), to: "secret")
    try archives.save(0, forKey: "n")
    try FileManager.default.createSymbolicLink(atPath: scratch["store/link"], withDestinationPath: scratch["secret"])
    for key in ["../secret", scratch["secret"], "..", "link"] {
      #expect(try archives.loadData(forKey: key) == nil)
      try archives.save(1, forKey: key)
    }
    #expect(try scratch.names() == ["secret", "store"] && scratch.read("secret") == Data("outside"))
  }

  @Test func aDamagedKeyRecordHarmsOnlyItsValue() throws {
    for key in ["a/b", "plain"] { try archives.save(1, forKey: key) }
    try scratch.write(Data("x"), to: "store/.archivekit/keys/" + scratch.names(in: "store/.archivekit/keys")[1])
    let report = try archives.copy(to: Archives(url: "memory:"))
    #expect(try report.copiedCount == 1 && report.damaged.count == 1 && archives.keys() == ["plain"])
    try archives.save(2, forKey: "a/b")
    #expect(try archives.verify().soundCount == 2)
  }

  @Test func aNameThatTheVolumeRefusesIsHashed() throws {
    let folder =
      scratch.path
      + String(
        repeating: "/" + String(repeating: "d", count: 99), count: (Int(PATH_MAX) - 106 - scratch.path.count) / 100)
    let deep = try Archives(url: folder)
    let keys = ["a", "b", "c"].map { String(repeating: $0, count: 250) }
    try deep.save(1, forKey: keys[0])
    try deep.batch { for key in keys.dropFirst() { try $0.save(2, forKey: key) } }
    #expect(try deep.keys() == keys && keys.map { try deep.load(Int.self, forKey: $0) } == [1, 2, 2])
  }

  @Test func leftoversAreHiddenAndRemoved() throws {
    try scratch.write(Data("half"), to: "store/.archivekit/tmp/abc")
    #expect(try archives.keys() == [])
    try archives.save(1, forKey: "n")
    #expect(try scratch.names(in: "store/.archivekit/tmp") == [])
  }

  @Test func aListingWaitsBehindAWaitingWriter() throws {
    try archives.save(1, forKey: "a")
    let reserved = scratch["store/.archivekit"]
    let saved = Monitor<Result<Void, any Error>?>(nil)
    let listed = Monitor<Result<[String], any Error>?>(nil)
    // This stands for a listing that is under way.
    try OpenFile(existing: reserved + "/lock").whileLocked(shared: true) {
      Thread.detachNewThread {
        let outcome = Result { try archives.save(1, forKey: "b") }
        saved.withLock { $0 = outcome }
      }
      try waitUntil { try !OpenFile(existing: reserved).lockIfFree(shared: true) }
      Thread.detachNewThread {
        let outcome = Result { try archives.keys() }
        listed.withLock { $0 = outcome }
      }
      usleep(50_000)
    }
    try waitUntil { saved.withLock { $0 != nil } && listed.withLock { $0 != nil } }
    try saved.withLock { try $0?.get() }
    #expect(try listed.withLock { try $0?.get() } == ["a", "b"])
  }

  @Test(.enabled(if: Machine.isLinux || Machine.foldsCase, "Needs LD_PRELOAD or a volume that ignores case"))
  func casesStayApartWhereTheVolumeMergesThem() throws {
    let folding: [String: String] =
      try Machine.isLinux ? ["LD_PRELOAD": faultLibrary.get(), "FAULT_FOLDER": scratch.path, "FOLD_CASE": "1"] : [:]
    #expect(
      try Worker.start("cases", scratch["store"], environment: folding).succeed().lines == [
        "NAME=NAME", "name=again", "Name=nil",
      ])
    #expect(try scratch.names(in: "store/.archivekit/keys").count == 4)
  }

  @Test func documentsIsAFolderInTheHome() throws {
    let home = ["HOME": scratch.path, "CFFIXED_USER_HOME": scratch.path]
    try Worker.start("count", "documents:MyApp", 1, environment: home).succeed()
    #expect(try scratch.names(in: "Documents/MyApp").contains("counter"))
  }
}
