import ArchiveStoreTesting
import Observation
import TestSupport
import Testing

@Archivable private enum Tier: Equatable {
  case basic
  @available(*, deprecated) case legacy
  @available(*, unavailable) case gone
  #if os(Linux)
    @available(macOS 26, iOS 26, *) case future(Int)
    case local(String)
  #else
    // Where availability counts, the compiler allows such a case no associated value.
    @available(macOS 26, iOS 26, *) case future
    case local(Data)
  #endif
}

@Archivable private class Dated {
  @available(*, deprecated) var old = 0
}

@Archivable private final class Undated: Dated {
  var new = 0

  override init() { super.init() }
}

@Archivable private struct Mixed {
  let kind = "circle"
  let sizes = [1, -2]
  var (width, height) = (1, 2)
  lazy var area = width * height
  #if os(Linux) || os(macOS)
    var native = 1
  #elseif DEBUG
    var native = "debug"
  #endif
  #if NEVER_DEFINED
    var absent: NoSuchType
  #endif
  var last: Result<Int, CocoaFailure> = .failure(CocoaFailure())
  var head: ArraySlice<Int> = []
}

private struct CocoaFailure: Error, Codable, Equatable {}

// swift-format-ignore: AlwaysUseLowerCamelCase
@Archivable private enum Scalar: Equatable {
  case String(String)
  case Bool(Bool)
  case item(Int)
  @ArchiveKey("pair") case item(Int, Int)
  @ArchiveKey("named") case item(name: String?)
}

// swift-format-ignore: AlwaysUseLowerCamelCase
@Archivable private class Tag { var Tag = "" }

@MainActor @Observable @Archivable private final class Settings {
  var name = ""
  var layout = Layout()
  weak var parent: Settings?

  init() {}
}

@MainActor @Archivable private struct Layout { var columns = 2 }

@MainActor @Archivable private class Controller: NSObject { var title = "" }

private enum Earlier {
  @Archivable struct Price { var amount = 5 }
}

@Archivable(version: 2) private struct Price {
  var cents = 0
  let note: String?
  #if canImport(Foundation)
    @ArchiveAllowed static let kinds: [Any.Type] = [Tag.self]
    @ArchiveMigration(from: 1) static func toCents(_ record: inout ArchiveRecord) throws {
      record.set(try record.remove(Int.self, forKey: "amount") * 100, forKey: "cents")
    }
  #else
    @ArchiveMigration(from: 1) static func never(_ record: inout ArchiveRecord) throws { throw CocoaFailure() }
  #endif
  var extra: Any?
}

@Archivable(name: "Price") private struct Keyed {
  #if canImport(Foundation)
    @ArchiveKey("sum")
  #endif
  var amount = 0
}

@Archivable private struct Clash {
  static let key = "first"
  var first = 1
  @ArchiveKey(Clash.key) var second = 2
}

private struct Opaque {}
@Archivable private struct Dormant { var values: [Opaque?] = [] }

/// The macro takes what synthesised `Codable` takes. This file is built with warnings as errors.
@Suite struct DeclarationTests {
  @Test func availabilityAndConditions() throws {
    #expect(try roundTrip([Tier.basic, .local(.init())]) == [.basic, .local(.init())])
    #expect(try "\(reread("legacy", as: Tier.self))" == "legacy")
    #expect(failure { try reread("gone", as: Tier.self) }?.kind == .typeMismatch)
    #expect(
      try ArchiveGraph(data: Archiver().encode(roundTrip(Undated()))).root?.fields == [
        "old": .integer(0), "new": .integer(0),
      ])
  }

  @Test func migrationsAndListsUnderConditions() throws {
    let price = try reread(Earlier.Price(), as: Price.self)
    #expect(price.cents == 500 && price.note == nil)
    #expect(try roundTrip(Price(note: "a", extra: Tag())).extra is Tag)
  }

  @Test func aKeyUnderAConditionAlsoReadsWhatWasStoredWithoutIt() throws {
    let keyed = try reread(Earlier.Price(), as: Keyed.self)
    #expect(try ArchiveGraph(data: Archiver().encode(keyed)).root?.fields == ["sum": .integer(5)])
  }

  @Test func aKeyThatOnlyTurnsOutToBeTakenIsRefused() {
    #expect(failure { try Archiver().encode(Clash()) }?.message == "Clash has the key first twice")
  }

  @Test func constantsLazyPropertiesAndPlainTypes() throws {
    var mixed = Mixed()
    mixed.height = 5
    mixed.native = 7
    mixed.last = .success(4)
    mixed.head = [1, 2, 3][1...]
    var copy = try roundTrip(mixed)
    #expect([copy.area, copy.native] == [5, 7] && copy.last == .success(4) && copy.head == [2, 3])
    let keys = try ArchiveGraph(data: Archiver().encode(mixed)).root?.fields.keys.compactMap(\.string)
    #expect(keys == ["width", "height", "native", "last", "head"])
  }

  @Test func shadowedAndOverloadedNames() throws {
    let values: [Scalar] = [.String("a"), .Bool(true), .item(1), .item(2, 3), .item(name: nil), .item(name: "b")]
    #expect(try roundTrip(values) == values)
    let tag = Tag()
    tag.Tag = "a"
    #expect(try roundTrip(tag).Tag == "a")
  }

  @Test @MainActor func aMainActorModelIsCodedOnlyThere() async throws {
    let settings = Settings()
    settings.name = "dark"
    settings.layout.columns = 3
    settings.parent = settings
    let archives = try Archives(url: "memory:")
    let data = try Archiver().encode([settings])
    try await archives.save(settings, forKey: "settings")
    let copy = try await archives.load(Settings.self, forKey: "settings")
    #expect(
      try copy?.name == "dark" && copy?.layout.columns == 3 && copy?.parent === copy
        && roundTrip(Controller()).title == "")
    let remedies = await Task.detached {
      [
        failure { try Unarchiver().decode([Settings].self, from: data) },
        failure { try Archiver().encode([settings] as [Any]) },
        failure { try archives.load(Layout.self, forKey: "settings") },
      ].map { $0?.remedy }
    }.value
    #expect(remedies.allSatisfy { $0?.contains("from the main actor") == true })
  }

  @Test(.enabled(if: Machine.isLinux, "Links a program by hand"))
  func aTypeThatCanNeverBeArchivedIsReportedWhileItIsEmpty() throws {
    let problem = #expect(throws: TestFailure.self) { try ModelHistory.check(Dormant(), in: Scratch()["history"]) }
    #expect("\(try #require(problem))".contains("will fail once values holds a value"))
    let program = "struct Opaque {}\n@Archivable struct Box { var a: Opaque? }\n_ = try Archiver().encode(Box())"
    let outcome = try Compiler.run(program)
    #expect(outcome.status == 0 && outcome.errors.hasPrefix("ArchiveKit: warning: saving Box will fail once a holds"))
  }
}
