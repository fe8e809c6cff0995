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
}

private struct Roster: Codable { var members: Set<Member> = [] }

@Archivable private final class Team: Codable {
  let members: Set<Member>
  let ranks: [Member: Int]

  init(members: Set<Member> = [], ranks: [Member: Int] = [:]) { (self.members, self.ranks) = (members, ranks) }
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

  init() { for (number, member) in members.enumerated() { (member.number, member.club) = (number, club) } }

  @Test func aTableThatCannotWaitForItsKeysIsAnError() throws {
    for team in [Team(members: Set(members)), Team(ranks: [members[0]: 1])] {
      club.team = team
      let data = try Archiver().encode(team)
      #expect(failure { try Unarchiver().decode(Team.self, from: data) }?.kind == .cycle)
    }
  }

  @Test func aSetInsideACodableValueFindsItsMembers() throws {
    club.roster.members = Set(members)
    let loaded = try roundTrip(club).roster.members
    #expect(members.count(where: loaded.contains) == 20)
  }

  @Test func aMemberMayHashItsTableOfPlainKeys() throws {
    let (squad, players) = (Squad(), [Player(), Player(), Player()])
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
