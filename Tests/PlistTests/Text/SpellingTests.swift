import TestSupport
import Testing

/// What Foundation's reader accepts, we accept with the same value. Only what it would misread may be refused.
@Suite struct SpellingTests {
  private static let leaves = [
    "<string>a b</string>", "<string/>", "<string></string>", "<string> </string>", "<string >é😀</string >",
    "<string>&lt;&amp;&#65;&#x42;&quot;&apos;&gt;</string>", "<string><![CDATA[<&]]>x</string>", "<string>a>b</string>",
    "<string>a\tb\nc</string>", "<string xml:space=\"preserve\"> a</string>", "<string>&#x1F600;</string>",
    "<integer>1</integer>", "<integer>-0</integer>", "<integer>+7</integer>", "<integer> 12</integer>",
    "<integer>- 3</integer>", "<integer>0x1F</integer>", "<integer>-0X10</integer>", "<integer>007</integer>",
    "<integer size=\"32\">0xffffffff</integer>", "<integer>9223372036854775807</integer>",
    "<integer>-9223372036854775808</integer>", "<real>1</real>", "<real>-1.5e3</real>", "<real>.5</real>",
    "<real>5.</real>", "<real>+2E-2</real>", "<real> 1.5</real>", "<real>inf</real>", "<real>-Infinity</real>",
    "<real>+infinity</real>", "<real>1e-400</real>", "<real>1e400</real>", "<true/>", "<false />", "<true></true>",
    "<date>2001-02-03T04:05:06Z</date>", "<date>0001-01-01T00:00:00Z</date>", "<date>1-01-01T00:00:00Z</date>",
    "<date>-0001-01-01T00:00:00Z</date>", "<date>2016-12-31T23:59:60Z</date>", "<date>2001-01-01T24:00:00Z</date>",
    "<date>0000-12-30T00:00:00Z</date>", "<data>aGk=</data>", "<data>\n\taG\n\tk=\n</data>", "<data></data>", "<data/>",
    "<data>aGk=aGk=</data>", "<array/>", "<dict/>", "<array></array>", "<dict> </dict>",
    "<array><key>loose</key></array>",
  ]
  private static let fillers = ["", "", "\n", " \t", "\r\n", "<!-- a -->", "<?pi b?>", "<!-- <true/> - -->"]
  private static let prologs = [
    "", "\u{FEFF}", "\n ", "<?xml version=\"1.0\"?>", "<?xml version='1.0' encoding='utf-8'?>\n",
    "<?xml version=\"1.0\"?><!DOCTYPE plist SYSTEM \"file://localhost/a.dtd\">", "<!-- a --><!DOCTYPE plist>",
  ]
  private static let endings = ["", "\n", "</plist>", "\0", "junk", "<!-- a -->", "</dict></plist>", "<!-- cut", "<"]
  private static let words = [
    "a", "\"a b\"", "'a\"b'", "a.b/c:d-e_f$", "12", "\"\"", #""\n\t\\\"\a\q""#, #""\101\351""#,
    #""\U00e9\Ud83d\Ude00""#,
    #""\U41""#, "\"é😀\"", "<0f a0>", "<>", "()", "{}", "( a, )", "\"a\nb\"", "{ a; }",
  ]
  private static let spaces = ["", "", " ", "\n", "\r\n", " /* a */ ", " // a\n", "\u{2028}", "\u{B}\u{C}"]

