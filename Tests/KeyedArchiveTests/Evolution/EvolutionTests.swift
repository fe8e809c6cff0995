import TestSupport
import Testing

private final class Shared: Codable { var number = 1 }

@Archivable private final class Page: Hashable {
  weak var book: AnyObject?
  var unknown = UnknownFields()

  static func == (left: Page, right: Page) -> Bool { left === right }
  func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
}

private enum First {
  @Archivable final class Book { var page = Page() }
  @Archivable final class Reader {
    weak var current: Page?
    var first: Shared?
    var unknown = UnknownFields()
  }
  @Archivable struct Contact {
    var name = "Ann Lee"
    var phone = "555"
  }
  @Archivable final class Note {
    var text = ""
    var unknown = UnknownFields()
  }
  @Archivable class Base { var size = 2 }
  @Archivable final class Derived: Base { var label = "a" }
  struct Settings: Codable { var volume = 3 }
}

private enum Second {
  @Archivable(version: 2) final class Book {
    var pages: Set<Page> = []

    @ArchiveMigration(from: 1) static func collect(_ record: inout ArchiveRecord) throws {
      record.set([try record.remove(Page.self, forKey: "page")], forKey: "pages")
    }
  }
  @Archivable final class Reader {
    weak var current: Page?
    var pages = [Page()]
    var first: Shared?
    var second: Shared?
  }
  typealias Number = Double
  @Archivable(version: 2) enum Level: Number { case low }
  @Archivable(version: 2) struct Contact {
    var name = ""
    var phones: [String]

    @ArchiveMigration(from: 1) static func listPhones(_ record: inout ArchiveRecord) throws {
      record.set([try record.remove(String.self, forKey: "phone")], forKey: "phones")
    }
  }
  @Archivable final class Note {
    var text = ""
    var attachments: [Attachment] = []
  }
  @Archivable final class Attachment {
    var size = 0
    weak var note: Note?
  }
  @Archivable(version: 2) class Base {
    var size = 0

    @ArchiveMigration(from: 1) static func toMillimetres(_ record: inout ArchiveRecord) throws {
      record.set(try record.value(Int.self, forKey: "size") * 10, forKey: "size")
    }
  }
  @Archivable final class Derived: Base { var label = "" }
  @Archivable struct Settings {
    var volume = 0
    var isMuted = true
  }
}

private enum Third {
  @Archivable(version: 3) struct Contact {
    var first: String
    var numbers: [String]

    @ArchiveMigration(from: 2) static func splitName(_ record: inout ArchiveRecord) throws {
      record.set(String(try record.remove(String.self, forKey: "name").prefix { $0 != " " }), forKey: "first")
      record.rename("phones", to: "numbers")
    }

    @ArchiveMigration(from: 1) static func listPhones(_ record: inout ArchiveRecord) throws {
      try Second.Contact.listPhones(&record)
    }
  }
}

@Archivable(name: "Contact") private struct WithDefaults {
  var name: String? = "nobody"
  var nickname: String? = "none"
}

@Archivable(name: "Contact") private struct WithRequired { var email: String }

@Suite struct EvolutionTests {
  @Test func aMissingKeyDiffersFromAStoredNil() throws {
    #expect(try reread(First.Contact(), as: WithDefaults.self).nickname == "none")
    #expect(try roundTrip(WithDefaults(nickname: nil)).nickname == nil)
    let error = failure { try reread(First.Contact(), as: WithRequired.self) }
    #expect(error?.kind == .missingValue && error?.path == "email")
  }

  @Test func migrationsRunStepByStep() throws {
    #expect(try reread(First.Contact(), as: Second.Contact.self).phones == ["555"])
    let old = try reread(First.Contact(), as: Third.Contact.self)
    let newer = try reread(Second.Contact(name: "Bo X", phones: ["1", "2"]), as: Third.Contact.self)
    #expect(old.first == "Ann" && old.numbers == ["555"] && newer.first == "Bo" && newer.numbers == ["1", "2"])
  }

  @Test func eachClassLevelHasItsOwnVersion() throws {
    let migrated = try reread(First.Derived(), as: Second.Derived.self)
    #expect(try migrated.size == 20 && migrated.label == "a" && roundTrip(migrated).size == 20)
    #expect(try ArchiveGraph(data: Archiver().encode(migrated)).root?.fields["AK.version.Base"] == .integer(2))
  }

