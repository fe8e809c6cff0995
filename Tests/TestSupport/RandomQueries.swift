import ArchiveKit
import ArchiveStoreTesting

/// Makes up records and queries, and compares a store's answers with those of a plain array.
package struct RandomQueries {
  @Archivable package struct Record: Equatable, Sendable {
    var serial: Int
    var flag: Bool
    var number: Int?
    var text: String
    var tags: [String]
  }

  /// One query, and the same for an array: a record's selected values, as text that sorts as they do.
  private struct Part {
    let name: String
    let query: ArchiveQuery<Record>
    let values: (Record) -> [String]
  }

  package let records: ArchiveCollection<Record>
  /// What the store should show.
  package var expected: [String: Record] = [:]
  private var random: SeededGenerator
  private var nextSerial = 0
  private let bySerial: ArchiveIndex<Record, Int>
  private let byFlag: ArchiveIndex<Record, Bool>
  private let byNumber: ArchiveIndex<Record, Int>
  private let byText: ArchiveIndex<Record, String>
  private let byTag: ArchiveIndex<Record, String>
  private let byTextAndSerial: ArchiveIndex<Record, IndexPair<String, Int>>

  /// Some are too long for the name of an entry, and differ only after what fits into it.
  private static let texts =
    ["", "a", "a\0", "a\u{1}b", "ab", "abc", "b", "é", "日本"] + ["", "a", "b", "ba"].map { longText + $0 }
  private static let longText = String(repeating: "l", count: 250)

  package init(in archives: Archives, seed: UInt64, indexVersion version: Int = 1) {
    random = SeededGenerator(seed: seed)
    bySerial = ArchiveIndex("serial", unique: true, version: version) { $0.serial }
    byFlag = ArchiveIndex("flag", version: version) { $0.flag }
    byNumber = ArchiveIndex("number", version: version) { $0.number }
    byText = ArchiveIndex("text", version: version) { $0.text }
    byTag = ArchiveIndex("tag", version: version, values: { $0.tags })
    byTextAndSerial = ArchiveIndex("pair", version: version) { IndexPair($0.text, $0.serial) }
    records = archives.collection("records", of: Record.self).indexed(by: bySerial).indexed(by: byFlag)
      .indexed(by: byNumber).indexed(by: byText).indexed(by: byTag).indexed(by: byTextAndSerial)
  }

  /// The collection for a writer that knows only the unique index.
  package func hardlyIndexed(in archives: Archives) -> ArchiveCollection<Record> {
    archives.collection("records", of: Record.self).indexed(by: bySerial)
  }

  /// Runs a transaction. That can run again, so each run starts from the same records.
  package mutating func change(in archives: Archives, _ body: (inout RandomQueries, ArchiveTransaction) throws -> Void)
    throws
  {
    self = try archives.transaction { [self] transaction in
      var changed = self
      try body(&changed, transaction)
      return changed
    }
  }

  /// Saves and removes some records. With a lifetime, the saved ones count as expired.
  package mutating func write(
    _ count: Int, in transaction: ArchiveTransaction, through collection: ArchiveCollection<Record>? = nil,
    expiresIn lifetime: Duration? = nil
  ) throws {
    for _ in 0..<count {
      let key = "k\(random.below(2 * max(count, expected.count)))"
      let record = random.below(8) == 0 ? nil : nextRecord()
      expected[key] = lifetime == nil ? record : nil
      if let record {
        try transaction.save(record, forKey: key, in: collection ?? records, expiresIn: lifetime)
      } else {
        try transaction.remove(forKey: key, in: records)
      }
    }
  }

  /// Runs random queries in each of their forms, by themselves or in a snapshot. Throws at the first wrong answer.
  package mutating func check(_ count: Int, in snapshot: ArchiveSnapshot? = nil) throws {
    for _ in 0..<count {
      let (name, query, matches) = nextQuery()
      let keys = matches.map(\.key)
      func require(_ isRight: Bool, _ form: String) throws {
        guard isRight else { throw Child.Failure(description: "\(form) of \(name) is wrong") }
      }
      func entries(_ query: ArchiveQuery<Record>) throws -> [ArchiveEntry<Record>] {
        try snapshot?.entries(query) ?? query.entries()
      }
      try require((snapshot?.count(query) ?? query.count()) == keys.count, "count")
      try require((snapshot?.keys(query) ?? query.keys()) == keys, "keys")
      let tagCounts = Dictionary(matches.flatMap { Set($0.value.tags) }.map { ($0, 1) }, uniquingKeysWith: +)
      try require((snapshot?.counts(query, by: byTag) ?? query.counts(by: byTag)) == tagCounts, "counts by tag")
      let textCounts = Dictionary(matches.map { ($0.value.text, 1) }, uniquingKeysWith: +)
      try require((snapshot?.counts(query, by: byText) ?? query.counts(by: byText)) == textCounts, "counts by text")

      let pageSize = min(1 + random.below(40), keys.count)
      let first = try entries(query.limit(pageSize))
      let rest = query.after(first.last?.position).limit(min(keys.count - pageSize, 60))
      let pages = try first + entries(rest)
      try require(pages.elementsEqual(matches.prefix(pageSize + 60)) { ($0.key, $0.value) == $1 }, "two pages")
      var visited: [String] = []
      try snapshot?.forEach(rest) { visited.append($0.key) } ?? rest.forEach { visited.append($0.key) }
      try require(visited == pages.dropFirst(pageSize).map(\.key), "forEach")
    }
  }

  /// Runs `updateAll` or `removeAll` on a random query.
  package mutating func changeAll() throws {
    let (name, query, matches) = nextQuery()
    @Sendable func move(_ record: inout Record) {
      record.flag.toggle()
      record.number = record.number.map { $0 + 3 }
      record.tags = record.tags.map { $0 + "x" }
    }
    let removes = matches.count < 30 && random.below(2) == 0
    let count = try removes ? query.removeAll() : query.updateAll(move)
    for (key, var record) in matches {
      move(&record)
      expected[key] = removes ? nil : record
    }
    let stored = Dictionary(uniqueKeysWithValues: try records.entries().map { ($0.key, $0.value) })
    guard count == matches.count, stored == expected else {
      throw Child.Failure(description: "changing \(name) is wrong")
    }
  }

  private mutating func nextRecord() -> Record {
    nextSerial += 1
    return Record(
      serial: nextSerial, flag: random.below(3) > 0, number: random.below(5) == 0 ? nil : number(),
      text: random.pick(Self.texts), tags: (0..<random.below(4)).map { _ in tag() })
  }

  private mutating func number() -> Int { random.below(40) - 20 }

  private mutating func tag() -> String { random.pick(["p", "q", "r"]) + random.pick(["", "p", "q", "r"]) }

  private mutating func nextQuery() -> (
    name: String, query: ArchiveQuery<Record>, matches: [(key: String, value: Record)]
  ) {
    let parts = (0..<random.pick([1, 1, 2, 2, 3])).map { _ in nextPart() }
    let divisor = random.pick([1, 1, 1, 3])
    let isReversed = random.below(2) == 0
    let limit = random.pick([0, 1, 7, 50, 300, .max, .max, .max, .max])
    var query = parts.dropFirst().reduce(parts[0].query.limit(limit)) { $0.and($1.query) }
    if divisor > 1 { query = query.filter { $0.serial.isMultiple(of: divisor) } }
    if isReversed { query = query.reversed() }

    let placed = expected.compactMap { key, record -> (place: String, key: String, value: Record)? in
      guard record.serial.isMultiple(of: divisor), parts.allSatisfy({ !$0.values(record).isEmpty }) else { return nil }
      let values = parts[0].values(record)
      return (isReversed ? values.max() : values.min()).map { ($0, key, record) }
    }
    let ascending = placed.sorted { ($0.place, $0.key) < ($1.place, $1.key) }
    let matches = (isReversed ? ascending.reversed() : ascending).prefix(limit).map { ($0.key, $0.value) }
    return ("\(parts.map(\.name)), divisor \(divisor), reversed \(isReversed), limit \(limit)", query, matches)
  }

  private mutating func nextPart() -> Part {
    let numbers = [number(), number()].sorted()
    let texts = [random.pick(Self.texts), random.pick(Self.texts)].sorted()
    let tags = [tag(), tag()]
    let serial = random.below(nextSerial + 1)
    let flag = random.below(2) == 0
    func sortable(_ number: Int) -> String { String(number + 2_000_000) }
    func numbered(_ isSelected: @escaping (Int) -> Bool) -> (Record) -> [String] {
      { [$0.number].compactMap(\.self).filter(isSelected).map(sortable) }
    }
    func serials(_ isSelected: @escaping (Int) -> Bool) -> (Record) -> [String] {
      { [$0.serial].filter(isSelected).map(sortable) }
    }
    let parts = [
      Part(name: "all", query: records.query()) { _ in [""] },
      Part(name: "flag \(flag)", query: records.query(byFlag, equals: flag)) { $0.flag == flag ? [""] : [] },
      Part(name: "by number", query: records.query(byNumber), values: numbered { _ in true }),
      Part(
        name: "numbers in \(numbers)", query: records.query(byNumber, in: numbers[0]..<numbers[1]),
        values: numbered((numbers[0]..<numbers[1]).contains)),
      Part(
        name: "any of \(numbers)", query: records.query(byNumber, anyOf: numbers), values: numbered(numbers.contains)),
      Part(
        name: "serials to \(serial)", query: records.query(bySerial, in: ...serial), values: serials { $0 <= serial }),
      Part(name: "serial \(serial)", query: records.query(bySerial, equals: serial), values: serials { $0 == serial }),
      Part(name: "texts in \(texts)", query: records.query(byText, in: texts[0]...texts[1])) {
        [$0.text].filter((texts[0]...texts[1]).contains)
      },
      Part(name: "text \(texts[1])", query: records.query(byText, equals: texts[1])) {
        $0.text == texts[1] ? [""] : []
      },
      Part(name: "prefix \(texts[1])", query: records.query(byText, prefix: texts[1])) {
        [$0.text].filter { $0.utf8.starts(with: texts[1].utf8) }
      },
      Part(name: "first \(texts[1])", query: records.query(byTextAndSerial, first: texts[1])) {
        $0.text == texts[1] ? [sortable($0.serial)] : []
      },
      Part(name: "tag \(tags[0])", query: records.query(byTag, equals: tags[0])) { $0.tags.filter { $0 == tags[0] } },
      Part(name: "tag prefix \(tags[0])", query: records.query(byTag, prefix: tags[0])) {
        $0.tags.filter { $0.hasPrefix(tags[0]) }
      },
      Part(name: "any of \(tags)", query: records.query(byTag, anyOf: tags)) { $0.tags.filter(tags.contains) },
    ]
    return random.pick(parts)
  }
}
