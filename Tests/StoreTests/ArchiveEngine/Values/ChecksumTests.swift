import StoreSupport
import TestSupport
import Testing

@Archivable private struct Account: Equatable {
  var owner = "Someone"
  var cents = 123_456
}

/// The checksum in the trailer of each binary archive that a store writes.
@Suite struct ChecksumTests {
  let archives: Archives
  let stored: Data

  init() throws {
    archives = try Archives(url: "memory:")
    stored = try #require(try storedForm(of: Account()))
  }

  /// CRC-32C by its definition, a bit at a time.
  private func reference(_ bytes: some Sequence<UInt8>) -> UInt32 {
    ~bytes.reduce(UInt32.max) { checksum, byte in
      (0..<8).reduce(checksum ^ UInt32(byte)) { value, _ in value >> 1 ^ (value & 1 == 0 ? 0 : 0x82F6_3B78) }
    }
  }

  @Test func theChecksumIsCRC32CAtAnyLengthAndAlignment() {
    #expect(CRC32C.checksum(of: Data("123456789")) == 0xE306_9283)
    var random = SeededGenerator(seed: 2)
    let bytes = Data((0..<120_000).map { _ in UInt8(random.below(256)) })
    // From 49,152 bytes on, three parts are summed side by side.
    for length in Array(0...70) + [49_151, 49_152, 98_305] + (0..<6).map({ _ in random.below(119_000) }) {
      let part = bytes.dropFirst(length % 9).prefix(length)
      #expect(CRC32C.checksum(of: part) == reference(part), "length \(length)")
    }
  }

  @Test func onlyTheUnusedBytesOfTheTrailerDiffer() throws {
    let plain = try Archiver().encode(Account())
    let head = Array(plain.dropLast(32)) + [0xAC]
    let tail = Array(plain.suffix(27))
    let checksum = bigEndian(Int(reference(head + tail)), width: 4)
    let expected = head + checksum + tail
    #expect(Array(stored) == expected)
  }

  @Test func foundationAndPlistlibIgnoreIt() throws {
    let list = try #require(try storedForm(of: ["a", "b"] as NSArray))
    let theirs = try NSKeyedUnarchiver.unarchivedObject(ofClasses: [NSArray.self, NSString.self], from: list)
    #expect(theirs as? [String] == ["a", "b"])
    let script = "print([o for o in plistlib.loads(sys.stdin.buffer.read())['$objects'] if o in ('a', 'b')])"
    #expect(try Child.python(script, input: list).lines == ["['a', 'b']"])
  }

  @Test func noFlippedBitLoadsAsAnotherValue() throws {
    var harmless = 0
    for bit in 0..<stored.count * 8 {
      var flipped = stored
      flipped[bit / 8] ^= 1 << (bit % 8)
      try archives.saveData(flipped, forKey: "account")
      do {
        #expect(try archives.load(Account.self, forKey: "account") == Account(), "bit \(bit)")
        harmless += 1
      } catch let error as ArchiveError {
        #expect(error.kind == .corrupt, "bit \(bit)")
      }
    }
    // Those of the tag, without which the checksum is not looked at.
    #expect(harmless == 8)
  }

  @Test(arguments: Schemes.all)
  func loadsVerifyAndCopyCheckItAndADamagedValueCanBeRescued(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    let damaged = Data(stored.replacing("Someone".utf8, with: "Somebod".utf8))
    try archives.saveData(damaged, forKey: "account")
    #expect(failure { try archives.load(Account.self, forKey: "account") }?.kind == .corrupt)
    #expect(failure { try archives.update(Account.self, forKey: "account") { _ in Account() } }?.kind == .corrupt)
    #expect(failure { try archives.entries(Account.self) }?.kind == .corrupt)
    #expect(try archives.verify().damaged.map(\.key) == ["account"])
    #expect(try archives.copy(to: Archives(url: "memory:")).damaged.map(\.key) == ["account"])
    let bytes = try #require(try archives.loadData(forKey: "account"))
    #expect(try bytes == damaged && Unarchiver().decode(Account.self, from: bytes).owner == "Somebod")
  }

  @Test func aPreferenceHasOneToo() throws {
    let name = Preference("name", default: "")
    try archives.set("Someone", for: name)
    let bytes = try #require(try archives.loadData(forKey: "name"))
    try archives.saveData(Data(bytes.replacing("one".utf8, with: "two".utf8)), forKey: "name")
    #expect(failure { try archives.value(for: name) }?.kind == .corrupt)
  }
}
