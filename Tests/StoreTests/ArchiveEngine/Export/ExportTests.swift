import TestSupport
import Testing

@Suite struct ExportTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  private func open(_ scheme: String, _ name: String = "store", options: String = "") throws -> Archives {
    try Archives(url: scratch.url(scheme, name: name, options: options))
  }

  private func export(of archives: Archives) throws -> Data {
    let path = try Scratch()["export"]
    try archives.export(to: path)
    return try Data(contentsOf: URL(filePath: path))
  }

  @discardableResult
  private func importing(_ export: Data, into archives: Archives) throws -> Int {
    try archives.import(from: scratch.write(export, to: "export"))
  }

  @Test(arguments: Schemes.plain, Schemes.plain)
  func allThatAStoreHoldsComesAlong(from: String, to: String) throws {
    try RecordsFixture.write(to: open("zlib+" + from, "old", options: "dictionary=true"))
    #expect(try importing(export(of: open("zlib+" + from, "old")), into: open(to, "new")) == 5)
    #expect(try RecordsFixture.differences(in: open(to, "new", options: "readonly=true")) == [])
  }

  @Test func anExportIsOfOneState() throws {
    let members = try Members(open("lmdb"))
    try members.add(0..<30)
    try members.archives.export(to: scratch["export"]) { _ in try members.all.removeAll() }
    let imported = try Members(open("memory"))
    try imported.archives.import(from: scratch["export"])
    #expect(
      try imported.all.count() == 30 && imported.count(aged: 1) == 3 && imported.archives.verify().damaged.isEmpty)
  }

  @Test func noCutOrDamagedExportGivesAStoreThatLooksWhole() throws {
    let source = try open("memory")
    try source.saveData(PlistValue.bool(true).encoded(as: .binary), forKey: "a")
    let whole = try export(of: source)
    let flipped = whole.indices.map { position in
      var bytes = whole
      bytes[position] ^= 1 << (position % 8)
      return bytes
    }
    for broken in whole.indices.map({ whole.prefix($0) }) + flipped + [whole + whole] {
      let archives = try open("memory")
      let kind = failure { try importing(broken, into: archives) }?.kind
      #expect(kind == .corrupt || kind == .tooNew)
      #expect((try? archives.keys()) == [] || failure { try archives.keys() }?.kind == .moved)
    }
  }

  @Test func anImportGoesOnWhereItHasStopped() throws {
    let source = try Members(open("memory"))
    try source.add(0..<3000)
    let whole = try export(of: source.archives)
    let store = InterceptedStore()
    let archives = Archives(store: store)
    #expect(failure { try importing(whole.dropLast(1000), into: archives) }?.message.contains("cut short") == true)
    #expect(failure { try archives.count() }?.message == "an import into the store has not finished")
    // Values are read back when they are written.
    store.beforeEachRead { if $0 == "members:0" { throw Interruption() } }
    #expect(try importing(whole, into: archives) == 3000)
    store.beforeEachRead { _ in }
    #expect(try source.archives.differences(from: archives) == [] && archives.verify().damaged.isEmpty)
  }

  @Test func anotherExportReplacesAnUnfinishedImport() throws {
    let first = try open("memory")
    let second = try open("memory")
    let archives = try open("lmdb")
    try Members(first).add(0..<3)
    try second.save(1, forKey: "only")
    #expect(failure { try importing(export(of: first).dropLast(), into: archives) }?.kind == .corrupt)
    try importing(export(of: second), into: archives)
    #expect(try archives.keys() == ["only"] && archives.verify().damaged.isEmpty)
    #expect(failure { try importing(export(of: first), into: archives) }?.message == "the destination is not empty")
  }

  @Test func anImportIntoAStoreThatWasMovedToKeepsTheWayThere() throws {
    func launch() throws -> Archives {
      try Archives(url: scratch.url("file", name: "old"), next: scratch.url("lmdb", name: "new"))
    }
    try launch().move(to: open("lmdb", "new"))
    let source = try open("memory")
    try source.save(1, forKey: "a")
    try importing(export(of: source), into: launch())
    #expect(try launch().keys() == ["a"])
  }

  @Test(arguments: ["defaults", "zlib+defaults"], ["<true/>", "<data>AQ==</data>"])
  func replacingAnUnfinishedImportSparesAnotherProgramsPreference(scheme: String, entry: String) throws {
    let source = try open("memory")
    try source.save(1, forKey: "a")
    #expect(failure { try importing(export(of: source).dropLast(), into: open(scheme)) }?.kind == .corrupt)
    let text = String(decoding: try scratch.read("store.plist"), as: UTF8.self)
    try scratch.write(
      Data(text.replacing("<key>a</key>", with: "<key>theirs</key>\(entry)<key>a</key>")), to: "store.plist")
    let theirs = try #require(try PlistValue(data: scratch.read("store.plist"))["theirs"])
    #expect(
      failure { try importing(export(of: source), into: open(scheme)) }?.message == "the destination is not empty")
    #expect(try PlistValue(data: scratch.read("store.plist"))["theirs"] == theirs)
  }

  @Test func replacingAnUnfinishedImportRemovesItsOwnPreferences() throws {
    let source = try open("memory")
    try source.saveData(PlistValue.bool(true).encoded(as: .binary), forKey: "a")
    #expect(failure { try importing(export(of: source) + [0], into: open("defaults")) }?.kind == .corrupt)
    #expect(try PlistValue(data: scratch.read("store.plist"))["a"] == .bool(true))
    try source.remove(forKey: "a")
    try source.save(1, forKey: "b")
    try importing(export(of: source), into: open("defaults"))
    #expect(try open("defaults").keys() == ["b"])
  }

  @Test func aCacheIsNoDestination() throws {
    let cache = try open("cache+lmdb", options: "capacity=1000")
    #expect(failure { try importing(export(of: open("memory")), into: cache) }?.message.contains("is a cache") == true)
  }

  @Test func aDamagedValueLeavesNoFile() throws {
    let archives = try open("lmdb")
    try archives.saveData(Data([1, 2, 3]), forKey: "raw")
    #expect(failure { try archives.export(to: scratch["export"]) }?.key == "raw")
    #expect(
      try scratch.names() == ["store"] && archives.export(to: scratch["export"], checksValues: false).exportedCount == 1
    )
    #expect(failure { try archives.export(to: scratch["export"]) }?.kind == .conflict)
  }

  /// This follows the manual alone. It prints the keys of an export, and writes one with a key of its own.
  private static let script = """
    import json, struct
    def crc(data, c=0):
        c ^= 0xFFFFFFFF
        for byte in data:
            c ^= byte
            for _ in range(8): c = c >> 1 ^ 0x82F63B78 * (c & 1)
        return c ^ 0xFFFFFFFF
    def number(data, at):
        value = shift = 0
        while True:
            value |= (data[at] & 127) << shift
            at += 1; shift += 7
            if data[at - 1] < 128: return value, at
    stream = sys.stdin.buffer.read()
    signature, at, running, blocks = b'ArchiveKit export 1\\n', 20, 0, []
    assert stream.startswith(signature)
    while at < len(stream):
        size = 4
        for _ in range(2):
            part = stream[at:at + size]; running = crc(part, running)
            assert stream[at + size:at + size + 4] == struct.pack('>I', running)
            at += size + 4; size = int.from_bytes(part[:4], 'big')
        blocks.append(part)
    assert json.loads(blocks[0])['valueCount'] == 1
    kind, at = number(blocks[1], 0); size, at = number(blocks[1], at)
    assert kind == 1 and blocks[1][at:at + size] == b'key'
    name = sys.argv[1].encode().decode('unicode_escape').encode('latin-1')
    entries = bytes([int(sys.argv[2]), len(name)]) + name + blocks[1][at + size:-4]
    blocks[1] = entries + struct.pack('>I', crc(entries))
    running, out = 0, signature
    for block in blocks:
        for part in struct.pack('>I', len(block)), block:
            running = crc(part, running); out += part + struct.pack('>I', running)
    sys.stdout.buffer.write(out)
    """

  private func export(withName name: String, kind: Int = 1) throws -> Data {
    let source = try open("memory")
    try source.save(1, forKey: "key")
    return try Child.python(Self.script, name, "\(kind)", input: export(of: source)).data
  }

  @Test func theFormatIsAsTheManualSaysAndKeysStayText() throws {
    try importing(export(withName: "../outside"), into: open("file"))
    #expect(try open("file").load(Int.self, forKey: "../outside") == 1 && scratch.names() == ["export", "store"])
  }

  @Test(arguments: [
    (#"a\x1b[2J"#, 1), (#"\x01catalog"#, 1), (#"\xff"#, 1), ("", 1), ("keys", 2), ("#move", 2), ("k", 9),
  ])
  func aNameThatNoStoreCanHaveIsRefused(name: String, kind: Int) throws {
    #expect(
      failure { try importing(export(withName: name, kind: kind), into: open("file")) }?.message.contains("malformed")
        == true)
    #expect(try scratch.names() == ["export"])
  }

  #if Encryption
    @Test func theExportOfAnEncryptedStoreHoldsNoPlaintext() throws {
      let members = try Members(open("zlib+encrypted+lmdb", options: "indexes=exposed"))
      try members.add(0..<3)
      let export = try export(of: members.archives)
      #expect(
        !export.contains("members".utf8) && !export.contains("example.com".utf8) && !export.contains("bplist".utf8))
      #expect(failure { try self.export(of: open("lmdb")) }?.kind == .configuration)
      #expect(failure { try importing(export, into: open("file", "new")) }?.message == "the export is encrypted")
      let otherKey = BackendRegistry.standard.adding(.encrypted(keys: [try EncryptionKey()]))
      #expect(
        failure { try importing(export, into: Archives(url: "encrypted+memory:", backends: otherKey)) }?.kind
          == .unknownKey)
      #expect(failure { try importing(export, into: open("encrypted+memory")) }?.kind == .unsupported)
      let imported = try Members(open("encrypted+file", "new", options: "indexes=exposed"))
      try importing(export, into: imported.archives)
      #expect(try imported.count(aged: 2) == 1)
    }
  #endif
}
