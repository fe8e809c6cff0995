import TestSupport
import Testing

/// Text is converted several characters at a time, so each kind of character is tried at each place in a block.
@Suite struct TextConversionTests {
  private func check(_ units: [UInt16]) throws {
    try FuzzTarget.checkText(utf16: Data(units.flatMap { bigEndian(Int($0), width: 2) }))
  }

  @Test func everyUnitConverts() throws {
    try check(Array(0...UInt16.max))
    try check((0..<0x400).flatMap { [0xD800 + $0, 0xDFFF - $0] })
  }

  @Test func mixedTextConvertsAsTheStandardLibraryHasIt() throws {
    let kinds: [[UInt16]] = [
      [0], [0x20], [0x7F], [0x80], [0x436], [0x7FF], [0x800], [0x2019], [0xD7FF], [0xE000], [0xFFFF],
      [0xD83C, 0xDF89], [0xDBFF, 0xDFFF], [0xD800], [0xDC00],
    ]
    var random = SeededGenerator(seed: 16)
    for _ in 0..<4000 {
      let alphabet = (0...random.below(3)).map { _ in random.pick(kinds) }
      try check((0..<random.below(90)).flatMap { _ in random.below(3) == 0 ? [0x61] : random.pick(alphabet) })
    }
  }

  @Test func halfOfAPairReadsAsTheReplacementCharacter() throws {
    let plist = Data(objects: [[0x63, 0xD8, 0x3C, 0x00, 0x61, 0xD8, 0x3C]])
    #expect(try PlistValue(data: plist) == .string("\u{FFFD}a\u{FFFD}"))
  }

  @Test func foundationReadsWhatIsWritten() throws {
    let text = String(repeating: "It’s été, вечер, 今日 🎉 ", count: 50)
    let written = try PlistValue.array([.string(text), .string(text)]).encoded(as: .binary)
    #expect(try PropertyListSerialization.propertyList(from: written, format: nil) as? [String] == [text, text])
    #expect(written.count < 3 * text.utf16.count)
  }
}
