import StoreSupport
import TestSupport
import Testing

/// A memory store with one fault.
private struct BrokenStore: ArchiveStore {
  enum Fault: CaseIterable {
    case ignoresConditions, foldsCase, cutsLongKeys, listsBackwards, dropsEmptyValues, appliesInSteps
  }

  let fault: Fault
  let base = MemoryStore()

  func read(_ key: String) -> StoredValue? { base.read(stored(key)) }

  func keys(in range: KeyRange) -> [String] {
    fault == .listsBackwards ? base.keys(in: range).reversed() : base.keys(in: range)
  }

  func apply(_ batch: StoreBatch) throws {
    var changes = batch.changes.map {
      StoreBatch.Change(
        key: stored($0.key), data: fault == .dropsEmptyValues && $0.data?.isEmpty == true ? nil : $0.data)
    }
    if fault == .appliesInSteps, changes.count > 1 { try base.apply(StoreBatch(changes: [changes.removeFirst()])) }
    try base.apply(StoreBatch(changes: changes, conditions: fault == .ignoresConditions ? [] : batch.conditions))
  }

  private func stored(_ key: String) -> String {
    fault == .foldsCase ? key.lowercased() : fault == .cutsLongKeys ? String(key.prefix(511)) : key
  }
}

/// Declares a capability, and has at best a pretence of it.
private struct Boaster: ArchiveStore {
  let capabilities: StoreCapabilities
  let base = MemoryStore()
  var mayHoldReservedRecords: Bool { false }

  func read(_ key: String) -> StoredValue? { base.read(key) }
  func keys(in range: KeyRange) -> [String] { base.keys(in: range) }
  func apply(_ batch: StoreBatch) throws { try base.apply(batch) }
  func backup(to path: String) {}
  func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try body(Latest(base: base))
  }
  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try base.apply(base.withSnapshot(makeBatch))
  }

  struct Latest: StoreSnapshot {
    let base: MemoryStore

    func read(_ key: String) -> StoredValue? { base.read(key) }
    func keys(in scan: KeyScan) throws -> [String] { try base.withSnapshot { try $0.keys(in: scan) } }
  }
}

@Suite struct ConformanceTests {
  @Test(arguments: [
    StoreCapabilities.snapshots, .exclusiveWrites, .reservedRecords, .hints, .backup, .compaction, .nativeValues,
  ])
  func aFalseDeclarationIsCaught(capability: StoreCapabilities) {
    let error = #expect(throws: TestFailure.self) {
      try StoreConformance.run(isPersistent: false) { _ in Boaster(capabilities: capability) }
    }
    #expect(error?.problems.contains { $0.hasPrefix("\(capability):") } == true)
  }

  @Test func aThreeMethodStoreAndLayerStillPass() throws {
    try StoreConformance.run(isPersistent: false) { _ in ThreeMethods(base: MemoryStore()) }
    try StoreConformance.run(isPersistent: false) { _ in
      try BackendRegistry.withPlugins.openStore(url: "padded+memory:")
    }
  }

  @Test func theLayerSuiteCatchesWhatThreeMethodsLose() throws {
    let error = #expect(throws: TestFailure.self) { try StoreConformance.run(layer: .padded) }
    #expect(error?.problems.map { String($0.prefix { $0 != ":" }) } == ["damage", "closing", "backup", "size"])
    for layer in [Backend.zlib, .reversed] { try StoreConformance.run(layer: layer) }
  }

  @Test(arguments: Schemes.all)
  func aStoreHasWhatItsBackendAndLayersDeclare(scheme: String) throws {
    let stack = BackendRegistry.standard.backends.filter { scheme.split(separator: "+").contains($0.scheme[...]) }
    let store = try BackendRegistry.standard.openStore(url: Scratch().url(scheme))
    #expect(store.capabilities == stack.dropFirst().reduce(stack[0].capabilities) { $0.intersection($1.capabilities) })
    #expect(store.capabilities.contains(.records))
  }

  @Test(arguments: Schemes.all)
  func everyBackend(scheme: String) throws {
    let scratch = try Scratch()
    try StoreConformance.run(isPersistent: Schemes.persistent.contains(scheme)) {
      try BackendRegistry.standard.openStore(url: scratch.url(scheme, name: $0))
    }
  }

  @Test(arguments: Schemes.plain)
  func relaxedDurability(scheme: String) throws {
    let scratch = try Scratch()
    try StoreConformance.run(seed: 2) {
      try BackendRegistry.standard.openStore(url: scratch.url(scheme, name: $0, options: "durability=relaxed"))
    }
  }

  @Test(arguments: BrokenStore.Fault.allCases)
  fileprivate func brokenStoresAreCaught(fault: BrokenStore.Fault) {
    #expect(throws: TestFailure.self) {
      try StoreConformance.run(isPersistent: false) { _ in BrokenStore(fault: fault) }
    }
  }

  @Test func aStoreThatForgetsIsCaught() {
    let error = #expect(throws: TestFailure.self) { try StoreConformance.run { _ in MemoryStore() } }
    #expect(error?.problems.contains { $0.hasPrefix("persistence") } == true)
  }

  @Test(.enabled(if: Corpus.isPresent, "The corpus is absent"), arguments: Schemes.all)
  func realFilesComeBackByteForByte(scheme: String) throws {
    let (archives, files) = try (Archives(url: Scratch().url(scheme)), Corpus.files())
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
    #expect(try Child.run("sha256sum", input: data).text.prefix(64) == SHA256.hexDigest(of: data))
  }
}
