import TestSupport
import Testing

/// Text is turned into a binary plist, and bytes are checked, without a tree. Both must agree with the tree.
@Suite struct TranscodingTests {
  private func transcoded(_ data: Data) throws -> PlistValue {
    try PlistValue(data: BinaryPlist.data(ofDocument: data, limits: ArchiveLimits()))
  }

  @Test(.enabled(if: Corpus.isPresent, "The corpus is absent"), arguments: try Corpus.files())
  func realFiles(file: Corpus.File) throws {
    #expect(try transcoded(file.data) == PlistValue(data: file.data))
  }

  @Test(arguments: [2, 50, 40_000])
  func ofEqualKeysTheLastWins(count: Int) throws {
    let entries = (0..<2 * count).map { "<key>é \($0 % count)</key><integer>\($0)</integer>" }.joined()
    let table = try Unarchiver().decode([String: Int].self, from: Data("<plist><dict>\(entries)</dict></plist>"))
    #expect(table.count == count && table["é 1"] == count + 1)
  }

  @Test(arguments: [49_151, 49_152, 200_000])
  func longDataIsReadInSteps(count: Int) throws {
    let value = PlistValue.array([.data(Data((0..<count).map { UInt8(truncatingIfNeeded: $0 &* 7) }))])
    #expect(try transcoded(value.encoded(as: .xml)) == value)
  }

  @Test func aUIDInAnUnusualSpelling() throws {
    let text =
      "<array><dict><key>CF$UID</key><!-- --><integer>0x10000</integer></dict><dict><key>CF$UID</key><true/></dict></array>"
    #expect(try transcoded(Data(text)) == .array([.uid(65536), .dictionary(["CF$UID": .bool(true)])]))
  }

  @Test func referencesToLongTextCountItsBytes() throws {
    let text = "<array><string ID=\"1\">\(String(repeating: "x", count: 1000))</string>"
    func data(copies: Int) -> Data {
      Data(text + String(repeating: "<string IDREF=\"1\"/>", count: copies) + "</array>")
    }
    let unarchiver = Unarchiver(limits: ArchiveLimits(maxSize: 100_000))
    #expect(try unarchiver.decode([String].self, from: data(copies: 50)).count == 51)
    #expect(failure { try unarchiver.decode([String].self, from: data(copies: 200)) }?.kind == .limit)
  }

  @Test func aBlankFileIsAnEmptyTableButNoDocument() throws {
    #expect(try PlistValue(data: Data("\n")) == .dictionary([:]))
    #expect(
      failure { try PlistValue(data: Data()) }?.kind == .corrupt
        && failure { try transcoded(Data("\n")) }?.kind == .corrupt)
  }

  @Test func damageIsFoundAsTheTreeFindsIt() throws {
    let value: PlistValue = .dictionary([
      "a": .array([.integer(1), .string("é"), .set([.uid(2)])]), "long key": .data(Data(count: 40)),
    ])
    let sound = try value.encoded(as: .binary)
    for position in 8..<sound.count {
      for byte in [0, 1, 3, 0x14, 0x80, 0xA2, 0xD1, 0xFF] as [UInt8] {
        var data = sound
        data[position] = byte
        #expect(failure { try StoredArchive.check(data) }?.kind == failure { try PlistValue(data: data) }?.kind)
      }
    }
  }
}
