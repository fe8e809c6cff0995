import StoreSupport
import TestSupport
import Testing

@Archivable(name: "Reading") private struct EarlierReading { var label = "a", celsius = 20.0 }

@Archivable(name: "Reading", version: 2) private struct Reading: Equatable {
  var label = "a"
  var celsius = 20.0

  @ArchiveMigration(from: 1) static func addUnit(_ record: inout ArchiveRecord) throws {
    record.set("migrated", forKey: "label")
  }
}

@Archivable(name: "Reading", version: 3) private struct LaterReading { var label = "a", celsius = 20.0 }

@Archivable(name: "Note") private final class Note {
  @TaskLocal static var made = Counter()

  var text = Note.made.next()
}

@Archivable(name: "Note") private final class LaterNote { var text = "", pinned = true }

@Archivable private struct Numbers: Equatable {
  var small: [Int8] = [.min, .max]
  var unsigned: [UInt] = [0, .max]
  var medium: UInt32? = .max
  var point: CGFloat = 0.1
}

@Archivable private struct Price: Equatable { @ArchiveKey("$class") var amount = 0 }

@Archivable private enum Size: String { @ArchiveKey(formerNames: ["big"]) case large }

/// It is stored under another spelling than its raw value, and takes a number too.
private enum Lenient: String, Codable {
  case one, other

  init(from decoder: any Decoder) throws {
    let container = try decoder.singleValueContainer()
    let isNumber = (try? container.decode(Int.self)) != nil
    self = isNumber ? .one : Self(rawValue: try container.decode(String.self).lowercased()) ?? .other
  }

  func encode(to encoder: any Encoder) throws { try rawValue.uppercased().encode(to: encoder) }
}

private enum Boxed: Int, Codable {
  case one

  init(from decoder: any Decoder) throws {
    self = try [Int](from: decoder) == [7] ? .one : { throw CancellationError() }()
  }

  func encode(to encoder: any Encoder) throws { try [7].encode(to: encoder) }
}

/// It notes the errors that its coders throw, where another might trap on them.
private enum Watchful: String, Codable {
  @TaskLocal static var errors = Counter()

  case one

  init(from decoder: any Decoder) {
    if (try? decoder.singleValueContainer().decode(String?.self)) == nil { _ = Self.errors.next() }
    self = .one
  }

  func encode(to encoder: any Encoder) {
    var container = encoder.unkeyedContainer()
    if (try? container.encode(rawValue)) == nil { _ = Self.errors.next() }
  }
}

private final class Counter: Sendable {
  private let texts = Monitor(0)

  var count: Int { texts.withLock { $0 } }

  func next() -> String {
    texts.withLock { $0 += 1 }
    return ""
  }
}

/// The fast path only saves time: the bytes, the values and the errors are those of the general one.
@Suite struct FastPathTests {
  /// Fails unless the fast path takes the value in both directions.
  private func expectFast<Value: Equatable>(_ value: Value, sourceLocation: SourceLocation = #_sourceLocation) throws {
    let data = try Archiver().fastOnly.encode(value)
    #expect(try data == Archiver().generalOnly.encode(value), sourceLocation: sourceLocation)
    #expect(try Unarchiver().fastOnly.decode(Value.self, from: data) == value, sourceLocation: sourceLocation)
    #expect(try Unarchiver().generalOnly.decode(Value.self, from: data) == value, sourceLocation: sourceLocation)
  }

  private func row(_ random: inout SeededGenerator, texts: [String], depth: Int = 0) -> FuzzRow {
    var row = FuzzRow()
    row.text = random.pick(texts)
    row.note = random.pick(texts)
    row.number = random.pick([0, 2, -1, 100_000, .max, .min])
    row.large = random.pick([0, 1 << 63, .max])
    row.isOn = random.below(2) == 0
    row.ratio = random.pick([0, 0.5, -.infinity])
    row.share = random.pick([nil, 0.1, .infinity])
    row.date = Date(timeIntervalSinceReferenceDate: random.pick([0, 0.5, -1e9]))
    row.data = Data(repeating: 1, count: random.pick([0, 14, 15, 16, 63]))
    if random.below(2) == 0 { row.id = nil }
    row.status = random.pick([.open, .paid])
    row.levels = (0..<random.below(20)).map { _ in random.pick([nil, .low, .high]) }
    row.payments = (0..<random.below(4)).map { _ in
      random.pick([.cash, .card(digits: .min, owner: random.pick(texts)), .gift(owner: nil)])
    }
    row.tags = (0..<random.below(6)).map { _ in random.pick(texts) }
    row.rows = (0..<random.below(3 - depth)).map { _ in self.row(&random, texts: texts, depth: depth + 1) }
    return row
  }

