import StoreSupport
import TestSupport
import Testing

/// The conformance suite on the built-in backends and layers.
@Suite struct ConformanceTests {
  private static func url(_ scheme: String, options: String = "") -> String {
    scheme.hasSuffix("defaults") ? "\(scheme):app?directory={folder}&\(options)" : "\(scheme):{folder}/store?\(options)"
  }

  @Test(arguments: Schemes.plain)
  func everyBackend(scheme: String) throws {
    let report = try checkConformance(of: Self.url(scheme))
    var needed = ["large values", "transactions", "private files", "readonly"]
    let usesHelper = usesConformanceHelper(for: Self.url(scheme))
    if usesHelper { needed += ["racing processes", "kills"] }
    if usesHelper, !report.description.contains("it needs seccomp") {
      needed += ["durability", "relaxed durability", "failing calls"]
    }
    #expect(needed.allSatisfy(report.passed.contains), "\(report)")
  }

  @Test(.enabled(if: Machine.hasThreadSanitizer, "Otherwise everyBackend has these checks"), arguments: Schemes.plain)
  func races(scheme: String) throws {
    #expect(try checkRaces(of: Self.url(scheme)).passed.contains("racing writers"))
  }

  @Test func everyBackendInMemory() throws {
    #expect(try checkConformance(of: "memory:", isPersistent: false).passed.contains("workload"))
  }

  @Test(arguments: [("zlib", [:]), ("zlib", ["dictionary": "true"]), ("checked", [:]), ("reversed", [:])])
  func everyLayer(scheme: String, options: [String: String]) throws {
    let layer = try BackendRegistry.withPlugins.backends(namedBy: scheme + ":")[0]
    let report = try StoreConformance.run(layer: layer, options: options, timeLimit: conformanceTimeLimit)
    #expect(report.passed.contains("layer damage"))
  }

  #if Encryption
    @Test(arguments: ["exposed", "refused"])
    func theEncryptingLayer(indexes: String) throws {
      let layer = Backend.encrypted(keys: [try EncryptionKey()])
      try StoreConformance.run(layer: layer, options: ["indexes": indexes], timeLimit: conformanceTimeLimit)
    }

    @Test func allLayersOverABackend() throws {
      let keys = try Scratch().write(Data(Fixture.keyLine.utf8), to: "keys")
      let options = "durability=relaxed&dictionary=true&indexes=exposed&capacity=1000000000&keyfile=\(keys)"
      try checkConformance(of: Self.url("cache+zlib+encrypted+checked+lmdb", options: options), seed: 2)
    }
  #endif

  /// `make test-kills` asks for many more than a run of the suite has.
  @Test(
    .enabled(if: Machine.number("ARCHIVEKIT_KILLS") != nil, "Needs ARCHIVEKIT_KILLS"), arguments: Schemes.persistent)
  func killedWritersLoseNothing(scheme: String) throws {
    let subject = try Subject(.standard, url: Self.url(scheme), helper: "ConformanceHelper")
    var runner = Runner(subject, timeLimit: conformanceTimeLimit)
    runner.selection = ["kills"]
    runner.killCount = try #require(Machine.number("ARCHIVEKIT_KILLS"))
    #expect(try runner.run().passed == ["kills"])
  }

  @Test(arguments: Schemes.all)
  func aStoreHasWhatItsBackendAndLayersDeclare(scheme: String) throws {
    let stack = try BackendRegistry.standard.backends(namedBy: scheme + ":")
    let store = try BackendRegistry.standard.openStore(url: Scratch().url(scheme))
    #expect(store.capabilities == stack.dropFirst().reduce(stack[0].capabilities) { $0.intersection($1.capabilities) })
    #expect(store.capabilities.contains(.records))
  }

  @Test(.enabled(if: Corpus.isPresent, "The corpus is absent"), arguments: Schemes.all)
  func realFilesComeBackByteForByte(scheme: String) throws {
    let archives = try Archives(url: Scratch().url(scheme))
    let files = try Corpus.files()
    try archives.batch { for file in files { try $0.saveData(file.data, forKey: file.description) } }
    for file in files { #expect(try archives.loadData(forKey: file.description) == file.data) }
  }

  @Test(
    .enabled(if: Corpus.isPresent, "The corpus is absent"), arguments: Schemes.plain + ["memory"],
    [""] + ProtectionTests.layers.map { $0 + "+" })
  func realArchivesComeBackTheSame(scheme: String, layer: String) throws {
    try Corpus.checkRoundTrip(through: Archives(url: Scratch().url(layer + scheme)))
  }

  @Test(arguments: [0, 55, 56, 64, 600])
  func keysAreHashedWithSHA256(length: Int) throws {
    let data = Data((0..<length).map { UInt8($0 % 251) })
    let script = "import hashlib; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())"
    #expect(try Child.python(script, input: data).lines == [SHA256.hexDigest(of: data)])
  }
}
