import TestSupport
import Testing

@Archivable private final class Remark { weak var document: AnyObject? }

private enum Before {
  @Archivable struct Price { var cost = 5 }
  @Archivable enum Event {
    case opened
    case moved(Int)
  }

  @Archivable struct Tag: Hashable {
    var name = ""
    var unknown = UnknownFields()
  }

  @Archivable struct Meta { var unknown = UnknownFields() }

  @Archivable final class Document {
    var meta: Meta
    init() { meta = Meta() }
  }

  struct Note: Codable {
    var text: String?
    var rank: Int??
    var dropped = 1
  }
}

private enum After {
  static let speed = 1.5

  @Archivable enum Only: Equatable { case one(Int = 1, Int, Int = 3) }

  @Archivable enum Kind: RawRepresentable {
    case other(String)

    var rawValue: String {
      switch self {
      case .other(let text): text
      }
    }

    init(rawValue: String) { self = .other(rawValue) }
  }

  @Archivable(version: 2) struct Name {
    @ArchiveKey(formerNames: ["name"]) var first = ""
    var last = ""

    @ArchiveMigration(from: 1) static func split(_ record: inout ArchiveRecord) throws {
      record.set(try String(record.value(String.self, forKey: "name").prefix(3)), forKey: "first")
      record.set(try String(record.value(String.self, forKey: "name").suffix(3)), forKey: "last")
    }
  }

  @Archivable(version: 2) struct Price {
    @ArchiveKey(formerNames: ["cost"]) var cents: Int?

    @ArchiveMigration(from: 1) static func scale(_ record: inout ArchiveRecord) throws {
      record.set(try record.value(Int?.self, forKey: "cents").map { $0 * 100 }, forKey: "cents")
    }
  }

  @Archivable enum Event: Equatable, RawRepresentable {
    case opened(by: String? = "nobody")
    case moved(Int, speed: Double = speed)

    var rawValue: String {
      switch self {
      case .opened(let name): "opened by \(name ?? "nil")"
      case .moved(let steps, let speed): "moved \(steps) at \(speed)"
      }
    }

    init?(rawValue: String) { nil }
  }

  @Archivable struct Tag: Hashable {
    var name = ""
    var colour = ""
  }

  @Archivable struct Meta { var remarks: [Remark] = [] }

  @Archivable final class Document {
    var meta: Meta
    init() { meta = Meta() }
  }

  @Archivable struct Note {
    var text: String?
    var rank: Int??
  }
}

@Suite struct MemberChangeTests {
  @Test func aMigrationFindsAFieldUnderItsFormerName() throws {
    #expect(try reread(Before.Price(), as: After.Price.self).cents == 500)
  }

  @Test func aCaseGainsDefaultedValuesAndTheEnumARawValue() throws {
    let events = try reread([Before.Event.opened, .moved(2)], as: [After.Event].self)
    #expect(events.map(\.rawValue) == ["opened by nobody", "moved 2 at 1.5"])
    #expect(try roundTrip(After.Event.opened(by: nil)).rawValue == "opened by nil")
  }

  @Test func defaultsWithoutLabels() throws {
    #expect(try roundTrip(After.Only.one(7, 8, 9)) == .one(7, 8, 9))
    #expect(try reread(["one": ["_0": 7, "_1": 8]], as: After.Only.self) == .one(7, 8, 3))
  }

  @Test func anEnumWithPayloadsReadsItsEarlierRawValue() throws {
    #expect(try reread("z", as: After.Kind.self).rawValue == "z")
  }

  @Test func settingAFieldKeepsWhatIsUnderItsFormerName() throws {
    let name = try reread(["name": "Ann Lee"], as: After.Name.self)
    #expect(name.first == "Ann" && name.last == "Lee")
  }

  @Test func trueDuplicatesMerge() throws {
    #expect(try reread([Before.Tag(), Before.Tag()], as: Set<Before.Tag>.self).count == 1)
  }

  @Test func membersThatDifferInUnknownFieldsAreNotMerged() {
    let tags: Set = [After.Tag(name: "a", colour: "red"), After.Tag(name: "a", colour: "blue")]
    #expect(failure { try reread(tags, as: Set<Before.Tag>.self) }?.message.contains("one would be lost") == true)
  }

  @Test func unknownFieldsMayLeadBackToTheirOwner() throws {
    let document = After.Document()
    let remark = Remark()
    document.meta.remarks = [remark]
    remark.document = document
    let older = try reread(document, as: Before.Document.self)
    let copy = try reread(older, as: After.Document.self, allowing: [After.Document.self])
    #expect(copy.meta.remarks.first?.document === copy)
  }

  @Test func whatCodableLeftOutIsNil() throws {
    let note = try reread(Before.Note(), as: After.Note.self)
    #expect(note.text == nil && note.rank == Int??.none)
  }
}
