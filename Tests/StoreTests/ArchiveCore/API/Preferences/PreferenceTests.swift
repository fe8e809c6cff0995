import TestSupport
import Testing

@Suite(.timeLimit(.minutes(10))) struct PreferenceTests {
  private struct Window: Codable, Equatable { var width: Int }

  @Test(arguments: Schemes.all)
  func everyKindComesBackAndResets(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    func check<Value: Equatable>(_ value: Value, default other: Value) throws {
      let preference = Preference("key", default: other)
      try archives.set(value, for: preference)
      #expect(try archives.value(for: preference) == value)
      try archives.reset(preference)
      #expect(try archives.value(for: preference) == other)
    }
    try check(true, default: false)
    try check(UInt64.max, default: 0)
    try check(Float(0.1), default: 0)
    try check("", default: "text")
    try check(Date(timeIntervalSince1970: 0.25), default: .distantPast)
    try check(Data([1, 2]), default: Data())
    try check(["a": [1, 2]], default: [:])
    try check(nil as String?, default: "text")
    try check("text" as String?, default: nil)
    try check("$null" as String?, default: nil)
    try check("$null" as String?, default: "text")
    try check(Window(width: 3), default: Window(width: 0))
  }

  @Test func aValueOfTheWrongTypeThrowsAndStays() throws {
    let archives = try Archives(url: Scratch().url("defaults"))
    try archives.set(true, for: Preference("flag", default: false))
    try archives.set(14, for: Preference("size", default: 0))
    let errors = [
      failure { try archives.value(for: Preference("flag", default: 0)) },
      failure { try archives.value(for: Preference("size", default: false)) },
      failure { try archives.value(for: Preference("size", default: "")) },
      failure { try archives.value(for: Preference("size", default: Data())) },
    ]
    #expect(
      try errors.allSatisfy { $0?.kind == .typeMismatch } && archives.value(for: Preference("size", default: 0)) == 14)
  }

  @Test(.enabled(if: Machine.isLinux, "Only Linux shares a domain with UserDefaults"))
  func userDefaultsReadsOursAndWeFollowItsWrites() async throws {
    let scratch = try Scratch()
    let archives = try Archives(url: "defaults:com.example.shared?directory=" + scratch[".config"])
    let flag = Preference("flag", default: false)
    try await archives.set(true, for: flag)
    try await archives.set(14, for: Preference("size", default: 0))
    try await archives.set(["a"], for: Preference("names", default: []))
    try await archives.set(Data([1, 2, 3]), for: Preference("bytes", default: Data()))
    try await archives.save(1, forKey: "timed", expiresIn: .zero)
    var flags = archives.values(for: flag).makeAsyncIterator()
    #expect(try await flags.next() == true)
    let environment = ["HOME": scratch.path, "XDG_CONFIG_HOME": scratch[".config"]]
    #expect(
      try Worker.start("read-preferences", "memory:", environment: environment).succeed().lines == [#"true 14 ["a"] 3"#]
    )
    #expect(try await flags.next() == false)
    #expect(try await archives.value(for: Preference("zoom", default: 0.0)) == 2.5)
    #expect(try await !archives.contains(key: "timed"))
  }

  @Test func numbersAndRawValuesArePlainInADomain() throws {
    enum Theme: String, Codable { case light, dark }
    enum Order: Int, Codable { case name, date }
    let scratch = try Scratch()
    let archives = try Archives(url: scratch.url("defaults"))
    try archives.set([CGFloat(80), 1.5], for: Preference("widths", default: []))
    try archives.set(Theme.dark, for: Preference("theme", default: .light))
    try archives.set(Order.date, for: Preference("order", default: .name))
    let seen = try Child.python("print(sorted(plistlib.load(open(sys.argv[1], 'rb')).items()))", scratch["store.plist"])
    #expect(seen.lines == ["[('order', 1), ('theme', 'dark'), ('widths', [80.0, 1.5])]"])
    #expect(try archives.value(for: Preference("theme", default: Theme.light)) == .dark)
  }

  @Test(.enabled(if: Machine.isLinux, "Only Linux shares a domain with UserDefaults"))
  func aFileURLIsTheSameForUserDefaults() throws {
    let scratch = try Scratch()
    let archives = try Archives(url: "defaults:com.example.shared?directory=" + scratch[".config"])
    let root = URL(filePath: "/")
    try archives.set(URL(filePath: "/srv/our notes.txt"), for: Preference("ours", default: root))
    let environment = ["HOME": scratch.path, "XDG_CONFIG_HOME": scratch[".config"]]
    let seen = try Worker.start("exchange-url", "memory:", environment: environment).succeed().lines
    #expect(seen == ["file:///srv/our%20notes.txt"])
    #expect(try archives.value(for: Preference("theirs", default: root)) == URL(filePath: "/srv/their notes.txt"))
  }

  @Test(arguments: Schemes.plain.filter { $0 != "defaults" }, [true, false])
  func aCopyKeepsWhatEachPreferenceMeans(scheme: String, startsInDomain: Bool) throws {
    let scratch = try Scratch()
    let route = startsInDomain ? ["defaults", scheme, "defaults"] : [scheme, "defaults", scheme]
    let stores = try route.enumerated().map { try Archives(url: scratch.url($1, name: "store\($0)")) }
    let bytes = [
      "token": Data([1, 2, 255]), "plist": try PlistValue.integer(4).encoded(as: .binary),
      "archive": try Archiver().encode(Data([9])), "stored": try #require(try storedForm(of: 5)), "empty": Data(),
    ]
    for (key, value) in bytes { try stores[0].set(value, for: Preference(key, default: Data([0]))) }
    try stores[0].set(14, for: Preference("size", default: 0))
    for (source, destination) in zip(stores, stores.dropFirst()) {
      #expect(try source.copy(to: destination).copiedCount == 6)
      for (key, value) in bytes {
        #expect(try destination.value(for: Preference(key, default: Data([0]))) == value, "\(key)")
      }
      #expect(try destination.value(for: Preference("size", default: 0)) == 14)
    }
    let script = "print(repr(plistlib.load(open(sys.argv[1], 'rb'))['size']))"
    #expect(try Child.python(script, scratch[startsInDomain ? "store2.plist" : "store1.plist"]).lines == ["14"])
  }

  @Test func launchArgumentsOverrideWithoutBeingStored() throws {
    let archives = try Archives(url: "memory:")
    let size = Preference("size", default: 0)
    archives.overridePreferences(with: ["app", "-flag", "YES", "-size", "-3", "-name", "007", "-list", "(a, b)"])
    try archives.set(14, for: size)
    #expect(try archives.value(for: Preference("flag", default: false)))
    #expect(try archives.value(for: size) == -3)
    #expect(try archives.value(for: Preference("name", default: "")) == "007")
    #expect(try archives.value(for: Preference("list", default: [""])) == ["a", "b"])
    #expect(failure { try archives.value(for: Preference("list", default: 0)) }?.kind == .typeMismatch)
    #expect(try archives.keys() == ["size"] && archives.load(Int.self, forKey: "size") == 14)
  }

  @MainActor @Test func anEditBeforeTheFirstLoadReplacesNothing() async throws {
    let archives = try Archives(url: Scratch().url("lmdb"))
    try await archives.save(["milk"], forKey: "list")
    let list = ObservedValue(key: "list", default: [String](), in: archives)
    list.value.append("tea")
    let error = await #expect(throws: ArchiveError.self) { try await list.flush() }
    #expect(error?.kind == .conflict)
    #expect(try await archives.load([String].self, forKey: "list") == ["milk"])

    let new = ObservedValue(key: "new", default: [String](), in: archives)
    new.value.append("tea")
    try await new.flush()
    #expect(try await archives.load([String].self, forKey: "new") == ["tea"])
  }

  @Test func loadReadsAFileURLThatWasSetAsAPreference() throws {
    let archives = try Archives(url: "memory:")
    let file = URL(filePath: "/srv/my notes#1.txt")
    try archives.set(file, for: Preference("last", default: URL(filePath: "/")))
    #expect(try archives.load(URL.self, forKey: "last") == file)
  }

  @MainActor @Test func anEditNeverReplacesAValueThatCannotBeRead() async throws {
    let archives = try Archives(url: "memory:")
    try await archives.set("large", for: Preference("size", default: ""))
    let size = ObservedValue(Preference("size", default: 12), in: archives)
    while size.error == nil { try await Task.sleep(for: .milliseconds(2)) }
    size.value += 2
    let error = await #expect(throws: ArchiveError.self) { try await size.flush() }
    #expect(error?.remedy?.contains("remove it first") == true)
    while size.value != 12 { try await Task.sleep(for: .milliseconds(2)) }
    #expect(try await archives.load(String.self, forKey: "size") == "large")
  }

  @Test(arguments: ["zlib"] + ProtectionTests.layers)
  func aDataPreferenceIsNeverTheWorkOfAForgottenLayer(layer: String) throws {
    let scratch = try Scratch()
    let token = Preference("token", default: Data())
    try Archives(url: scratch.url(layer + "+defaults")).set(Data([1, 2]), for: token)
    let bare = try Archives(url: scratch.url("defaults"))
    #expect(failure { try bare.value(for: token) }?.kind == .corrupt)

    // Such bytes can be a preference all the same.
    let bytes = try #require(try bare.loadData(forKey: "token"))
    let other = try Archives(url: scratch.url("defaults", name: "other"))
    try other.set(bytes, for: token)
    #expect(try other.value(for: token) == bytes)
  }

  @Test func aDataPreferenceIsNeverItsOwnArchive() throws {
    let archives = try Archives(url: Scratch().url("defaults", options: "format=xml"))
    let token = Preference<Data?>("token", default: Data([1]))
    try archives.set(nil, for: token)
    #expect(try archives.value(for: token) == nil)
    let stored = try #require(try storedForm(of: Data("some bytes")))
    try archives.saveData(Data(stored.replacing("some".utf8, with: "same".utf8)), forKey: "token")
    #expect(failure { try archives.value(for: token) }?.kind == .corrupt)
  }
}
