import TestSupport
import Testing

@Archivable private final class Note { var text = "first" }

private enum Writer {
  @Archivable struct Draft {
    var current: Note
    var original: Note
  }
}

@Archivable private struct Draft {
  var current: Note
  var original: ArchivedValue
}

private enum MoodKey: AttributedStringKey {
  typealias Value = Int
  static let name = "mood"
}

@Suite struct KeptValueTests {
  @Test func aKeptValueDoesNotFollowTheModelBesideIt() throws {
    let note = Note()
    let draft = try reread(Writer.Draft(current: note, original: note), as: Draft.self)
    draft.current.text = "second"
    #expect(try draft.original.decode(Note.self).text == "first")
    let again = try reread(draft, as: Writer.Draft.self)
    #expect(again.current === again.original)
  }

  /// Equal hashes would make a text with many such attributes, or a set of them, take quadratic time.
  @Test func keptValuesHashAllThatTheyHold() throws {
    func chain(endingIn number: Int, length: Int, isRing: Bool) throws -> ArchivedValue {
      let folders = (0..<length).map { _ in FuzzFolder() }
      for (folder, child) in zip(folders, folders.dropFirst() + (isRing ? [folders[0]] : [])) { folder.child = child }
      defer { for folder in folders { folder.child = nil } }
      folders[length - 1].name = "\(number)"
      return try ArchivedValue(folders[0])
    }
    #expect(try Set((0..<20).map { try chain(endingIn: $0, length: 100, isRing: false).hashValue }).count == 20)
    #expect(try Set((0..<20).map { try chain(endingIn: $0, length: 5, isRing: true).hashValue }).count == 20)
    #expect(try Set([1, 1].map { try chain(endingIn: $0, length: 20_000, isRing: false) }).count == 1)
  }

  @Test func equalKeptValuesHashAlikeHoweverTheirPartsAreShared() throws {
    let folders = (0..<3).map { _ in FuzzFolder() }
    #expect(try Set([ArchivedValue([folders[0], folders[0]]), ArchivedValue([folders[1], folders[2]])]).count == 1)
    folders[0].child = folders[0]
    folders[1].child = folders[2]
    folders[2].child = folders[1]
    defer { for folder in folders { folder.child = nil } }
    let rings = try folders.map { try ArchivedValue($0) }
    #expect(rings[0] == rings[1] && rings[0].hashValue == rings[1].hashValue)
  }

  @Test func aChangedFontKeepsNoDescriptor() throws {
    let data = try ArchiveGraph.data(className: "NSFont") { graph in
      let descriptor = graph.add(.object(.init(className: "NSFontDescriptor")))
      return ["NSName": graph.add(.value(.string("Helvetica"))), "NSSize": .real(13), "NSTextStyle": descriptor]
    }
    var font = try Unarchiver().decode(ArchivedFont.self, from: data)
    #expect(try ArchiveGraph(data: Archiver().encode(font)).root?.fields["NSTextStyle"] != nil)
    font.size = 20
    #expect(try ArchiveGraph(data: Archiver().encode(font)).root?.fields["NSTextStyle"] == nil)
  }

  @Test func aRunWithANaNKeepsItsOwnAttributes() throws {
    let red = ArchivedColor(red: 1, green: 0, blue: 0)
    let blue = ArchivedColor(red: 0, green: 0, blue: 1)
    let font = ArchivedFont(name: "Menlo-Regular", size: .nan)
    let copy = try roundTrip(ArchivedText(runs: [.init("one", color: red), .init("two", font: font, color: blue)]))
    #expect(copy.runs.map(\.color) == [red, blue] && copy.runs[1].font?.name == "Menlo-Regular")
  }

  @Test func anAttributedStringIsSavedWholeOrRefused() throws {
    var linked = AttributedString("here")
    linked.link = URL(string: "https://example.com")
    linked.archivedFont = ArchivedFont(name: "Menlo-Regular", size: 12)
    var text = AttributedString("Look 👀 ") + linked
    #expect(try roundTrip([text, AttributedString()]) == [text, AttributedString()])
    text[MoodKey.self] = 1
    #expect(failure { try Archiver().encode(text) }?.kind == .unsupported)
  }
}
