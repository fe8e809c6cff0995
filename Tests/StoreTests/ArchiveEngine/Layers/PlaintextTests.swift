#if Encryption
  import TestSupport
  import Testing

  /// The ways in which plaintext could reach the disk although the app has keys.
  @Suite struct PlaintextTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test func keysInCodeNeedTheLayerInTheURL() throws {
      let backends = BackendRegistry.standard.adding(.encrypted(keys: [try EncryptionKey()]))
      let error = failure { try Archives(url: scratch.url("lmdb"), backends: backends) }
      #expect(error?.kind == .configuration && error?.description.contains("encrypted+") == true)
      #expect(try scratch.names() == [])
    }

    @Test(arguments: Schemes.persistent)
    func aHandleWithoutTheLayerReadsButCannotWrite(scheme: String) throws {
      let openedEarlier = try Archives(url: scratch.url(scheme))
      try openedEarlier.save(0, forKey: "door")
      try openedEarlier.remove(forKey: "door")
      let vault = try Archives(url: scratch.url("encrypted+" + scheme.replacing("zlib+", with: "")))
      try vault.save("first", forKey: "door")
      for bare in try [openedEarlier, Archives(url: scratch.url(scheme))] {
        #expect(failure { try bare.save("SECRET", forKey: "door") }?.kind == .configuration)
        #expect(failure { try bare.transaction { try $0.save("SECRET", forKey: "new") } }?.kind == .configuration)
        #expect(failure { try bare.remove(forKey: "door") }?.kind == .configuration)
      }
      let raw = try Archives(url: scratch.url(scheme.replacing("zlib+", with: ""))).loadData(forKey: "door")
      #expect(raw?.starts(with: "\0AKe".utf8) == true)
      #expect(try scratch.files(holding: "SECRET") == [] && vault.entries(String.self).map(\.value) == ["first"])
    }

    @Test func aStoreWithoutAListOfKeysIsGuardedByItsValues() throws {
      try Archives(url: scratch.url("encrypted+file")).save(1, forKey: "n")
      // Release 1.1 kept none.
      try scratch.shell("rm -r store/.archivekit; echo photo > store/holiday.jpg")
      #expect(failure { try Archives(url: scratch.url("file")).save(2, forKey: "n") }?.kind == .configuration)
      let other = BackendRegistry.standard.adding(.encrypted(keys: [try EncryptionKey()]))
      let wrong = try Archives(url: "encrypted+" + scratch.url("file"), backends: other)
      #expect(failure { try wrong.save(2, forKey: "n") }?.kind == .unknownKey)
      try Archives(url: scratch.url("encrypted+file")).save(3, forKey: "n")
    }

    @Test(arguments: Schemes.plain, [50, 330])
    func compactClearsWhatAMigrationLeaves(scheme: String, count: Int) throws {
      let plain = try Archives(url: scratch.url(scheme, options: "durability=relaxed"))
      let secret = String(repeating: "SECRET", count: 20)
      try plain.batch { for number in 0..<count { try $0.save(secret, forKey: "\(number)") } }
      try plain.batch { for number in 0..<count / 2 { $0.remove(forKey: "\(number)") } }
      try plain.close()
      let migrating = try Archives(url: scratch.url("encrypted+" + scheme, options: "migrate=true"))
      #expect(try migrating.rewrite().rewrittenCount == count / 2)
      if migrating.capabilities.contains(.compaction) { try migrating.compact() }
      #expect(try scratch.files(holding: "SECRET") == [])
    }

    @Test(arguments: Schemes.plain)
    func aStoreInWhichNothingWasEncryptedStaysPlain(scheme: String) throws {
      let plain = try Archives(url: scratch.url(scheme))
      try plain.save(1, forKey: "n")
      let mistaken = try Archives(url: scratch.url("encrypted+" + scheme))
      #expect(failure { try mistaken.rewrite() }?.kind == .unprotected)
      #expect(failure { try mistaken.save(2, forKey: "other") }?.kind == .unprotected)
      try plain.remove(forKey: "n")
      try mistaken.remove(forKey: "absent")
      try plain.save(2, forKey: "n")
      #expect(try plain.verify().soundCount == 1)
    }

    @Test(arguments: ["lmdb", "zlib+lmdb"])
    func aPlainValueDoesNotHideTheEncryptedOnesOfAnEarlierRelease(scheme: String) throws {
      let vault = try Archives(url: scratch.url("encrypted+file", name: "vault"))
      try vault.save(1, forKey: "z")
      try Archives(url: scratch.url(scheme)).batch { batch in
        try batch.save(0, forKey: "a")
        batch.saveData(try scratch.read("vault/z"), forKey: "z")
      }
      #expect(failure { try Archives(url: scratch.url(scheme)).save(2, forKey: "z") }?.kind == .configuration)
    }

    @Test func aWriterThatCannotReadTheListOfKeysReplacesNothing() throws {
      let owner = try Archives(url: scratch.url("checked+encrypted+lmdb"))
      try owner.save(1, forKey: "n")
      let error = failure { try Archives(url: scratch.url("encrypted+checked+lmdb")).save(2, forKey: "n") }
      #expect(try error?.description.contains("order") == true && owner.load(Int.self, forKey: "n") == 1)
    }

    @Test func aStrayEncryptedFileDoesNotBlockAPlainStore() throws {
      let plain = try Archives(url: scratch.url("file"))
      try plain.batch { for key in ["a", "b"] { try $0.save(1, forKey: key) } }
      try Archives(url: scratch.url("encrypted+file", name: "vault")).save(1, forKey: "stray")
      try scratch.shell("cp vault/stray store")
      try Archives(url: scratch.url("file")).remove(forKey: "stray")
      #expect(try plain.keys() == ["a", "b"])
    }

    @Test func onlyArchivesMakeAFolderAPlainStore() throws {
      try scratch.shell("mkdir store; for n in 1 2 3 4 5 6 7 8 9; do echo 'x^2' > store/IMG$n; done; cp -r store used")
      try Archives(url: scratch.url("encrypted+file")).save(1, forKey: "n")
      try Archives(url: scratch.url("file", name: "used")).save(1, forKey: "n")
      let mistaken = try Archives(url: scratch.url("encrypted+file", name: "used"))
      #expect(failure { try mistaken.save(2, forKey: "n") }?.kind == .unprotected)
    }

    #if SQLite
      @Test func compactThrowsWhileAReaderKeepsPlaintextAlive() throws {
        let plain = try Archives(url: scratch.url("sqlite"))
        try plain.save("SECRET", forKey: "door")
        let migrating = try Archives(url: scratch.url("encrypted+sqlite", options: "migrate=true&busy_timeout=1"))
        try plain.snapshot { _ in
          let report = try migrating.rewrite()
          #expect(report.rewrittenCount == 1)
          #expect(failure { try migrating.compact() }?.kind == .conflict)
        }
        try migrating.compact()
        #expect(try scratch.files(holding: "SECRET") == [])
      }

      @Test func theNamesOfRecordsRevealNothingOfValues() throws {
        let names = try ["one secret", "another"].map { text in
          let url = scratch.url("zlib+encrypted+sqlite", name: "\(text.count)", options: "dictionary=true")
          try Archives(url: url).save(text, forKey: "note")
          return try scratch.shell("sqlite3 \(text.count) 'SELECT key FROM archives ORDER BY key'")
        }
        #expect(names[0] == names[1] && names[0].contains { $0.contains("z:") })
      }
    #endif
  }
#endif