  private let awkwardTexts = [
    "", "text", "$class", "NSDate", "NS.time", "FuzzRow", "cash", "é", "fifteen letters",
    String(repeating: "x", count: 63),
  ]

  @Test func itTakesWhatRecordsUsuallyHold() throws {
    var random = SeededGenerator(seed: 8)
    for _ in 0..<200 { try expectFast(row(&random, texts: awkwardTexts)) }
    try expectFast(Numbers())
    try expectFast([[Reading()], []])
    try expectFast(String(repeating: "é", count: 40_000))
    try expectFast([1.5, nil])
    try expectFast(FuzzRow.Payment.cash)
  }

  @Test func itTakesArchivesOfEverySize() throws {
    // The widths of references and offsets grow in steps, and the containers of the last are placed early.
    for count in [10, 100, 5000, 30_000] { try expectFast((0..<count).map { Reading(label: "\($0)", celsius: 1) }) }
    let readings = (0..<100_000).map { Reading(label: "\($0)", celsius: 1) }
    let plist = try PropertyListSerialization.propertyList(from: Archiver().encode(readings), format: nil)
    #expect(((plist as? [String: Any])?["$objects"] as? [Any])?.count == 200_004)
  }

  @Test func manyShortListsKeepTheirOwnMembers() throws {
    var random = SeededGenerator(seed: 10)
    let words = ["", "a", "é", "ab"] + (0..<12).map { "tag \($0)" }
    try expectFast((0..<5000).map { _ in (0..<random.below(5)).map { _ in random.pick(words) } })
  }

  @Test func valuesThatItDeclinesComeBackToo() throws {
    var random = SeededGenerator(seed: 9)
    let texts = awkwardTexts + ["$null", String(repeating: "long", count: 20_000)]
    for _ in 0..<200 {
      var row = row(&random, texts: texts)
      row.status = random.pick(FuzzRow.Status.allCases)
      let data = try #require(try FuzzTarget.encodeBothWays(row))
      #expect(try FuzzTarget.decodeBothWays(FuzzRow.self, from: data, by: Unarchiver()) == row)
    }
  }

