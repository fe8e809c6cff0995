import TestSupport
import Testing

@Suite struct ModelsTests {
  @Test func theDeclarationsHaveTheTypesThatTheFileShows() throws {
    let data = try ArchiveGraph.data(className: "App.Note") { graph in
      let tags = graph.add(
        .object(.init(className: "NSArray", fields: ["NS.objects": .array([graph.add(.value(.string("a")))])])))
      return ["NSTags": tags, "default": .real(1), "a\"\n\u{1B}b": .bool(true), "next": graph.add(.null)]
    }
    let lines = try archivectl("models", "-", input: data).lines
    let expected = [
      #"@Archivable(name: "App.Note")"#, "final class NoteModel: NSObject, StoredModel {",
      #"  @ArchiveKey("NSTags") var tags: [String]?"#,
      #"  @ArchiveKey("a\"\n\u{1B}b") var aB: Bool?"#, "  var `default`: Double?", "  var next: ArchivedValue?", "}",
    ]
    #expect(lines.suffix(7) == expected[...] && lines.contains("  var root: NoteModel?"))
  }

  @Test(.enabled(if: Machine.isLinux, "Links a program by hand"), .enabled(if: Corpus.isPresent))
  func theyLoadAndSaveEveryArchiveOfTheCorpusWithTheSameValues() throws {
    let files = try Corpus.files().filter(\.isKeyed)
    let scratch = try Scratch()
    let source = try files.enumerated().map { number, file in
      let models = try archivectl("models", file.path).lines.filter { !$0.hasPrefix("import") }
      let call = "copy(File\(number).TopKeys.self, \"\(file.path)\", \"\(scratch["\(number)"])\")"
      return "enum File\(number) {\n\(models.joined(separator: "\n"))\n}\n\(call)"
    }
    let copy = """
      func copy<Top>(_ type: Top.Type, _ path: String, _ target: String) {
        do {
          var data = try Data(contentsOf: URL(filePath: path))
          for _ in 0..<2 { data = try Archiver().encodeTopKeys(Unarchiver().decodeTopKeys(type, from: data)) }
          try data.write(to: URL(filePath: target))
        } catch { print(path, error) }
      }
      """
    let outcome = try Compiler.run(([copy] + source).joined(separator: "\n"))
    try #require(files.count > 70 && outcome.status == 0 && outcome.lines == [], "\(outcome)")
    for (number, file) in files.enumerated() {
      let difference = try GraphComparison(file.data, scratch.read("\(number)")).firstDifference()
      #expect(difference == nil, "\(file)")
    }
  }

  @Test func dumpShowsAColourAsAColour() throws {
    let data = try Archiver().encode(ArchivedColor(red: 1, green: 0.5, blue: 0))
    #expect(
      try archivectl("dump", "-", input: data).lines.last
        == "root: NSColor #FF8000 (red 1, green 0.5, blue 0, alpha 1, calibratedRGB)")
  }

  @Test func convertSaysThatItDroppedAFraction() throws {
    let data = try PlistValue.array([.date(Date(timeIntervalSinceReferenceDate: 0.5))]).encoded(as: .binary)
    let outcome = try archivectl("convert", "--to", "xml", "-", "-", input: data)
    #expect(outcome.status == 0 && outcome.errors.contains("the fraction of 1 date was dropped"))
  }

  @Test(.enabled(if: Corpus.isPresent))
  func theThemeExampleChangesOneColourAndNothingElse() throws {
    let scratch = try Scratch()
    let name = "terminal-snazzy/Snazzy.terminal"
    let printed = try Child.run(Child.product("ThemeExample"), Corpus.folder + "/" + name, scratch["out"]).lines
    #expect(printed.count == 20 && printed.contains { $0.hasPrefix("BackgroundColor #20232C") })
    guard case .dictionary(var before) = try PlistValue(data: Corpus.data(name)),
      case .dictionary(var after) = try PlistValue(data: scratch.read("out")), case .data(let text) = after["TextColor"]
    else { throw CancellationError() }
    let color = try Unarchiver().decode(ArchivedColor.self, from: text)
    #expect([color.red, color.green, color.blue] == [1, 0.5, 0] && color.space == .profile)
    before["TextColor"] = nil
    after["TextColor"] = nil
    #expect(before == after)
  }
}
