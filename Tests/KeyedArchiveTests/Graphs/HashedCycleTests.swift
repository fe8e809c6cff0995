import TestSupport
import Testing

/// Its hash reads a reference that is part of a cycle.
@Archivable private final class Member: Hashable, Codable {
  var number = 0
  var club: Club?

  static func == (left: Member, right: Member) -> Bool { left.key == right.key }
  func hash(into hasher: inout Hasher) { hasher.combine(key) }

  private var key: String { "\(number) \(club?.name ?? "")" }
}

@Archivable private final class Club: Codable {
  var name = "club"
  var roster = Roster()
  weak var team: Team?
  var founders: Founders?
}

private struct Founders: Codable { let team: Team }

/// Its constant set hashes the reference that leads back to it.
@Archivable private final class League {
  private(set) var fixtures: Fixtures

  init(_ make: (League) -> Set<Fixture>) {
    fixtures = Fixtures(all: [])
    fixtures = Fixtures(all: make(self))
  }
}

@Archivable private struct Fixtures { let all: Set<Fixture> }

@Archivable private final class Fixture: Hashable {
  weak var league: League?

  init(league: League) { self.league = league }
  static func == (left: Fixture, right: Fixture) -> Bool { left === right }
  func hash(into hasher: inout Hasher) { hasher.combine(league == nil) }
}

@Archivable private final class Folder: Hashable {
  var newest: Folder?
  var children: Set<Folder> = []
  weak var parent: Folder?

  init() {}

  init(holding child: Folder) {
    newest = child
    children = [child]
    child.parent = self
  }

  static func == (left: Folder, right: Folder) -> Bool { left.children == right.children }
  func hash(into hasher: inout Hasher) { hasher.combine(children) }
}

private struct Roster: Codable { var members: Set<Member> = [] }

@Archivable private final class Team: Codable {
  let members: Set<Member>
  let ranks: [Member: Int]

  init(members: Set<Member> = [], ranks: [Member: Int] = [:]) {
    self.members = members
    self.ranks = ranks
  }
}

private struct Counted: Codable, Hashable {
  nonisolated(unsafe) static var encodings = 0
  var number: Int

  func encode(to encoder: any Encoder) throws {
    Self.encodings += 1
    try number.encode(to: encoder)
  }
}

@Archivable private struct Spoke: Hashable {
  var number: Counted
  var wheel: Wheel

  static func == (left: Spoke, right: Spoke) -> Bool { left.number == right.number }
  func hash(into hasher: inout Hasher) { hasher.combine(number) }
}

@Archivable private final class Wheel { var spokes: Set<Spoke> = [] }

private enum Role: String, Codable { case player }

@Archivable private final class Squad { var players: Set<Player> = [] }

@Archivable private final class Player: Hashable {
  var roles: [Role: Squad] = [:]

  static func == (left: Player, right: Player) -> Bool { left === right }
  func hash(into hasher: inout Hasher) { hasher.combine(roles.count) }
}

@Suite struct HashedCycleTests {
  private let club = Club()
  private let members = (0..<20).map { _ in Member() }

  init() {
    for (number, member) in members.enumerated() {
      member.number = number
      member.club = club
    }
  }

  @Test func aConstantTableIsBuiltBeforeAWeakLinkIsSet() throws {
    let team = Team(members: Set(members))
    club.team = team
    let copy = try roundTrip(team)
    #expect(members.allSatisfy(copy.members.contains) && copy.members.first?.club?.team === copy)
  }

  @Test func aTableThatCannotWaitForItsKeysIsAnError() throws {
    for team in [Team(members: Set(members)), Team(ranks: [members[0]: 1])] {
      club.founders = Founders(team: team)
      let data = try Archiver().encode(members[0])
      #expect(try Unarchiver().decode(Member.self, from: data).club?.founders?.team.ranks.count == team.ranks.count)
    }
    let league = League { Set([Fixture(league: $0)]) }
    #expect(failure { try roundTrip(league) }?.kind == .cycle)
  }

  @Test func aKeyMayHashATableOfItsOwn() throws {
    let root = (0..<5).reduce(Folder()) { child, _ in Folder(holding: child) }
    let copy = try roundTrip(root)
    #expect(copy.children.contains(try #require(root.children.first)) && copy.newest?.parent === copy)
  }

  @Test func aSetInsideACodableValueFindsItsMembers() throws {
    club.roster.members = Set(members)
    let loaded = try roundTrip(club).roster.members
    #expect(members.count(where: loaded.contains) == 20)
  }

  @Test func aMemberMayHashItsTableOfPlainKeys() throws {
    let squad = Squad()
    let players = [Player(), Player(), Player()]
    for player in players { player.roles = [.player: squad] }
    squad.players = Set(players)
    let loaded = try roundTrip(players[0])
    #expect(loaded.roles[.player]?.players.contains(loaded) == true)
  }

  @Test func membersThatReferToTheirOwnerTakeLinearWork() throws {
    let wheel = Wheel()
    wheel.spokes = Set((0..<100).map { Spoke(number: Counted(number: $0), wheel: wheel) })
    _ = try Archiver().encode(wheel)
    #expect((100...400).contains(Counted.encodings))
  }
}
