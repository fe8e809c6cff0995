import TestSupport
import Testing

@Suite struct XMLReadingTests {
  static let prolog = #"<?xml version="1.0" encoding="UTF-8"?>"#
  static let doctype =
    #"<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">"#
  static let body = "<plist version=\"1.0\">\n<dict>\n<key>name</key>\n<string>Zoë\nLee</string>\n</dict>\n</plist>\n"
  static let clean = "\(prolog)\n\(doctype)\n\(body)"
  static let expected = PlistValue.dictionary(["name": .string("Zoë\nLee")])

  private func read(_ element: String) throws -> PlistValue { try PlistValue(data: Data("<plist>\(element)</plist>")) }

  @Test(arguments: [
    clean, "\u{FEFF}" + clean, "\n\n  " + clean, "<!-- note -->\n" + clean, clean.replacing("\n", with: "\r\n"),
    clean.replacing("\n", with: "\r"), body, doctype + body, prolog + body, clean + "\n\n\0\0", clean + "<!-- end -->",
    clean.replacing("<dict>", with: "<dict ><!-- <key> --><?pi ?>"), clean.replacing("\"", with: "'"),
  ])
  func framingDoesNotMatter(text: String) throws { #expect(try PlistValue(data: Data(text)) == Self.expected) }

  @Test(
    arguments: [String.Encoding.utf16LittleEndian, .utf16BigEndian, .utf32LittleEndian, .utf32BigEndian],
    ["", "\u{FEFF}"])
  func wideEncodings(encoding: String.Encoding, mark: String) throws {
    let data = try #require((mark + Self.clean.replacing("Lee", with: "😀")).data(using: encoding))
    #expect(try PlistValue(data: data)["name"] == .string("Zoë\n😀"))
  }

  @Test(arguments: [("ISO-8859-1", [UInt8(0xEB), 0xA3], "ë£"), ("windows-1252", [0x80, 0x93, 0xEB], "€“ë")])
  func declaredEncodings(name: String, bytes: [UInt8], text: String) throws {
    let data = Data("<?xml version='1.0' encoding='\(name)'?><plist><string>") + bytes + Data("</string></plist>")
    #expect(try PlistValue(data: data) == .string(text))
  }

  @Test(arguments: [
    ("macintosh", "café Müller ∆ \u{F8FF}"), ("ISO-8859-2", "Łódź"), ("ISO-8859-5", "Мир"), ("ISO-8859-9", "İğ"),
    ("ISO-8859-15", "€œ"), ("windows-1250", "Žluť"), ("windows-1251", "Мир"), ("windows-1254", "İğ"),
    ("windows-1255", "שלום"), ("KOI8-R", "Мир"), ("Shift_JIS", #"表\ｱ~"#), ("EUC-JP", "日本語"), ("GB2312", "中文"),
    ("Big5", "許功蓋"), ("EUC-KR", "한국어"),
  ])
  func legacyEncodingsThatPythonWrote(name: String, text: String) throws {
    let xml = Data("<?xml version='1.0' encoding='\(name)'?><plist><string>\(text)</string></plist>")
    let script = "sys.stdout.buffer.write(sys.stdin.buffer.read().decode().encode(sys.argv[1]))"
    #expect(try PlistValue(data: Child.python(script, name, input: xml).data) == .string(text))
  }

  @Test(arguments: [("EUC-JP", "does not fit"), ("ISO-2022-CN-EXT", "is not supported")])
  func aDeclaredEncodingThatCannotBeRead(name: String, problem: String) throws {
    let data = Data("<?xml version='1.0' encoding='\(name)'?><plist><string>") + [0xA4] + Data("</string></plist>")
    #expect(failure { try PlistValue(data: data) }?.message.contains(problem) == true)
  }

  @Test(arguments: ["\0", "\u{1A}", "\r\n\0\0"])
  func aStringsFileMayBePadded(padding: String) throws {
    #expect(try PlistValue(data: Data(#""a" = "b";"# + padding)) == .dictionary(["a": .string("b")]))
    #expect(failure { try PlistValue(data: Data(#""a" = "b";"# + padding + "\0\0")) }?.kind == .corrupt)
  }

  static let forms: [(String, PlistValue)] = [
    ("<string>a<![CDATA[<b>&amp;]]>c</string>", .string("a<b>&amp;c")),
    ("<string>&#x1F600;&#128512;&#xD83D;&#xDE00;</string>", .string("😀😀😀")),
    ("<string>&lt;&gt;&amp;&quot;&apos;</string>", .string("<>&\"'")),
    ("<string> a\r\nb </string>", .string(" a\r\nb ")),
    (
      "<array><string/><data/><dict/><array /><true></true></array>",
      .array([.string(""), .data(Data()), .dictionary([:]), .array([]), .bool(true)])
    ),
    ("<dict><key/><false/></dict>", .dictionary(["": .bool(false)])),
    ("<dict><key>a</key><false/><key>a</key><true/></dict>", .dictionary(["a": .bool(true)])),
    ("<integer>\n -42 </integer>", .integer(-42)), ("<integer>0xFf</integer>", .integer(255)),
    ("<integer>-0x10</integer>", .integer(-16)), ("<integer>+007</integer>", .integer(7)),
    ("<integer>18446744073709551615</integer>", .unsignedInteger(.max)),
    ("<integer>-9223372036854775808</integer>", .integer(.min)),
    ("<real> 1.5e3\n</real>", .real(1500)), ("<real>-infinity</real>", .real(-.infinity)),
    ("<real>NaN</real>", .real(.nan)),
    ("<data>\n\taGVs\n\tbG8=\n</data>", .data(Data("hello"))), ("<data>aGVsbG8</data>", .data(Data("hello"))),
    ("<data>aA</data>", .data(Data("h"))), ("<data>aA==aGk=\naGVs</data>", .data(Data("hhihel"))),
    ("<date> 2001-01-01T00:00:10Z\n</date>", date(10)), ("<date>2001-01-01T00:00:10.25Z</date>", date(10.25)),
    ("<date>2001-01-01T02:30:00+02:30</date>", date(0)), ("<date>2000-12-31T19:00:00-0500</date>", date(0)),
    ("<date>2004-03-01</date>", date(1155 * 86_400)), ("<date>0000-12-30T00:00:00Z</date>", date(-63_114_076_800)),
    ("<date>-0001-12-31T00:00:00Z</date>", date(-63_145_612_800)),
    ("<date>999999-12-31T00:00:00Z</date>", date(31_493_806_387_200)),
    ("<dict><key>CF$UID</key> <integer> 7 </integer></dict>", .uid(7)),
  ]

  static func date(_ seconds: Double) -> PlistValue { .date(Date(timeIntervalSinceReferenceDate: seconds)) }

  @Test(arguments: forms)
  func formsOfValues(element: String, value: PlistValue) throws { #expect(try read(element) == value) }

  @Test(arguments: [
    ("<real>1,5</real>", "decimal comma"), ("<integer>1,000</integer>", "separator"), ("<integer/>", "is empty"),
    ("<integer>18446744073709551616</integer>", "64 bits"),
    ("<dict><key>a</key><key>b</key></dict>", "expected a value"),
    ("<date>2001-02-29T00:00:00Z</date>", "ISO 8601"), ("<date>03/04/2020</date>", "ISO 8601"),
    ("<data>a!b</data>", "base64"), ("<data>aGVsb</data>", "truncated"), ("<string>a & b</string>", "entity"),
    ("<string>&#x110000;</string>", "no character"), ("<dict><key>a</key></dict>", "no value"),
    ("<dict><true/></dict>", "expected <key>"), ("<array></dict>", "closes nothing"), ("<html/>", "not part of"),
    ("<date>1500-02-29</date>", "ISO 8601"), ("<date>2001-04-31</date>", "ISO 8601"),
    ("<integer>-9223372036854775809</integer>", "64 bits"), ("<integer>0x</integer>", "not a plain number"),
    ("<string>&#99999999999;</string>", "no character"),
    ("<true/><true/>", "expected </plist>"),
  ])
  func faultsAreNamedWithTheirPlace(element: String, cause: String) throws {
    let error = try #require(failure { try read("\n\n  " + element) })
    #expect(error.kind == .corrupt && error.message.contains(cause) && error.message.contains("line 3, column"))
  }

  @Test func columnsCountCharacters() {
    #expect(
      failure { try read("<array><string>éé</string><real>1,5</real></array>") }?.message.hasSuffix("line 1, column 34")
        == true)
  }

  @Test func invalidTextIsRefused() {
    let error = failure { try PlistValue(data: Data("<plist><string>") + [0xEB] + Data("</string></plist>")) }
    #expect(error?.message.contains("not valid UTF-8") == true)
  }

  @Test(arguments: [#"<!ENTITY x "boom">"#, #"<!ENTITY x SYSTEM "secret.txt">"#])
  func entityDeclarationsAreRefused(declaration: String) {
    let error = failure {
      try PlistValue(data: Data("<!DOCTYPE plist [\(declaration)]><plist><string>&x;</string></plist>"))
    }
    #expect(error?.message.contains("entity declarations") == true)
  }

  @Test func everyTruncationThrows() {
    let data = Data(Self.clean).dropLast()
    for length in 0..<data.count { #expect(failure { try PlistValue(data: data.prefix(length)) }?.kind == .corrupt) }
  }

  @Test func nestingIsLimited() throws {
    func nested(_ depth: Int) -> String {
      String(repeating: "<array>", count: depth) + String(repeating: "</array>", count: depth)
    }
    #expect(throws: Never.self) { try read(nested(512)) }
    #expect(failure { try read(nested(513)) }?.kind == .limit)
    #expect(failure { try read(nested(200_000)) }?.kind == .limit)
    #expect(throws: Never.self) { try PlistValue(data: Data(nested(600)), limits: ArchiveLimits(maxDepth: 600)) }
  }
}
