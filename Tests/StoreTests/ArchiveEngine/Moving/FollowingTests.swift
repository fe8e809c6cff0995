import StoreSupport
import TestSupport
import Testing

@Suite(.timeLimit(.minutes(3))) struct FollowingTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  private func url(_ scheme: String, _ name: String, _ options: String = "") -> String {
    scratch.url(scheme, name: name, options: options)
  }

  private var old: String { url("lmdb", "old") }
  private var new: String { url("lmdb", "new") }

  private func move(from: String? = nil, to: String? = nil) throws {
    try Archives(url: from ?? old).move(to: Archives(url: to ?? new))
  }

  /// Each kind of call, on keys that are there and that are not.
  private static let calls: [String: @Sendable (Members) throws -> Any?] = [
    "load": { try $0.all.load(forKey: "1") },
    "load of an absent key": { try $0.archives.loadData(forKey: "absent") },
    "load of several": { try $0.all.load(forKeys: ["1", "absent"]) },
    "contains": { try $0.archives.contains(key: "absent") },
    "keys": { try $0.archives.keys(prefix: "absent") },
    "count": { try $0.archives.count(prefix: "absent") },
    "entries": { try $0.archives.entries(Int.self, prefix: "absent") },
    "deadline": { try $0.archives.deadline(forKey: "absent") },
    "forEach": { try $0.archives.collection("absent", of: Int.self).forEach { _, _ in } },
    "unique lookup": { try $0.all.query(Members.byEmail, equals: "absent").entries() },
    "query count": { try $0.count(aged: 99) },
    "snapshot": { try $0.archives.snapshot { _ in } },
    "reading transaction": { try $0.archives.transaction { try? $0.loadData(forKey: "absent") } },
    "save": { try $0.archives.save(1, forKey: "other") },
    "update": { try $0.archives.update(Int.self, forKey: "other") { ($0 ?? 0) + 1 } },
    "touch": { try $0.archives.touch(forKey: "absent", expiresIn: nil) },
    "removeAll": { try $0.archives.removeAll(prefix: "absent") },
    "removeExpired": { try $0.archives.removeExpired() },
    "buildIndex": { try $0.all.buildIndex(Members.byAge) },
    "verify": { try $0.archives.verify() },
    "rewrite": { try $0.archives.rewrite() },
    "backup": { try $0.archives.backup(to: Scratch()["backup"]) },
    "ping": { try $0.archives.ping() },
  ]

  @Test(arguments: Schemes.plain, ["plain", "indexed", "expiring"])
  func everyCallMeetsTheSeal(scheme: String, contents: String) throws {
    let from = url(scheme, "old")
    let writer = try Archives(url: from)
    try writer.save(1, forKey: "a", expiresIn: contents == "expiring" ? .seconds(9999) : nil)
    if contents != "plain" { try Members(writer).add(0..<3) }
    // Each call gets handles of its own, which have last seen the store before the move.
    let handles = try Self.calls.mapValues { _ in try [nil, new].map { try Members(Archives(url: from, next: $0)) } }
    for handle in handles.values.joined() { _ = try handle.archives.loadData(forKey: "a") }
    try move(from: from)
    for (name, call) in Self.calls {
      let pair = try #require(handles[name])
      #expect(failure { try call(pair[0]) }?.kind == .moved, "\(name)")
      #expect(throws: Never.self, "\(name)") { _ = try call(pair[1]) }
    }
    #expect(try Archives(url: new).load(Int.self, forKey: "other") != nil)
  }

  @Test func theDestinationRefusesEveryCallUntilTheSeal() throws {
    try Members(Archives(url: old)).add(0..<3)
    try Archives(url: old).moveInPart(to: Archives(url: new))
    for (name, call) in Self.calls {
      #expect(
        failure { try call(Members(Archives(url: new))) }?.message.contains("has not finished") == true, "\(name)")
    }
  }

  @Test func anotherStoreAsNextIsNotUsed() throws {
    let archives = try Archives(url: old, next: url("lmdb", "wrong"))
    try archives.save(1, forKey: "a")
    try move()
    #expect(
      failure { try archives.save(2, forKey: "a") }?.message
        == "the store has moved, but not to the one that next names")
    #expect(try scratch.names() == ["new", "old"])
  }

  @Test func aNextThatLacksALayerIsNotUsed() throws {
    let archives = try Archives(url: old, next: new)
    try archives.save(String(repeating: "a", count: 999), forKey: "a")
    try move(to: url("zlib+lmdb", "new"))
    let error = failure { try archives.save(2, forKey: "b") }
    #expect(error?.kind == .moved && error?.message.contains("zlib+") == true)
  }

  @Test func aTransactionThatMeetsTheSealCommitsOnceAtTheDestination() throws {
    let archives = try Archives(url: old, next: new)
    try archives.save(1, forKey: "n")
    var runCount = 0
    try archives.transaction { transaction in
      runCount += 1
      try transaction.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 }
      if runCount == 1 { try move() }
    }
    #expect(try runCount == 2 && Archives(url: new).load(Int.self, forKey: "n") == 2)
    #expect(try Archives(url: old).differences(from: archives).map(\.kind) == [.changed])
  }

  @Test func anAsyncUpdateThatMeetsTheSealStartsAgain() async throws {
    let archives = try Archives(url: old, next: new)
    try await archives.save(1, forKey: "n")
    func moveAndWrite() throws {
      try move()
      try Archives(url: new).save(10, forKey: "n")
    }
    let result = try await archives.update(Int.self, forKey: "n") { number in
      if number == 1 { try moveAndWrite() }
      return (number ?? 0) + 1
    }
    #expect(result == 11)
  }

  @Test func aSnapshotsClosureRunsOnce() throws {
    let archives = try Archives(url: old, next: new)
    let stranded = try Archives(url: old)
    try archives.save(1, forKey: "n")
    var runCount = 0
    let error = failure {
      try archives.snapshot { snapshot in
        runCount += 1
        try move()
        #expect(try snapshot.load(Int.self, forKey: "n") == 1)
        try stranded.ping()
      }
    }
    #expect(error?.kind == .moved && runCount == 1)
  }

  @Test func aRevisionFromBeforeTheMoveStillCounts() throws {
    let next = url("zlib+lmdb", "new")
    let archives = try Archives(url: old, next: next)
    try archives.save(String(repeating: "a", count: 999), forKey: "k")
    let revision = try #require(try archives.loadWithRevision(String.self, forKey: "k")).revision
    try move(to: next)
    try archives.save("b", forKey: "k", if: .unchanged(since: revision))
    #expect(failure { try archives.save("c", forKey: "k", if: .unchanged(since: revision)) }?.kind == .conflict)
  }

  @Test(arguments: Schemes.plain)
  func observersGoOn(scheme: String) async throws {
    let from = url(scheme, "old")
    let members = try Members(Archives(url: from, next: new))
    try members.add(0..<1)
    var counts = members.archives.observe { try $0.count(members.all.query(Members.byAge, equals: 0)) }
      .makeAsyncIterator()
    var stranded = try Archives(url: from).values(Int.self, forKey: "n").makeAsyncIterator()
    #expect(try await counts.next() == 1)
    #expect(try await stranded.next() == .some(nil))
    try move(from: from)
    try Members(Archives(url: new)).add(10..<11)
    #expect(try await counts.next() == 2)
    let error = await #expect(throws: ArchiveError.self) { try await stranded.next() }
    #expect(error?.kind == .moved)
  }

  @Test func theClockAndTheOptionsOfTheProgramStay() throws {
    let reader = try Archives(url: url("lmdb", "old", "readonly=true"), next: new)
    let writer = try Archives(url: old)
    let clock = TestClock(for: reader, writer)
    try writer.save(1, forKey: "login", expiresIn: .seconds(10))
    try move()
    #expect(try reader.contains(key: "login") && failure { try reader.save(1, forKey: "a") }?.kind == .readOnly)
    clock.advance(10)
    #expect(try !reader.contains(key: "login"))
  }

  @Test func aHandleMovesItsOwnStoreAndGoesOn() throws {
    let archives = try Archives(url: old, next: new)
    try archives.save(1, forKey: "n")
    #expect(try !archives.move(to: Archives(url: new)).wasSealed)
    try archives.save(2, forKey: "n")
    #expect(try archives.move(to: Archives(url: new)).wasSealed)
    #expect(failure { try archives.cancelMove(to: Archives(url: new)) }?.kind == .moved)
    try archives.move(to: Archives(url: url("file", "third")))
    #expect(try Archives(url: url("file", "third")).load(Int.self, forKey: "n") == 2)
    #expect(failure { try archives.count() }?.kind == .moved)
  }

  @Test func damageToTheCatalogDoesNotBreakTheSeal() throws {
    try Archives(url: old).save(1, forKey: "n")
    try move()
    for damage in [Data("{"), nil] {
      try BackendRegistry.standard.openStore(url: old).replaceRecords("catalog", with: damage)
      #expect(failure { try Archives(url: old).loadData(forKey: "n") }?.kind == .moved)
      #expect(failure { try Archives(url: old).rewrite() }?.kind == .moved)
      #expect(try Archives(url: old, next: new).load(Int.self, forKey: "n") == 1)
    }
  }

  @Test func aDeletedSourceIsNotTakenForANewStore() throws {
    try Archives(url: url("file", "old")).save(1, forKey: "n")
    try move(from: url("file", "old"))
    try FileManager.default.removeItem(atPath: scratch["old"])
    #expect(failure { try Archives(url: url("file", "old"), next: new) }?.remedy?.contains("make next the URL") == true)
  }

  @Test func aMistakeInNextShowsAtOnce() throws {
    #expect(
      failure { try Archives(url: old, next: url("lmdb", "new", "level=9")) }?.message.hasPrefix("next: ") == true)
    #expect(try Archives(url: old, next: url("lmdb", "new", "create=false")).count() == 0 && scratch.names() == [])
  }

  @Test(arguments: [
    #"{"url": "lmdb:old", "next": "lmdb:new"}"#, #"{url = "lmdb:old"; next = "lmdb:new";}"#,
    #"{"url": "lmdb:old", "next": {"url": "lmdb:new", "options": {"durability": "relaxed"}}}"#,
  ])
  func aConfigurationFileNamesNext(text: String) throws {
    let configuration = try StoreConfiguration(contentsOfFile: scratch.write(Data(text), to: "store.conf"))
    #expect(
      try JSONDecoder().decode(StoreConfiguration.self, from: JSONEncoder().encode(configuration)) == configuration)
    let archives = try Archives(configuration: configuration)
    try archives.save(1, forKey: "n")
    try move()
    #expect(try archives.load(Int.self, forKey: "n") == 1)
  }

  @Test func printingAConfigurationShowsNoPasswordOfNext() {
    let configuration = StoreConfiguration(url: "lmdb:old", next: "postgres://app:secret@db/app")
    var dumped = ""
    dump(configuration, to: &dumped)
    #expect("\(configuration)" == "lmdb:old, next: postgres:…" && !dumped.contains("secret"))
  }

  @Test(arguments: Schemes.plain)
  func busyWritersLoseNothing(scheme: String) throws {
    let from = url(scheme, "old", "durability=relaxed")
    try Members(Archives(url: from)).add(0..<200)
    let hasMoved = Monitor(false)
    let counts = try inThreads(4) { [self] number in
      guard number > 0 else {
        defer { hasMoved.withLock { $0 = true } }
        try move(from: from)
        return 0
      }
      let archives = try Archives(url: from, next: new)
      var count = 0
      var isLast = false
      while !isLast {
        isLast = hasMoved.withLock { $0 }
        try archives.update(Int.self, forKey: "counter") { ($0 ?? 0) + 1 }
        count += 1
      }
      return count
    }
    #expect(try Archives(url: new).load(Int.self, forKey: "counter") == counts.reduce(0, +))
  }

  #if Encryption
    @Test func keysInCodeMayBeForNextAlone() throws {
      let backends = BackendRegistry.standard.adding(.encrypted(keys: [try EncryptionKey()]))
      let next = "encrypted+lmdb:" + scratch["new"]
      let archives = try Archives(url: old, next: next, backends: backends)
      try archives.save(1, forKey: "n")
      try archives.move(to: Archives(url: next, backends: backends))
      #expect(try archives.load(Int.self, forKey: "n") == 1)
      #expect(failure { try Archives(url: next, next: new, backends: backends) }?.kind == .configuration)
    }

    @Test func aDeletedSourceIsNoticedAlthoughNextHasTheWrongKey() throws {
      try Archives(url: old).save(1, forKey: "n")
      try move(to: url("encrypted+lmdb", "new"))
      let backends = BackendRegistry.standard.adding(.encrypted(keys: [try EncryptionKey()]))
      let next = "encrypted+lmdb:" + scratch["new"]
      #expect(failure { try Archives(url: url("lmdb", "gone"), next: next, backends: backends) }?.kind == .unknownKey)
    }
  #endif
}