  @Test func newerArchivesAreRefused() throws {
    #expect(failure { try reread(Second.Contact(phones: []), as: First.Contact.self) }?.kind == .tooNew)
    guard case .dictionary(var plist) = try PlistValue(data: Archiver().encode(1)) else { throw CancellationError() }
    plist["AK.format"] = .integer(2)
    let later = try PlistValue.dictionary(plist).encoded(as: .binary)
    #expect(failure { try Unarchiver().decode(Int.self, from: later) }?.kind == .tooNew)
    #expect(failure { try ArchiveGraph(data: later) }?.kind == .tooNew)
  }

  @Test func longArraysTakeTheSameRules() throws {
    let contacts = (0..<3000).map { Second.Contact(name: "n\($0)", phones: ["\($0 % 300)", "$null", "é"]) }
    #expect(try roundTrip(contacts).map(\.phones) == contacts.map(\.phones))
    var seen = 0
    let lateChange = try ArchiveGraph.editing(Archiver().encode(contacts), className: "Contact") {
      seen += 1
      if seen < 3000 { $0.fields["AK.version.Contact"] = .integer(1) }
    }
    let error = failure { try Unarchiver().decode([First.Contact].self, from: lateChange) }
    #expect(error?.kind == .tooNew && error?.path == "[2999]")
  }

  @Test func olderCodeKeepsWhatItDoesNotKnow() throws {
    let note = Second.Note()
    let attachment = Second.Attachment()
    note.attachments = [attachment, attachment]
    attachment.size = 9
    attachment.note = note
    let older = try reread(note, as: First.Note.self)
    older.text = "edited"
    let back = try reread(older, as: Second.Note.self)
    #expect(older.unknown.keys == ["attachments"] && back.text == "edited" && back.attachments.map(\.size) == [9, 9])
    #expect(back.attachments.first === back.attachments.last && back.attachments.first?.note === back)
  }

  @Test func referencesBetweenKnownAndUnknownFieldsSurvive() throws {
    let reader = Second.Reader()
    let shared = Shared()
    reader.current = reader.pages[0]
    reader.first = shared
    reader.second = shared
    var older: First.Reader? = try reread(reader, as: First.Reader.self)
    let back = try reread(older, as: Second.Reader.self)
    #expect(back.current === back.pages[0] && back.first != nil && back.first === back.second)
    weak let page = older?.current
    #expect(page != nil)
    older = nil
    #expect(page == nil)
  }

  @Test func objectsKeepTheirIdentityWhenAMigrationsValueIsConverted() throws {
    let book = First.Book()
    book.page.book = book
    let migrated = try reread(book, as: Second.Book.self, allowing: [Second.Book.self])
    #expect(migrated.pages.map { $0.book === migrated } == [true])
  }

  @Test func aRawValueHasNoVersion() {
    #expect(failure { try Archiver().encode(Second.Level.low) }?.kind == .unsupported)
    #expect(failure { try reread(1.0, as: Second.Level.self) }?.kind == .unsupported)
  }

  @Test func aliasesWorkInBothDirections() throws {
    let aliases: [String: Any.Type] = ["ABPerson": First.Contact.self]
    let data = try Archiver(aliases: aliases).encode(First.Contact(name: "Cy"))
    #expect(try ArchiveGraph(data: data).root?.className == "ABPerson")
    #expect(try Unarchiver(aliases: aliases).decode(First.Contact.self, from: data).name == "Cy")
    #expect(failure { try Unarchiver().decode(First.Contact.self, from: data) }?.kind == .disallowedClass)
  }

  @Test(arguments: ["AnyModule.Contact", "_TtCC5MyApp5Outer7Contact"])
  func theModuleDoesNotMatter(name: String) throws {
    let data = try ArchiveGraph.data(className: name) { ["phone": $0.add(.value(.string("1")))] }
    #expect(try Unarchiver().decode(First.Contact.self, from: data).phone == "1")
  }

  @Test func addingTheMacroKeepsCodableArchivesReadable() throws {
    let settings = try reread(First.Settings(), as: Second.Settings.self)
    #expect(settings.volume == 3 && settings.isMuted)
  }

  @Test func modelHistoryCatchesABreak() throws {
    let folder = try Scratch()
    try ModelHistory.check(First.Contact(), in: folder.path)
    #expect(throws: TestFailure.self) { try ModelHistory.check(WithRequired(email: ""), in: folder.path) }
    #expect(throws: TestFailure.self) { try ModelHistory.check(WithDefaults(), in: folder.path) }
    let loaded = try ModelHistory.check(Second.Contact(phones: ["9"]), in: folder.path)
    #expect(loaded.mapValues(\.phones) == ["Contact-v1": ["555"], "Contact-v2": ["9"]])
  }
}
