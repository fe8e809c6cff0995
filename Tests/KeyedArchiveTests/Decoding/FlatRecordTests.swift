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

/// Reading without a session only saves time: the values and the errors are those of the general way.
@Suite struct FlatRecordTests {
  @Test func awkwardValuesComeBack() throws {
    var random = SeededGenerator(seed: 8)
    let texts = ["", "text", "$null", "$class", "NSDate", "NS.time", "FuzzRow", "é", String(repeating: "x", count: 70)]
    for _ in 0..<500 {
      var row = FuzzRow()
      row.text = random.pick(texts + [String(repeating: "long", count: 20_000)])
      row.note = random.pick(texts)
      row.number = random.pick([0, 2, -1, 100_000, .max, .min])
      row.isOn = random.below(2) == 0
      row.ratio = random.pick([0, 0.5, -.infinity])
      row.date = Date(timeIntervalSinceReferenceDate: random.pick([0, 0.5, -1e9]))
      #expect(try Unarchiver().decode(FuzzRow.self, from: Archiver().encode(row)) == row)
    }
  }

  @Test func otherVersionsAreMigratedOrRefused() throws {
    #expect(try Unarchiver().decode(Reading.self, from: Archiver().encode(Reading())) == Reading())
    #expect(try Unarchiver().decode(Reading.self, from: Archiver().encode(EarlierReading())).label == "migrated")
    #expect(failure { try Unarchiver().decode(Reading.self, from: Archiver().encode(LaterReading())) }?.kind == .tooNew)
  }

  @Test func everyDamagedByteReadsAlikeBothWays() throws {
    let sound = try Archiver().encode(FuzzRow())
    var loadedCount = 0
    for position in 8..<sound.count {
      for byte in [sound[position] &+ 1, sound[position] &- 1, sound[position] ^ 0x30, sound[position] ^ 0x80, 0, 2] {
        var data = sound
        data[position] = byte
        if try FuzzTarget.decodeBothWays(FuzzRow.self, from: data, by: Unarchiver()) != nil { loadedCount += 1 }
      }
    }
    #expect((100..<sound.count * 5).contains(loadedCount))
  }
}
