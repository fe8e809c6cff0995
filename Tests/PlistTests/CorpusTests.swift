import TestSupport
import Testing

@Suite(.enabled(if: Corpus.isPresent, "The corpus is absent")) struct CorpusTests {
  @Test(arguments: try Corpus.files())
  func convertsToEachFormatAndBack(file: Corpus.File) throws {
    let value = try PlistValue(data: file.data)
    #expect(try StoredArchive.check(file.data) == file.isKeyed)
    #expect(
      try DataFormat(detecting: file.data) == ["xml": .xml, "binary": .binary, "openstep": .openStep][file.encoding])
    for format in ArchiveFormat.allCases { #expect(try PlistValue(data: value.encoded(as: format)) == value) }
  }

  @Test func valuesEqualThoseOfPlistlib() throws {
    let scratch = try Scratch()
    var pairs = ""
    for (number, file) in try Corpus.files().enumerated() where file.isReadByPlistlib {
      let ours = try scratch.write(PlistValue(data: file.data).encoded(as: .binary), to: "\(number)")
      pairs += "\(file.path)\t\(ours)\n"
    }
    // Python reads a UID in XML as a dictionary.
    let script = """
      def plain(value):
          if isinstance(value, plistlib.UID): value = {"CF$UID": value.data}
          if isinstance(value, dict): return {key: plain(item) for key, item in value.items()}
          return [plain(item) for item in value] if isinstance(value, list) else repr(value)
      for line in sys.stdin:
          theirs, ours = (plain(plistlib.load(open(path, "rb"))) for path in line[:-1].split("\\t"))
          print("equal" if theirs == ours else line[:-1])
      """
    #expect(try Set(Child.python(script, input: Data(pairs)).lines) == ["equal"])
  }

  @Test(arguments: try Corpus.files().filter { $0.isReadByPlutil && !$0.isReadByPlistlib })
  func valuesEqualThoseOfPlutil(file: Corpus.File) throws {
    let scratch = try Scratch()
    try Child(["plutil", "-convert", "binary1", "-o", scratch["out"], file.path]).succeed()
    #expect(try PlistValue(data: scratch.read("out")) == PlistValue(data: file.data))
  }
}
