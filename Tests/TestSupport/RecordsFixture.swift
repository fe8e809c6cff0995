/// What the committed stores in Tests/Fixtures/1.1 hold: every kind of reserved record, and the archive forms of that release.
/// These types and values never change.
package enum RecordsFixture {
  @Archivable struct Row: Equatable {
    var email: String
    var rank: Int
    var weight: Double
    var seen: Date
    var id: UUID
    var tags: [String]
  }

  @Archivable final class Owner { var name = "Ann" }

  struct Forms: Codable {
    @Archived var owner = Owner()
    @Archived var sameOwner = Owner()
    var text = ArchivedText(runs: [
      .init("Hé", font: ArchivedFont(name: "Menlo", size: 9), color: ArchivedColor(red: 1, green: 0.5, blue: 0))
    ])
    var wide = Int128.min
    var turn = AffineTransform(rotationByDegrees: 10)
    var nested = NestedArchive([1, 2])
  }

  /// Each store's scheme, which is also its name, and its options.
  package static let stores = [
    ("file", ""), ("defaults", ""), ("lmdb", ""), ("sqlite", ""), ("cache+checked+lmdb", "capacity=100000"),
    ("zlib+encrypted+sqlite", "dictionary=true&indexes=exposed"),
  ].filter {
    $0.0.split(separator: "+").allSatisfy { BackendRegistry.standard.backends.map(\.scheme).contains(String($0)) }
  }

  private static let now = Date(timeIntervalSince1970: 1_800_000_000)
  private static let size = Preference("size", default: 0)
  private static let byEmail = ArchiveIndex<Row, String>("email", unique: true) { $0.email }
  private static let byRank = ArchiveIndex<Row, IndexPair<Bool, Int>>("rank") { IndexPair($0.rank < 0, $0.rank) }
  private static let byWeight = ArchiveIndex<Row, Double>("weight") { $0.weight }
  private static let bySeen = ArchiveIndex<Row, Date>("seen") { $0.seen }
  private static let byID = ArchiveIndex<Row, UUID>("id") { $0.id }
  private static let byTag = ArchiveIndex<Row, String>("tag", values: { $0.tags })

  private static let rows = [
    Row(
      email: "é", rank: -1, weight: 0.5, seen: now, id: UUID(uuid: (0, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6)),
      tags: ["all"]),
    Row(
      email: String(repeating: "é", count: 900), rank: 1, weight: -0.5, seen: now + 1,
      id: UUID(uuid: (1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6)), tags: ["all", "late"]),
  ]

  private static func collection(in archives: Archives) -> ArchiveCollection<Row> {
    archives.collection("rows", of: Row.self).indexed(by: byEmail).indexed(by: byRank).indexed(by: byWeight)
      .indexed(by: bySeen).indexed(by: byID).indexed(by: byTag)
  }

  package static func write(to archives: Archives) throws {
    archives.setClock { now }
    for (number, row) in rows.enumerated() { try collection(in: archives).save(row, forKey: "\(number)") }
    var forms = Forms()
    forms.sameOwner = forms.owner
    try archives.save(forms, forKey: "forms")
    try archives.set(14, for: size)
    try archives.save("token", forKey: "login", expiresIn: .seconds(60))
  }

  /// What is read wrongly. In a read-only store, no index can be built anew to hide that.
  package static func differences(in archives: Archives) throws -> [String] {
    archives.setClock { now + 59 }
    let table = collection(in: archives)
    let forms = try archives.load(Forms.self, forKey: "forms")
    let expected = Forms()
    var checks = try [
      "email": table.entries(where: byEmail, equals: rows[1].email).map(\.value) == [rows[1]],
      "rank": table.entries(where: byRank, equals: IndexPair(true, -1)).map(\.key) == ["0"],
      "weight": table.entries(where: byWeight, in: ..<0).map(\.key) == ["1"],
      "seen": table.entries(where: bySeen, equals: now).map(\.key) == ["0"],
      "id": table.entries(where: byID, equals: rows[1].id).map(\.key) == ["1"],
      "tag": table.entries(where: byTag, equals: "all").map(\.value) == rows,
      "preference": archives.value(for: size) == 14,
      "login": archives.load(String.self, forKey: "login") == "token",
      "verify": archives.verify().damaged.isEmpty,
    ]
    checks["identity"] = forms?.owner.name == "Ann" && forms?.owner === forms?.sameOwner
    checks["text"] = forms?.text.runs == expected.text.runs
    checks["numbers"] = forms?.wide == .min && forms?.turn == expected.turn && forms?.nested.value == [1, 2]
    archives.setClock { now + 60 }
    checks["deadline"] = try archives.count() == 4
    return checks.filter { !$0.value }.keys.sorted()
  }
}
