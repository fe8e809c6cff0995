import TestSupport
import Testing

@Suite struct DefaultsBackendTests {
  @Test(.enabled(if: Machine.isLinux, "Only Linux shares a domain with UserDefaults"))
  func sharesADomainWithUserDefaults() throws {
    let scratch = try Scratch()
    let home = ["HOME": scratch.path, "CFFIXED_USER_HOME": scratch.path, "XDG_CONFIG_HOME": scratch["config"]]
    let archives = try Archives(url: "defaults:com.example.shared?directory=\(scratch["config"])")
    try archives.save([1, 2], forKey: "ours")
    #expect(try Worker.start("user-defaults", "memory:", environment: home).succeed().lines == ["[1, 2]"])
    try Worker.start("count", "defaults:com.example.shared", 2, environment: home).succeed()
    #expect(try archives.load(String.self, forKey: "text") == "hello" && archives.load(Int.self, forKey: "number") == 7)
    #expect(
      try archives.load([String: Int].self, forKey: "table") == ["width": 3]
        && archives.load(Int.self, forKey: "counter") == 2)
    #expect(try Worker.start("user-defaults", "memory:", environment: home).succeed().lines == ["[1, 2]"])
  }

  @Test(arguments: ArchiveFormat.allCases)
  func keepsTheFormatAndOthersEntries(format: ArchiveFormat) throws {
    let scratch = try Scratch()
    try scratch.write(PlistValue.dictionary(["theirs": .array([.real(0.1)])]).encoded(as: format), to: "store.plist")
    try Archives(url: scratch.url("defaults")).save(1, forKey: "ours")
    let data = try scratch.read("store.plist")
    #expect(
      try PlistValue(data: data)["theirs"] == .array([.real(0.1)])
        && DataFormat(detecting: data) == (format == .xml ? .xml : .binary))
  }

  @Test(arguments: ["<plist><dict><key>a</key>", "<plist><array/></plist>", ""])
  func anUnreadableDomainIsNeverOverwritten(text: String) throws {
    let scratch = try Scratch()
    try scratch.write(Data(text), to: "store.plist")
    let archives = try Archives(url: scratch.url("defaults"))
    #expect(
      failure { try archives.save(1, forKey: "n") }?.kind == .corrupt
        && failure { try archives.keys() }?.kind == .corrupt)
    #expect(try scratch.read("store.plist") == Data(text))
  }

  @Test func seesRewritesInPlaceAtOnce() throws {
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url("defaults"))
    for number in 100..<300 {
      try scratch.write(PlistValue.dictionary(["n": .integer(Int64(number))]).encoded(as: .xml), to: "store.plist")
      #expect(try archives.load(Int.self, forKey: "n") == number)
    }
  }

  @Test(arguments: ["defaults:app?directory=DIR", "file:DIR/app?format=xml"])
  func aDateKeepsItsFractionWhereXMLWouldDropIt(pattern: String) throws {
    let scratch = try Scratch()
    let seen = Preference("seen", default: Date.distantPast)
    let url = pattern.replacing("DIR", with: scratch.path)
    try Archives(url: url).set(Date(timeIntervalSinceReferenceDate: 1.25), for: seen)
    #expect(try Archives(url: url).value(for: seen).timeIntervalSinceReferenceDate == 1.25)
  }
}
