#if Postgres
  import TestSupport
  import Testing

  @Suite(.serialized) struct RoundTripTests {
    @Archivable struct Member {
      var email: String
      var city: String
      var points = 0
    }

    static let byEmail = ArchiveIndex<Member, String>("email", unique: true) { $0.email }
    static let byCity = ArchiveIndex<Member, String>("city") { $0.city }
    static let byPoints = ArchiveIndex<Member, Int>("points") { $0.points }

    let server: Cluster

    init() throws { server = try Cluster() }

    @Test(arguments: [(Route.direct, ""), (.direct, "zlib+checked+"), (.pooled, "")])
    func aStoreWithIndexesAndDeadlines(route: Route, layers: String) throws {
      try route.open(to: server) { port in
        let relay = try Relay(to: port)
        let archives = try Archives(url: layers + Cluster.url(port: relay.port))
        let members = try Self.fill(archives)
        var number = 0
        /// The first runs connect, prepare statements and try the indexes' closures.
        func expect(_ count: Int, at line: SourceLocation = #_sourceLocation, _ call: (Int) throws -> Void) throws {
          let counts = try (0..<6).map { _ in
            number += 1
            return try relay.roundTrips { try call(number) }
          }
          #expect(counts.suffix(2) == [count, count], sourceLocation: line)
        }
        try expect(1) { _ = try #require(try members.load(forKey: "\($0)")) }
        try expect(1) { try archives.save($0, forKey: "plain") }
        try expect(1) { try archives.save($0, forKey: "login:\($0)", expiresIn: .seconds(99)) }
        try expect(1) { try archives.save($0, forKey: "once:\($0)", if: .absent) }
        try expect(2) { try archives.save($0, forKey: "login", expiresIn: .seconds(99)) }
        try expect(2) { _ in try archives.touch(forKey: "login", expiresIn: .seconds(99)) }
        try expect(2) { _ in
          _ = try archives.load(Int.self, forKey: "login")
          try archives.touch(forKey: "login", expiresIn: .seconds(99))
        }
        try expect(2) { _ in
          try archives.save(archives.load(Int.self, forKey: "login") ?? 0, forKey: "login", expiresIn: .seconds(99))
        }
        try expect(1) { _ in _ = try #require(try archives.deadline(forKey: "login")) }
        try expect(1) { try members.save(Member(email: "new\($0)", city: "Oslo"), forKey: "new\($0)") }
        try expect(2) { try members.save(Member(email: "m\($0)", city: "Rome"), forKey: "\($0)") }
        try expect(2) { try members.save(Member(email: "other\($0)", city: "Rome"), forKey: "\($0)") }
        try expect(2) { _ = try #require(try members.query(Self.byEmail, equals: "m\($0)").entries().first) }
        try expect(2) { _ in _ = try members.query(Self.byCity, equals: "Oslo").count() }
        try expect(2) { _ in try archives.update(Int.self, forKey: "plain") { ($0 ?? 0) + 1 } }
        try expect(2) { try members.update(forKey: "\($0)", Self.promoted) }
        try expect(4) { number in
          try archives.transaction { transaction in
            for key in ["1", "2", "3"] { try transaction.update(forKey: key, in: members, Self.promoted) }
            try transaction.save(Member(email: "added\(number)", city: "Bern"), forKey: "added\(number)", in: members)
          }
        }
        let listings: [(ArchiveTransaction) throws -> String?] = [
          { try $0.keys(in: members, prefix: "19").first },
          { try $0.entries(in: members, prefix: "18", limit: 3).first?.key },
          { try $0.entries(members.query(Self.byCity, equals: "Bern")).first?.key },
        ]
        for listing in listings {
          try expect(3) { _ in try archives.transaction { try $0.remove(forKey: listing($0) ?? "", in: members) } }
        }
        #expect(try members.count() == 194)
        #expect(try archives.verify().damaged.isEmpty)
      }
    }

    @Test func expiredValuesThatWaitToBeSweptCostLittle() throws {
      let relay = try Relay(to: server.port)
      let archives = try Archives(url: Cluster.url(port: relay.port))
      let clock = TestClock(for: archives)
      let members = try Self.fill(archives)
      try members.save(Member(email: "", city: ""), forKey: "10a", expiresIn: .seconds(5000))
      #expect(try members.entries(limit: 100).count == 100)
      clock.advance(4000)
      #expect(try relay.roundTrips { _ = try members.entries(limit: 100) } == 1)
      clock.advance(4000)
      var page: [String] = []
      #expect(try relay.roundTrips { page = try members.entries(limit: 100).map(\.key) } <= 5)
      #expect(try page == members.keys(limit: 100) && !page.contains("10a"))
      let count = try relay.roundTrips {
        try archives.transaction { transaction in
          try transaction.remove(forKey: "1", in: members)
          page = try transaction.entries(in: members, limit: 100).map(\.key)
        }
      }
      #expect(count < 30 && page.count == 100)
    }

    @Test func aStoreWithoutRecords() throws {
      let relay = try Relay(to: server.port)
      let archives = try Archives(url: Cluster.url(port: relay.port))
      try archives.batch { for number in 0..<9 { try $0.save(number, forKey: "job:\(number)") } }
      #expect(try relay.roundTrips { try archives.save(1, forKey: "n") } == 1)
      #expect(try relay.roundTrips { try archives.save(1, forKey: "m", if: .absent) } == 1)
      #expect(try relay.roundTrips { _ = try archives.load(Int.self, forKey: "n") } == 1)
      #expect(try relay.roundTrips { try archives.update(Int.self, forKey: "n") { ($0 ?? 0) + 1 } } == 2)
      #expect(
        try relay.roundTrips { try archives.transaction { try $0.remove(forKey: $0.keys(prefix: "job:")[0]) } } == 2)
    }

    @Test func aLostRaceCostsOneMoreRoundTrip() throws {
      let relay = try Relay(to: server.port)
      let archives = try Archives(url: Cluster.url(port: relay.port))
      let rival = try Archives(url: server.url())
      try archives.batch { for key in ["a", "b"] { try $0.save(1, forKey: key, expiresIn: .seconds(99)) } }
      try archives.update(Int.self, forKey: "a") { $0 ?? 0 }
      var seen: [Int?] = []
      let count = try relay.roundTrips {
        try archives.transaction { transaction in
          seen += try [transaction.load(Int.self, forKey: "a"), transaction.load(Int.self, forKey: "b")]
          if seen.count == 2 { try rival.update(Int.self, forKey: "b") { _ in 5 } }
          try transaction.save(seen.count, forKey: "a")
        }
      }
      #expect(seen == [1, 1, 1, 5] && count == 4)
    }

    /// The earlier program examines all members for uniqueness, and so has read the key that it assumes to be absent.
    @Test func aWrongAssumptionIsNotMadeTwice() throws {
      let later = ArchiveIndex<Member, String>("email", unique: true, version: 2) { $0.email.lowercased() }
      let owner = try Archives(url: server.url()).collection("members", of: Member.self).indexed(by: later)
      try owner.save(Member(email: "ann", city: "Oslo"), forKey: "ann")
      try owner.save(Member(email: "bo", city: "Oslo"), forKey: "bo", expiresIn: .seconds(99))
      let relay = try Relay(to: server.port)
      let archives = try Archives(url: Cluster.url(port: relay.port))
      let clock = TestClock(for: archives)
      let members = archives.collection("members", of: Member.self).indexed(by: Self.byEmail)
      // A handle's first save also tries the index's closure, which would add to the count below.
      try members.save(Member(email: "di", city: "Bern"), forKey: "di")
      let newcomer = Member(email: "cy", city: "Rome")
      let count = relay.roundTrips {
        #expect(failure { try members.save(newcomer, forKey: "ann", if: .absent) }?.kind == .conflict)
      }
      #expect(count == 5)
      clock.advance(4000)
      try members.save(newcomer, forKey: "bo", if: .absent)
      #expect(try owner.load(forKey: "bo")?.email == "cy")
    }

    @Test func neitherAConditionNorATouchSendsTheValue() throws {
      let relay = try Relay(to: server.port)
      let archives = try Archives(url: Cluster.url(port: relay.port))
      try archives.save(Data(count: 1 << 20), forKey: "large")
      #expect(try relay.bytesSent { try archives.touch(forKey: "large", expiresIn: .seconds(99)) } < 10_000)
      let revision = try #require(try archives.loadWithRevision(Data.self, forKey: "large")).revision
      #expect(revision.token.count == 14)
      #expect(try relay.bytesSent { try archives.remove(forKey: "large", if: .unchanged(since: revision)) } < 10_000)
    }

    private static func fill(_ archives: Archives) throws -> ArchiveCollection<Member> {
      let members = archives.collection("members", of: Member.self)
        .indexed(by: byEmail).indexed(by: byCity).indexed(by: byPoints)
      try archives.batch { batch in
        for number in 0..<200 {
          try batch.save(Member(email: "m\(number)", city: "Kyiv"), forKey: "\(number)", in: members)
        }
        try batch.save(0, forKey: "login", expiresIn: .seconds(3600))
      }
      return members
    }

    private static func promoted(_ member: Member?) -> Member {
      Member(email: "+" + (member?.email ?? ""), city: member?.city ?? "", points: (member?.points ?? 0) + 1)
    }
  }
#endif
