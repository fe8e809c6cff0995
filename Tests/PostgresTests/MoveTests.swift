#if Postgres
  import StoreSupport
  import TestSupport
  import Testing

  @Suite(.serialized) struct MoveTests {
    let server: Cluster

    init() throws { server = try Cluster() }

    @Test(arguments: [false, true])
    func aBusyTableMovesToAnother(isPooled: Bool) throws {
      let bouncer = try Bouncer(before: server)
      let urls = ["old", "new"].map { isPooled ? bouncer.url("table=\($0)") : server.url("table=\($0)") }
      try Members(Archives(url: urls[0])).add(0..<500)
      let hasMoved = Monitor(false)
      let counts = try inThreads(5) { number in
        guard number > 0 else {
          defer { hasMoved.withLock { $0 = true } }
          try Archives(url: urls[0]).move(to: Archives(url: urls[1]))
          return 0
        }
        let members = try Members(Archives(url: urls[0], next: urls[1]))
        var count = 0
        var isLast = false
        while !isLast {
          isLast = hasMoved.withLock { $0 }
          try members.archives.transaction { transaction in
            let total = try transaction.update(Int.self, forKey: "total") { ($0 ?? 500) + 1 }
            try transaction.save(Members.member(total), forKey: "\(total)", in: members.all)
          }
          count += 1
        }
        return count
      }
      let moved = try Members(Archives(url: urls[1]))
      #expect(try moved.all.count() == counts.reduce(500, +) && moved.archives.verify().damaged.isEmpty)
      #expect(failure { try Archives(url: urls[0]).loadData(forKey: "absent") }?.kind == .moved)
      withExtendedLifetime(bouncer) {}
    }

    @Test func oneTableUnderTwoSpellingsIsRefused() throws {
      let archives = try Archives(url: server.url())
      let twin = try Archives(url: server.url("schema=public"))
      for _ in 0..<2 {
        #expect(failure { try archives.move(to: twin) }?.message.contains("the same store") == true)
        try archives.save(1, forKey: "a")
      }
    }

    @Test func aMoveIsCancelledAlthoughItsDestinationIsDown() throws {
      let source = try Archives(url: Scratch().url("lmdb"))
      try Members(source).add(0..<5)
      try source.moveInPart(to: Archives(url: server.url()))
      try server.crash()
      #expect(failure { try source.cancelMove(to: Archives(url: server.url())) }?.kind == .storage)
      #expect(try !source.statistics { _ in }.isBeingMoved)
      try server.start()
      #expect(try source.cancelMove(to: Archives(url: server.url())) && Archives(url: server.url()).count() == 0)
    }

    @Test func aProgramWhoseNextStoreIsDownGoesOnWhenItIsBack() throws {
      let url = try Scratch().url("lmdb")
      try server.crash()
      let archives = try Archives(url: url, next: server.url())
      try server.start()
      try archives.save(1, forKey: "n")
      let revision = try #require(try archives.loadWithRevision(Int.self, forKey: "n")).revision
      try Archives(url: url).move(to: Archives(url: server.url()))
      try server.crash()
      #expect(failure { try archives.save(2, forKey: "n") }?.kind == .storage)
      try server.start()
      try archives.save(2, forKey: "n", if: .unchanged(since: revision))
      #expect(try Archives(url: server.url()).load(Int.self, forKey: "n") == 2)
    }
  }
#endif
