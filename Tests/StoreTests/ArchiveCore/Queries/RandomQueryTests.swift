import TestSupport
import Testing

@Suite struct RandomQueryTests {
  @Test(arguments: Schemes.all + Schemes.plain.filter { $0 == "sqlite" }.map { "checked+encrypted+" + $0 })
  func everyBackendAndLayerAnswersAsAnArrayDoes(scheme: String) throws {
    let options = scheme.contains("encrypted") ? "indexes=exposed" : ""
    let archives = try Archives(url: Scratch().url(scheme, options: options))
    var queries = RandomQueries(in: archives, seed: 1)
    try queries.change(in: archives) { try $0.write(60, in: $1) }
    try queries.check(15)
    try queries.changeAll()
    try archives.snapshot { try queries.check(10, in: $0) }
    #expect(try archives.verify().damaged.isEmpty)
  }

  /// With this many, a long walk gives way to a shorter selection.
  @Test(arguments: UInt64(2)...3)
  func manyRecords(seed: UInt64) throws {
    let archives = try Archives(url: Scratch().url("lmdb"))
    var queries = RandomQueries(in: archives, seed: seed)
    try queries.change(in: archives) { try $0.write(900, in: $1) }
    for _ in 0..<6 {
      try queries.check(10)
      try queries.changeAll()
    }
  }

  @Test func aTransactionSeesItsOwnChanges() throws {
    let archives = try Archives(url: "memory:")
    var queries = RandomQueries(in: archives, seed: 4)
    try queries.change(in: archives) { try $0.write(400, in: $1) }
    try queries.change(in: archives) { queries, transaction in
      for count in [1, 10, 300] {
        try queries.write(count, in: transaction)
        try queries.write(2, in: transaction, expiresIn: .zero)
        try queries.check(15, in: transaction)
      }
    }
  }

  /// Past 2,000, expired values are no longer listed.
  @Test(arguments: [0, 2000])
  func expiredValuesAreInNoAnswer(othersExpired: Int) throws {
    let archives = try Archives(url: "memory:")
    let clock = TestClock(for: archives)
    var queries = RandomQueries(in: archives, seed: 5)
    try queries.change(in: archives) { try $0.write(200, in: $1) }
    try queries.change(in: archives) { try $0.write(80, in: $1, expiresIn: .seconds(5)) }
    try archives.batch { for key in 0..<othersExpired { try $0.save(key, forKey: "\(key)", expiresIn: .seconds(5)) } }
    clock.advance(5)
    try queries.check(40)
    #expect(try archives.count() == queries.expected.count)
  }

  @Test func keysThatTheIndexesLackAreInEveryAnswer() throws {
    let url = try Scratch().url("lmdb")
    let archives = try Archives(url: url)
    var writer = RandomQueries(in: archives, seed: 6)
    let stranger = writer.hardlyIndexed(in: archives)
    // The indexes are listed but not built, and then get marks. A reader that cannot write leaves them so.
    try writer.change(in: archives) { try $0.write(200, in: $1, through: stranger) }
    try writer.change(in: archives) { try $0.write(50, in: $1) }
    var reader = RandomQueries(in: try Archives(url: url + "readonly=true"), seed: 7)
    for _ in 0..<2 {
      try writer.change(in: archives) { try $0.write(50, in: $1, through: stranger) }
      reader.expected = writer.expected
      try reader.check(20)
      try writer.check(5)
    }
  }
}
