import TestSupport
import Testing

@Suite struct DetectionTests {
  @Test(arguments: [
    (Data(#"{"a": 1}"#), "JSON"), (Data(" [1, 2]"), "JSON"), (Data("\u{4}\u{B}streamtyped"), "typedstream"),
    (Data("NIBArchive\u{1}"), "NIBArchive"), (Data(), "empty file"), (Data(" \n"), "empty file"),
    (Data([0x1F, 0x8B, 8, 0]), "gzip-compressed"), (Data([0x78, 0x9C, 3, 0]), "zlib-compressed"),
    (Data([0x50, 0x4B, 3, 4]), "zip file"), (Data([1, 2, 3, 4]), "unknown format"),
  ])
  func otherFormatsAreNamed(data: Data, name: String) {
    #expect(failure { try PlistValue(document: data, limits: ArchiveLimits()) }?.message.contains(name) == true)
    #expect(failure { try Unarchiver().decode(Int.self, from: data) }?.message.contains(name) == true)
  }

  @Test(arguments: ArchiveFormat.allCases)
  func keyedArchivesAreToldFromPlainPlists(format: ArchiveFormat) throws {
    let keyed = try Archiver(format: format).encode([1])
    let plain = try PlistValue.array([.integer(1)]).encoded(as: format)
    #expect([keyed, plain].allSatisfy { DataFormat(detecting: $0) == (format == .xml ? .xml : .binary) })
    #expect(try StoredArchive.check(keyed) && !StoredArchive.check(plain))
  }

  static let openStep: [(String, PlistValue)] = [
    (
      "// c\n{ a = (1, \"b c\",); /* d */ e = <0f BD>; }",
      .dictionary(["a": .array([.string("1"), .string("b c")]), "e": .data(Data([15, 0xBD]))])
    ),
    (#""hi" = "a\n\U00e9\"\101"; "same";"#, .dictionary(["hi": .string("a\né\"A"), "same": .string("same")])),
    ("<0fbd>", .data(Data([15, 0xBD]))), ("(Sam, Ann)", .array([.string("Sam"), .string("Ann")])),
    ("x = 1;", .dictionary(["x": .string("1")])),
    ("(<*I7>, <*BY>)", .array([.integer(7), .bool(true)])), ("/* nothing yet */", .dictionary([:])),
  ]

  @Test(arguments: openStep)
  func openStepText(text: String, value: PlistValue) throws {
    #expect(try PlistValue(data: Data(text)) == value)
    #expect(try PlistValue(data: #require(text.data(using: .utf16))) == value)
  }

  @Test(arguments: ["{ a = 1 }", "{ a = \"b; }", "(a b)", "junk", "<0f1>"])
  func brokenOpenStepText(text: String) {
    #expect(failure { try PlistValue(data: Data(text)) }?.message.contains("line 1, column") == true)
  }
}
