import TestSupport
import Testing

/// The layer `checked+`, and what it shares with `encrypted+`.
@Suite struct ProtectionTests {
  static let layers = ["checked"] + BackendRegistry.standard.backends.map(\.scheme).filter { $0 == "encrypted" }

  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  private func open(_ scheme: String, options: String = "") throws -> Archives {
    try Archives(url: scratch.url(scheme, options: options))
  }

  /// A store with a layer, and a way past that layer and its guards to the stored bytes.
  private func openBothWays(_ layer: String, options: String = "") throws -> (guarded: Archives, bare: Archives) {
    let base = MemoryStore()
    let backends = BackendRegistry.standard.adding(Backend(scheme: "base", summary: "") { _ in base })
    let url = scratch.url(layer + "+memory", options: options).replacing("+memory:", with: "+base:")
    return (try Archives(url: url, backends: backends), Archives(store: base))
  }

  @Test(arguments: layers, ["", "migrate=true"])
  func noFlippedBitIsReturnedAsData(layer: String, options: String) throws {
    let (guarded, bare) = try openBothWays(layer, options: options)
    try guarded.save(["a value"], forKey: "k")
    let stored = try #require(try bare.loadData(forKey: "k"))
    for bit in 0..<stored.count * 8 {
      var flipped = Data(Array(stored))
      flipped[bit / 8] ^= 1 << (bit % 8)
      try bare.saveData(flipped, forKey: "k")
      #expect(failure { try guarded.loadData(forKey: "k") }?.kind == .corrupt, "bit \(bit)")
    }
  }

  @Test(arguments: layers)
  func noCutOrSwappedValueIsReturnedAsData(layer: String) throws {
    let (guarded, bare) = try openBothWays(layer)
    try guarded.save("a value", forKey: "k")
    let stored = try #require(try bare.loadData(forKey: "k"))
    try bare.saveData(stored, forKey: "other")
    #expect(failure { try guarded.loadData(forKey: "other") }?.kind == .corrupt)
    for length in 0..<stored.count {
      try bare.saveData(stored.prefix(length), forKey: "k")
      #expect(failure { try guarded.loadData(forKey: "k") }?.key == "k")
    }
    #expect(try guarded.verify().damaged.map(\.key) == ["k", "other"])
  }

  @Test(arguments: layers, Schemes.plain)
  func aLayerIsAddedByARewrite(layer: String, scheme: String) throws {
    let plain = try open(scheme)
    try plain.save(1, forKey: "kept")
    try plain.save(2, forKey: "brief", expiresIn: .seconds(60))
    let guarded = try open("\(layer)+\(scheme)")
    #expect(failure { try guarded.load(Int.self, forKey: "kept") }?.remedy?.contains("migrate=true") == true)
    let report = try open("\(layer)+\(scheme)", options: "migrate=true").rewrite()
    #expect(report.rewrittenCount == 2 && report.damaged.isEmpty)
    #expect(try guarded.entries(Int.self).map(\.value) == [2, 1] && guarded.verify().damaged.isEmpty)
    let clock = TestClock(for: guarded)
    clock.advance(1)
    #expect(try guarded.keys() == ["kept"])
  }

  @Test func theChecksumIsZlibsOverKeyAndValue() throws {
    try open("checked+file").saveData(Data("value"), forKey: "k")
    let expected = try Child.python(
      #"sys.stdout.buffer.write(b"value" + zlib.crc32(b"k\0value").to_bytes(4, "big") + b"\0AKc")"#)
    #expect(try scratch.read("store/k") == expected.data)
  }
}
