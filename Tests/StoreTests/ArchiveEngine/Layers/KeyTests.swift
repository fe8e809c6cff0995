#if Encryption
  import TestSupport
  import Testing

  /// How long keys and libcrypto's state live, among threads, at exit, and as the key file changes.
  @Suite struct KeyTests {
    let scratch: Scratch
    let old: EncryptionKey
    let new: EncryptionKey

    init() throws {
      scratch = try Scratch()
      old = try EncryptionKey()
      new = try EncryptionKey()
      try install(old)
    }

    private func install(_ keys: EncryptionKey...) throws {
      try Data(keys.map(\.line).joined(separator: "\n")).write(to: URL(filePath: scratch["keys"]), options: .atomic)
    }

    private func open(_ scheme: String, with keys: EncryptionKey...) throws -> Archives {
      try Archives(url: "encrypted+" + scratch.url(scheme), backends: .standard.adding(.encrypted(keys: keys)))
    }

    @Test func noValueIsSealedUnderAWipedKey() throws {
      let url = scratch.url("encrypted+memory")
      let worker = try Worker.start("save-in-threads", url, 1000, environment: ["DELAY_WIPING": "1"])
      #expect(try worker.succeed().lines == ["8000"])
    }

    @Test func aProcessMayExitWhileThreadsEncrypt() throws {
      for _ in 0..<4 {
        let outcome = try Worker.start("exit-while-saving", scratch.url("encrypted+memory")).wait()
        #expect(outcome.status == 0, "\(outcome)")
      }
    }

    @Test(.enabled(if: Machine.isRoot, "Needs root"))
    func aServiceKeepsItsKeysWhenItDropsRoot() throws {
      try scratch.shell("chmod 600 keys")
      #expect(try Worker.start("drop-root", scratch.url("encrypted+memory"), 3).succeed().lines == ["3"])
    }

    @Test(arguments: ["chmod 666 keys", "chmod 777 ."])
    func aKeyFileThatAnyoneCanChangeIsRefused(command: String) throws {
      try scratch.shell(command)
      let error = failure { try Archives(url: scratch.url("encrypted+lmdb")) }
      #expect(error?.kind == .configuration && error?.remedy?.contains("chmod") == true)
    }

    @Test func aRunningReaderStopsAcceptingARemovedKey() throws {
      try open("lmdb", with: old).save(1, forKey: "n")
      try install(new, old)
      let reader = try Archives(url: scratch.url("encrypted+lmdb"))
      #expect(try reader.load(Int.self, forKey: "n") == 1)
      try install(new)
      usleep(20_000)
      #expect(failure { try reader.load(Int.self, forKey: "n") }?.kind == .unknownKey)
    }

    @Test(arguments: Schemes.plain)
    func noWriterUsesTheOldKeyAfterARewrite(scheme: String) throws {
      let withBoth = try open(scheme, with: old, new)
      let withOld = try open(scheme, with: old)
      try withBoth.save(1, forKey: "early")
      try withOld.save(2, forKey: "early")
      #expect(try open(scheme, with: new, old).rewrite().rewrittenCount == 1)
      try withBoth.save(3, forKey: "late")
      #expect(failure { try withOld.save(4, forKey: "later") }?.kind == .unknownKey)
      #expect(try open(scheme, with: new).entries(Int.self).map(\.value) == [2, 3])
    }

    @Test(arguments: Schemes.plain)
    func aWrongKeyIsNoticedWhateverTheFirstValuesAre(scheme: String) throws {
      try Archives(url: scratch.url(scheme)).batch { for number in 0..<20 { try $0.save(0, forKey: "a\(number)") } }
      try Archives(url: scratch.url("encrypted+" + scheme, options: "migrate=true")).save(1, forKey: "z")
      #expect(failure { try open(scheme, with: new).save(2, forKey: "z") }?.kind == .unknownKey)
      #expect(try open(scheme, with: old).load(Int.self, forKey: "z") == 1)
    }

    @Test(arguments: ["", "dictionary=true"])
    func aRewriteReachesEncryptedFilesThatHaveNoNote(options: String) throws {
      let url = scratch.url("encrypted+zlib+file", options: options)
      try Archives(url: url).saveData(Data([1, 2, 3]), forKey: "token")
      // Release 1.1 kept no notes.
      try scratch.shell("rm store/.archivekit/written")
      try install(new, old)
      #expect(try Archives(url: url).rewrite().rewrittenCount == 1)
      try install(new)
      #expect(try Archives(url: url).loadData(forKey: "token") == Data([1, 2, 3]))
    }

    @Test func anIdleWriterOfAnEmptyStoreFollowsARotation() throws {
      let service = try Archives(url: scratch.url("encrypted+lmdb"))
      try service.save(1, forKey: "job")
      try service.remove(forKey: "job")
      _ = try open("lmdb", with: new, old).rewrite()
      try install(new)
      try service.save(2, forKey: "job")
      #expect(try open("lmdb", with: new).load(Int.self, forKey: "job") == 2)
    }
  }
#endif