  @Test func aKeyThatTheFormatUsesKeepsItsValue() throws { #expect(try roundTrip(Price(amount: 3)).amount == 3) }

  @Test func otherVersionsAreMigratedOrRefused() throws {
    #expect(try reread(EarlierReading(), as: Reading.self).label == "migrated")
    #expect(failure { try reread(LaterReading(), as: Reading.self) }?.kind == .tooNew)
  }

  @Test func objectsKeepTheirIdentityAndTheirClass() throws {
    let binders = FuzzBinder.samples()
    let data = try Archiver().fastOnly.encode(binders)
    #expect(try data == Archiver().generalOnly.encode(binders))
    #expect(try Unarchiver().fastOnly.decode([FuzzBinder].self, from: data).map(\.row) == binders.map(\.row))

    binders[1].child = binders[0].child
    let shared = try roundTrip(binders + [binders[0]])
    #expect(shared[0] === shared[2] && shared[0].child === shared[1].child && shared[0] !== shared[1])

    binders[1].child = binders[1]
    let ring = try roundTrip(binders[1])
    #expect(ring.child === ring)
    for binder in [ring, binders[1]] { binder.child = nil }

    let folders = try roundTrip([FuzzFolder(), FuzzBinder()], allowing: [FuzzBinder.self])
    #expect(folders.map { $0 is FuzzBinder } == [false, true])
  }

  @Test func noObjectIsMadeTwiceWhereALateOneDiffers() throws {
    // The last one has a further field.
    let data = try Archiver().encode([Note(), Note(), reread(LaterNote(), as: Note.self)])
    let counter = Counter()
    let notes = try Note.$made.withValue(counter) { try Unarchiver().decode([Note].self, from: data) }
    #expect(notes.count == 3 && counter.count == 3)
  }

  @Test func unknownFieldsOfAnObjectAreWrittenAgain() throws {
    let later = LaterNote()
    later.pinned = false
    let note = try reread(later, as: Note.self)
    #expect(try reread([Note(), note], as: [LaterNote].self).map(\.pinned) == [true, false])
    // The containers before it are in the output already.
    let many = try reread((0..<40_000).map { _ in Note() } + [note], as: [LaterNote].self)
    #expect(many.map(\.pinned) == Array(repeating: true, count: 40_000) + [false])
  }

  @Test func aRawValueKeepsItsOwnCodableMethods() throws {
    #expect(try reread([Lenient.one], as: [String].self) == ["ONE"])
    let data = try Archiver().encode(["ONE", "two"])
    #expect(try Unarchiver().fastOnly.decode([Lenient].self, from: data) == [.one, .other])
    #expect(try reread([1], as: [Lenient].self) == [.one])
    #expect(try reread([Boxed.one], as: [[Int]].self) == [[7]])
    #expect(try roundTrip([Boxed.one]) == [.one])
  }

  @Test func aRawValuesMethodsSeeNoErrorOfTheFastPath() throws {
    let errors = Counter()
    let written = try Watchful.$errors.withValue(errors) { try reread(Watchful.one, as: [String].self) }
    let read = try Watchful.$errors.withValue(errors) { try reread("one", as: Watchful.self) }
    #expect(written == ["one"] && read == .one)
    #expect(errors.count == 0)
  }

  @Test func aRawValueIsFoundByAFormerName() throws {
    let data = try Archiver().encode(["large", "big"])
    #expect(try Unarchiver().fastOnly.decode([Size].self, from: data) == [.large, .large])
    #expect(failure { try reread(["huge"], as: [Size].self) }?.path == "[0]")
  }

  @Test func xmlIsThatOfTheTree() throws {
    let binders = FuzzBinder.samples()
    let tree = try PlistValue(data: Archiver().encode(binders))
    #expect(try Archiver(format: .xml).encode(binders) == tree.encoded(as: .xml))
  }

  @Test func listedTypesDoNotTurnItOff() throws {
    let data = try Archiver().encode(FuzzFolder())
    #expect(try Unarchiver(allowing: [FuzzBinder.self]).fastOnly.decode(FuzzFolder.self, from: data).name == "folder")
    let twins = Unarchiver(allowing: [Note.self, LaterNote.self])
    #expect(failure { try twins.decode(FuzzFolder.self, from: data) }?.kind == .configuration)
  }

  @Test(arguments: [0, 1, 5, 19, 20, 21, 30])
  func theLimitsAreThoseOfTheGeneralPath(depth: Int) throws {
    var row = FuzzRow()
    for _ in 0..<depth {
      var outer = FuzzRow()
      outer.rows = [row]
      row = outer
    }
    let data = try #require(try FuzzTarget.encodeBothWays(row))
    for limits in [
      ArchiveLimits(maxObjectDepth: depth), ArchiveLimits(maxObjectDepth: depth + 2),
      ArchiveLimits(maxObjectDepth: -64),
      ArchiveLimits(maxSize: data.count - 1), ArchiveLimits(maxSize: data.count, maxExpansion: 0),
    ] {
      let archiver = Archiver(limits: limits)
      let unarchiver = Unarchiver(limits: limits)
      #expect(
        failure { try archiver.encode(row) }?.description
          == failure { try archiver.generalOnly.encode(row) }?.description)
      #expect(
        failure { try unarchiver.decode(FuzzRow.self, from: data) }?.description
          == failure { try unarchiver.generalOnly.decode(FuzzRow.self, from: data) }?.description)
    }
  }

  @Test func sharedArraysCannotExpandWithoutEnd() throws {
    // Each list gets 200 references to its first member, in place, so that the archive keeps the archiver's form.
    let inner = [Int](repeating: 1, count: 200)
    let middle = [inner] + [[Int]](repeating: [], count: 199)
    var data = try Archiver().encode([middle] + [[[Int]]](repeating: [], count: 199))
    #expect(try Unarchiver().fastOnly.decode([[[Int]]].self, from: data).count == 200)
    for list in data.ranges(of: [0xAF, 0x10, 200]) {
      let first = data[list.upperBound..<list.upperBound + 2]
      data.replaceSubrange(list.upperBound..<list.upperBound + 400, with: repeatElement(first, count: 200).joined())
    }
    #expect(failure { try Unarchiver().decode([[[Int]]].self, from: data) }?.kind == .limit)
  }

  @Test func everyDamagedByteReadsAlikeOnBothPaths() throws {
    let sound = try Archiver().encode([FuzzBinder.samples()[0]])
    var fastCount = 0
    for position in 8..<sound.count {
      for byte in [sound[position] &+ 1, sound[position] &- 1, sound[position] ^ 0x30, 0] {
        var data = sound
        data[position] = byte
        guard (try? Unarchiver().fastOnly.decode([FuzzBinder].self, from: data)) != nil else { continue }
        #expect(try FuzzTarget.decodeBothWays([FuzzBinder].self, from: data, by: Unarchiver()) != nil)
        fastCount += 1
      }
    }
    #expect((100..<sound.count * 2).contains(fastCount))
  }
}