  @Test func generatedSpellingsReadAsInFoundation() throws {
    var random = SeededGenerator(seed: 5)
    func xml(_ depth: Int) -> String {
      func gap() -> String { random.pick(Self.fillers) }
      let count = random.below(3)
      switch depth == 0 ? 2 : random.below(3) {
      case 0: return "<array>" + (0..<count).map { _ in gap() + xml(depth - 1) }.joined() + gap() + "</array>"
      case 1:
        let pairs = (0..<count).map { _ in gap() + "<key>\(random.below(3))</key>" + gap() + xml(depth - 1) }
        return "<dict>" + pairs.joined() + gap() + "</dict>"
      default: return random.pick(Self.leaves)
      }
    }
    func text(_ depth: Int) -> String {
      func gap() -> String { random.pick(Self.spaces) }
      let count = random.below(3)
      switch depth == 0 ? 2 : random.below(3) {
      case 0: return "(" + (0..<count).map { _ in gap() + text(depth - 1) + gap() }.joined(separator: ",") + ")"
      case 1:
        return "{"
          + (0..<count).map { _ in gap() + "k\(random.below(3))\(gap())=\(gap())" + text(depth - 1) + gap() + ";" }
          .joined() + gap() + "}"
      default: return random.pick(Self.words)
      }
    }
    var compared: Int = 0
    var differences: [String] = []
    for round in 0..<3000 {
      let document =
        round % 3 == 0
        ? "{ top = \(text(2)); }"
        : random.pick(Self.prologs) + "<plist version=\"1.0\">" + xml(random.below(3)) + "</plist>"
          + random.pick(Self.endings)
      let data = Data(document.utf8)
      guard let theirs = try? PropertyListSerialization.propertyList(from: data, format: nil) else { continue }
      let expected = try PlistValue(
        data: PropertyListSerialization.data(fromPropertyList: theirs, format: .binary, options: 0))
      compared += 1
      let ours = Result { try PlistValue(data: data) }
      if (try? ours.get()) != expected { differences.append("\(document.debugDescription): \(ours), not \(expected)") }
    }
    #expect(compared > 2000)
    #expect(differences.isEmpty, "\(differences.sorted { $0.count < $1.count }.prefix(40).joined(separator: "\n"))")
  }

  @Test func halfAnEmojiHarmsNothingElse() throws {
    let binary = "YnBsaXN0MDDSAQIDBFFhUWJiAHjYPVJvawgNDxEWAAAAAAAAAQEAAAAAAAAABQAAAAAAAAAAAAAAAAAAABk="
    let wide = [0xFEFF] + #"a = "x"#.utf16 + [0xD83D] + #""; b = ok;"#.utf16
    for data in [
      try #require(Data(base64Encoded: binary)), Data(#"a = "x\Ud83d"; b = ok;"#.utf8),
      Data("<dict><key>a</key><string>x&#xD83D;</string><key>b</key><string>ok</string></dict>".utf8),
      Data(wide.flatMap { bigEndian(Int($0), width: 2) }),
    ] {
      #expect(try PlistValue(data: data) == .dictionary(["a": .string("x\u{FFFD}"), "b": .string("ok")]))
    }
  }

  @Test func anIDREFStandsForTheValueWithThatID() throws {
    func read(_ xml: String) throws -> PlistValue { try PlistValue(data: Data("<array>\(xml)</array>".utf8)) }
    let list = PlistValue.array([.integer(5)])
    #expect(
      try read(#"<array ID="1"><integer size="8" ID='2'>5</integer></array><array IDREF="1"/><integer IDREF="2"/>"#)
        == .array([list, list, .integer(5)]))
    #expect(failure { try read(#"<array ID="1"><array IDREF="1"/></array>"#) }?.kind == .corrupt)
    let doubling = (1...40).map {
      #"<array ID="\#($0)"><array IDREF="\#($0 - 1)"/><array IDREF="\#($0 - 1)"/></array>"#
    }
    #expect(failure { try read(#"<array ID="0"/>"# + doubling.joined()) }?.kind == .limit)
  }

  @Test func aWordProcessorsCharactersNeverJoinAKey() throws {
    func read(_ text: String) throws -> PlistValue { try PlistValue(data: Data(text.utf8)) }
    #expect(try read("\"a\" = 1;\n\u{3000}b\u{A0}= é;") == .dictionary(["a": .string("1"), "b": .string("é")]))
    #expect(failure { try read("a = 1; “b” = 2;") }?.message.contains("left double quotation mark") == true)
    #expect(failure { try read("a = 1; \u{200B}b = 2;") }?.message.contains("zero width space") == true)
  }

  @Test func gnustepsBase64() throws {
    #expect(try PlistValue(data: Data("{ a = <[aGVsbG8=]>; }".utf8))["a"] == .data(Data("hello".utf8)))
  }
}
