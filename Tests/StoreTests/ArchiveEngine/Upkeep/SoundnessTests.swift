import Synchronization
import TestSupport
import Testing

/// What `verify` and `copy` call damage, and what they do not.
@Suite struct SoundnessTests {
  /// A store whose next reads fail, as over a network.
  private final class Flaky: ArchiveStore {
    let base = MemoryStore()
    let failuresLeft = Atomic(0)

    func read(_ key: String) throws -> StoredValue? {
      guard failuresLeft.subtract(1, ordering: .relaxed).oldValue <= 0 else {
        throw ArchiveError(.storage, "the connection was lost")
      }
      return base.read(key)
    }

    func keys(in range: KeyRange) throws -> [String] { base.keys(in: range) }
    func apply(_ batch: StoreBatch) throws { try base.apply(batch) }
  }

  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test(arguments: ["file", "defaults", "zlib+lmdb"] + ProtectionTests.layers.map { $0 + "+lmdb" })
  func bytesThatAreKnownToBeAsSavedAreSound(scheme: String) throws {
    let archives = try Archives(url: scratch.url(scheme))
    let image = Data([0x89, 0x50, 0x4E, 0x47, 0x0D, 0x0A, 0x1A, 0x0A, 0, 0, 0, 13])
    try archives.saveData(image, forKey: "icon")
    try archives.set(image, for: Preference("avatar", default: Data()))
    let report = try archives.verify()
    #expect(report.soundCount == 2 && report.damaged.isEmpty)
  }

  @Test(arguments: ProtectionTests.layers + ["zlib"])
  func aMissingLayerIsOneError(layer: String) throws {
    let archives = try Archives(url: scratch.url(layer + "+lmdb"))
    try archives.batch { for number in 0..<20 { try $0.save(number, forKey: "\(number)") } }
    let error = failure { try Archives(url: scratch.url("lmdb")).verify() }
    #expect(error?.kind == .configuration && error?.message.contains(layer + "+") == true)
  }

  @Test func aFailureOfTheStoreIsNoDamageToAValue() throws {
    let store = Flaky()
    let archives = Archives(store: store)
    try archives.save(1, forKey: "n")
    store.failuresLeft.store(1, ordering: .relaxed)
    let report = try archives.verify()
    #expect(report.soundCount == 1 && report.damaged.isEmpty)
    store.failuresLeft.store(99, ordering: .relaxed)
    #expect(failure { try archives.verify() }?.kind == .storage)
  }

  @Test(arguments: ["file", "zlib+lmdb", "checked+lmdb"])
  func anAppsOwnCompressedBytesAreNoMissingLayer(scheme: String) throws {
    let archives = try Archives(url: scratch.url(scheme))
    try archives.saveData(ZlibTransform().encode(Data("a tile of a map"), forKey: "tile"), forKey: "tile")
    #expect(try archives.verify().soundCount == 1 && archives.rewrite().rewrittenCount == 1)
  }

  @Test func noCopyLeavesADictionaryBehind() throws {
    try Archives(url: scratch.url("zlib+lmdb", options: "dictionary=true")).save(1, forKey: "n")
    let error = failure {
      try Archives(url: scratch.url("lmdb")).copy(to: Archives(url: "memory:"), checksValues: false)
    }
    #expect(error?.message.contains("zlib+") == true)
  }
}
