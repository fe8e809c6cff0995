import Synchronization
import TestSupport
import Testing

@Suite struct BackupTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test(arguments: (Schemes.plain + ["memory"]), ["", "zlib+\(ProtectionTests.layers.joined(separator: "+"))+"])
  func aBackupOfABusyStoreIsOneWholeState(base: String, layers: String) throws {
    let options = layers.contains("encrypted") ? "indexes=exposed" : ""
    let archives = try Archives(url: scratch.url(layers + base, options: options))
    try Worker.transfer(1, in: archives)
    let isDone = Atomic(false)
    let name = base == "defaults" ? "backup.plist" : "backup"
    try inThreads(2) { thread in
      defer { isDone.store(true, ordering: .relaxed) }
      if thread == 0 { try archives.backup(to: scratch[name]) }
      for round in 2... {
        guard thread == 1, !isDone.load(ordering: .relaxed) else { break }
        try Worker.transfer(round, in: archives)
      }
    }
    #expect(failure { try archives.backup(to: scratch[name]) }?.kind == .conflict)
    try archives.close()
    // The three ways to restore: open it where it is, copy it, and move it into place.
    let scheme = layers + (base == "memory" ? "file" : base)
    let backup = try Archives(url: scratch.url(scheme, name: "backup", options: options))
    try Worker.checkRestored(backup)
    let copy = try Archives(url: scratch.url("lmdb", name: "copy"))
    #expect(try backup.copy(to: copy).damaged.isEmpty)
    try Worker.checkRestored(copy)
    try backup.close()
    let place = name.replacing("backup", with: "store")
    try Child(["sh", "-c", "cd '\(scratch.path)' && rm -rf store* && mv \(name) \(place)"]).succeed()
    try Worker.checkRestored(Archives(url: scratch.url(scheme, options: options)))
  }

  @Test(arguments: Schemes.plain)
  func theNextBackupRemovesWhatAKilledOneLeft(scheme: String) throws {
    let url = scratch.url(scheme)
    try Archives(url: url).save(Data(count: 900_000), forKey: "large")
    #expect(try scratch.shell("$WORKER back-up '\(url)' 400000 backups/monday || echo $?") == ["\(128 + SIGKILL)"])
    let left = try scratch.names(in: "backups")
    #expect(left.count == 1 && left != ["monday"])
    try Archives(url: url).backup(to: scratch["backups/tuesday"])
    #expect(try scratch.names(in: "backups") == ["tuesday"])
  }
}
