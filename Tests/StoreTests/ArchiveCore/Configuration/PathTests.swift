import TestSupport
import Testing

/// A path that is misunderstood fails nowhere: it opens another, empty store.
@Suite struct PathTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test(arguments: [
    (#""lmdb:data""#, "quote"), ("'encrypted+sqlite:vault.db?keyfile=key'", "quote"), ("lmdb:$HOME/data", "variable"),
    ("file:${STATE}/app", "variable"), ("lmdb:~someone/data", "shell"), ("file:lmdb:data", "URL"),
    ("lmdb:data&readonly=true", "option"), ("lmdb:data # ours", "comment"), ("file:data/~/app", "~"),
    ("defaults:app?directory=$HOME", "variable"), ("lmdb:$(pwd)/x", "variable"), ("lmdb:app-$env", "variable"),
    ("./%AppData%/x", "variable"), ("lmdb:<path>", "variable"),
  ])
  func aMistypedPathIsRefused(url: String, hint: String) {
    let error = failure { try Archives(url: url) }
    #expect(error?.kind == .configuration && error?.description.contains(hint) == true, "\(error as Any)")
  }

  @Test func anOddNameIsMeantIfItExistsOrIsEscaped() throws {
    try Archives(url: "file://\(scratch.path)/%24HOME").save(1, forKey: "n")
    #expect(try Archives(url: "file:" + scratch["$HOME"]).keys() == ["n"])
  }

  @Test func aPathInAConfigurationFileFollowsThatFile() throws {
    let file = try scratch.write(Data(#"{"url": "lmdb:documents"}"#), to: "etc/app.json")
    try Archives(configuration: StoreConfiguration(contentsOfFile: file)).save(4, forKey: "n")
    #expect(try scratch.shell("$WORKER get lmdb:etc/documents") == ["4"])
  }

  @Test func aStoreThatIsOnlyInTheWorkingDirectoryIsNamed() throws {
    try scratch.write(Data(#"{"url": "lmdb:documents"}"#), to: "etc/app.json")
    try scratch.shell("$WORKER set lmdb:documents 4")
    let script = "ARCHIVE_STORE_CONFIG=etc/app.json $WORKER from-environment memory:"
    let message = try scratch.shell(script).joined()
    #expect(message.contains("nothing at \(scratch["etc/documents"]), but there is at \(scratch["documents"])"))
    #expect(try scratch.names(in: "etc") == ["app.json"])
  }

  @Test func aTildeMeansTheHomeVariable() throws {
    try Worker.start("set", "lmdb:~/archivekit-tilde", 7, environment: ["HOME": scratch.path]).succeed()
    #expect(try scratch.names() == ["archivekit-tilde"])
  }

  @Test(arguments: ["", " \n"])
  func anEmptyConfigurationFileIsCalledEmpty(text: String) throws {
    let error = failure { try StoreConfiguration(contentsOfFile: scratch.write(Data(text), to: "app.json")) }
    #expect(error?.kind == .configuration && error?.message.hasSuffix("the file is empty") == true)
  }

  @Test func escapesAreNoVariables() throws {
    try Archives(url: URL(filePath: scratch["список_дел"]).absoluteString).save(1, forKey: "n")
    #expect(try scratch.names() == ["список_дел"])
  }

  @Test func aFolderThatExistsMayBeNamedLikeABackend() throws {
    #expect(try scratch.shell("$WORKER set ./memory/agent 3; $WORKER get memory/agent") == ["3"])
  }

  @Test func aBackupMayHaveAnyNameInAFolderThatIsNotMistyped() throws {
    let archives = try Archives(url: "memory:")
    try archives.save(1, forKey: "n")
    try archives.backup(to: scratch["Monday,"])
    #expect(failure { try archives.backup(to: scratch["$BACKUPS/monday"]) }?.kind == .configuration)
    #expect(try scratch.names() == ["Monday,"])
  }
}
