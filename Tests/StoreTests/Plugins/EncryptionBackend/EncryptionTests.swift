#if Encryption
  import Synchronization
  import TestSupport
  import Testing

  @Suite struct EncryptionTests {
    let scratch: Scratch
    let first: EncryptionKey
    let second: EncryptionKey

    init() throws {
      scratch = try Scratch()
      first = try EncryptionKey()
      second = try EncryptionKey()
      try write([first])
    }

    private func write(_ keys: [EncryptionKey]) throws {
      try Data(keys.map(\.line).joined(separator: "\n")).write(to: URL(filePath: scratch["keys"]), options: .atomic)
    }

    private func open(_ base: String = "file", _ options: String = "") throws -> Archives {
      try Archives(url: scratch.url("encrypted+" + base, options: options))
    }

    private func open(with key: EncryptionKey, _ others: EncryptionKey...) throws -> Archives {
      try Archives(url: "encrypted+file:" + scratch["store"], backends: [.file, .encrypted(keys: [key] + others)])
    }

    @Test func aWrongKeyChangesNothing() throws {
      try open(with: first).save("mine", forKey: "note")
      #expect(failure { try open(with: second).save("theirs", forKey: "note") }?.kind == .unknownKey)
      #expect(failure { try open(with: second).remove(forKey: "note") }?.kind == .unknownKey)
      #expect(try open(with: first).load(String.self, forKey: "note") == "mine")
    }

    @Test func pythonsCryptographyReadsAndWritesTheStoredForm() throws {
      try open().saveData(Data("a secret"), forKey: "note")
      let script = """
        import os, sys
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF
        os.chdir(sys.argv[1])
        secret = bytes.fromhex(open("keys").read().split("-")[2])
        def derive(salt): return HKDF(hashes.SHA256(), 32, salt, b"ArchiveKit value").derive(secret)
        label, stored = b"\\0AKe" + derive(b"ArchiveKit key id")[:4], open("store/note", "rb").read()
        print(AESGCM(derive(stored[8:24])).decrypt(stored[24:36], stored[36:], label + stored[8:24] + b"note").decode())
        salt, nonce = os.urandom(16), os.urandom(12)
        sealed = AESGCM(derive(salt)).encrypt(nonce, b"an answer", label + salt + b"reply")
        open("store/reply", "wb").write(label + salt + nonce + sealed)
        """
      // Debian installs that package for the system's own Python only.
      let python = Machine.isLinux ? "/usr/bin/python3" : "python3"
      #expect(try Child([python, "-c", script, scratch.path]).succeed().lines == ["a secret"])
      #expect(try open().loadData(forKey: "reply") == Data("an answer"))
    }

    @Test func eachFaultHasAnErrorOfItsOwnAndChangesNothing() throws {
      try open().save(1, forKey: "n")
      let stored = try scratch.read("store/n")
      try scratch.write(stored.dropLast() + [~stored[stored.count - 1]], to: "store/forged")
      try scratch.write(Archiver().encode(5), to: "store/planted")
      let errors = [
        failure { try Archives(url: "encrypted+file:" + scratch["store"]) },
        failure { try open(with: second).update(Int.self, forKey: "n") { _ in 2 } },
        failure { try open().update(Int.self, forKey: "forged") { _ in 2 } },
        failure { try open().update(Int.self, forKey: "planted") { _ in 2 } },
      ]
      #expect(errors.map { $0?.kind } == [.configuration, .unknownKey, .corrupt, .unprotected])
      #expect(errors[1]?.message.contains(first.id) == true)
      #expect(try scratch.read("store/n") == stored && scratch.read("store/planted") == Archiver().encode(5))
    }

    @Test func noSecretIsEverShown() throws {
      let secret = first.line.suffix(40)
      var shown = "\(first) \(String(reflecting: first))"
      dump(first, to: &shown)
      try scratch.write(Data(first.line + "0"), to: "keys")
      let errors = [
        failure { try open() }, failure { try Archives(url: "encrypted+memory:?keyfile=" + first.line) },
        failure { try EncryptionKey(line: first.line.replacing(first.id, with: second.id)) },
      ]
      #expect(errors.allSatisfy { $0?.kind == .configuration } && !"\(shown) \(errors)".contains(secret))
    }

    @Test(arguments: ["\u{FEFF}%@\r\n", "# Ours\n\n  %@  # since May\n", "\r%@\r"])
    func aKeyFileReadsAsPeopleSaveIt(template: String) throws {
      try open().save(1, forKey: "n")
      try scratch.write(Data(template.replacing("%@", with: first.line.uppercased())), to: "keys")
      #expect(try open().load(Int.self, forKey: "n") == 1)
    }

    @Test(arguments: Schemes.plain)
    func keysRotateUnderARunningWriter(scheme: String) throws {
      let archives = try open(scheme, "durability=relaxed")
      try archives.batch { for number in 0..<300 { try $0.save(number, forKey: "n\(number)") } }
      try archives.save(0, forKey: "brief", expiresIn: .seconds(3600))
      try write([second, first])
      #expect(try archives.keyUse()?.counts[second.id] == 0)
      let isDone = Atomic(false)
      let counts = try inThreads(2) { thread in
        var count = 0
        while thread == 0, !isDone.load(ordering: .relaxed) {
          count = try archives.update(Int.self, forKey: "n0") { ($0 ?? 0) + 1 }
        }
        defer { isDone.store(true, ordering: .relaxed) }
        if thread == 1 { #expect(try open(scheme).rewrite().rewrittenCount == 301) }
        return count
      }
      #expect(try archives.keyUse()?.counts[first.id] == 0)
      try write([second])
      #expect(try open(scheme).load(Int.self, forKey: "n0") == counts.max() && open(scheme).verify().soundCount == 301)
    }

    @Test(arguments: Schemes.plain)
    func aCopyOrABackupHoldsNoPlaintext(scheme: String) throws {
      let plain = try Archives(url: "memory:")
      for number in 0..<50 { try plain.save("TOPSECRET \(number)", forKey: "n\(number)", expiresIn: .seconds(3600)) }
      #expect(try plain.copy(to: open(scheme)).copiedCount == 50)
      try open(scheme).backup(to: scratch["backup"])
      #expect(try Child.run("grep", "-rla", "-e", "TOPSECRET", "-e", "bplist00.*NSKeyed", scratch.path).status == 1)
    }

    @Test func indexesAreRefusedUnlessTheURLAcceptsThem() throws {
      func save(_ options: String) throws -> [String] {
        let numbers = try open("lmdb", options).collection("n", of: Int.self).indexed(by: Worker.byRemainder)
        try numbers.save(8, forKey: "a")
        return try numbers.entries(where: Worker.byRemainder, equals: 1).map(\.key)
      }
      #expect(try failure { try save("") }?.kind == .unsupported && open("lmdb").keys() == [])
      #expect(try save("indexes=exposed") == ["a"])
    }
  }
#endif
