import ArchiveKit

@Archivable final class Member {
  var name = ""
  var next: Member?
  var reports: [Member] = []
  weak var manager: Member?
}

func measureGraphs() throws {
  Table.start("Ten times the objects, in cycles", columns: "Case | 100,000 objects | 10,000 | Ratio | Target")
  let shapes: KeyValuePairs<String, ([Member]) -> Void> = [
    "A tree with back pointers": { members in
      for (number, member) in members.enumerated().dropFirst() {
        member.manager = members[(number - 1) / 8]
        member.manager?.reports.append(member)
      }
    },
    "One ring": { members in
      for (member, next) in zip(members, members.dropFirst() + [members[0]]) { member.next = next }
    },
  ]
  func dismantle(_ first: Member) {
    var member = first
    while let next = member.next.take() { member = next }
  }
  for (name, link) in shapes {
    let archives = try [100_000, 10_000].map { count in
      let members = (0..<count).map { _ in Member() }
      for (number, member) in members.enumerated() { member.name = "Member \(number)" }
      link(members)
      defer { dismantle(members[0]) }
      return try Archiver().encode(members[0])
    }
    func decode(_ data: Data) throws -> Member { try Unarchiver().decode(Member.self, from: data) }
    let times = try race({ dismantle(try decode(archives[0])) }, { dismantle(try decode(archives[1])) }, seconds: 3)
    Table.cost("\(name), decode", times[0], over: "", times[1], atMost: 14)
    let memory = try heap { try decode(archives[0]) }
    Table.cost(
      "\(name), peak memory beyond the result", Double(memory.peak - memory.result), over: "its archive",
      Double(archives[0].count), atMost: 2, unit: Table.size)
  }
}
