import StoreSupport
import TestSupport
import Testing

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

/// Says that it is remote, and does not look at ranges.
private struct RangeIgnorer: ForwardingStore {
  let base: any ArchiveStore = MemoryStore()
  var isRemote: Bool { true }

  func apply(_ batch: StoreBatch) throws { try base.apply(batch) }
  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try base.applyExclusively(makeBatch)
  }
}

/// A layer that passes everything on, but for one mistake.
private struct FlawedLayer: ForwardingStore {
  enum Mistake: String, CaseIterable {
    case makesItsOwnRevisions = "layer forwarding"
    case callsEveryFailureStorage = "layer errors"
    case declaresWhatTheStoreBelowLacks = "layer capabilities"
  }

  let base: any ArchiveStore
  let mistake: Mistake

  var capabilities: StoreCapabilities { mistake == .declaresWhatTheStoreBelowLacks ? .records : [] }

  func read(_ key: String) throws -> StoredValue? {
    try base.read(key).map {
      mistake == .makesItsOwnRevisions ? StoredValue($0.data, revision: Revision(token: Data())) : $0
    }
  }

  func apply(_ batch: StoreBatch) throws {
    do {
      try base.apply(batch)
    } catch  where mistake == .callsEveryFailureStorage {
      throw ArchiveError(.storage, "the write has failed")
    }
  }
}

private struct BoastfulTransform: ValueTransform {
  var detectsDamage: Bool { true }

  func encode(_ data: Data, forKey key: String) -> Data { data }
  func decode(_ data: Data, forKey key: String) -> Data { data }
}

/// What the conformance suite reports, and how its calls treat their arguments.
@Suite struct ReportTests {
  private func brokenPromises(_ run: () throws -> ConformanceReport) -> [String] {
    let failure = #expect(throws: TestFailure.self) { try run() }
    return failure?.problems.map { String($0.prefix { $0 != ":" }) } ?? []
  }

  private func run(only promise: String, of subject: Subject) throws -> ConformanceReport {
    var runner = Runner(subject, timeLimit: conformanceTimeLimit)
    runner.selection = [promise]
    return try runner.run()
  }

  @Test func aFailureHasThePromiseTheShortestHistoryAndTheMethod() throws {
    let subject = try Subject(.withPlugins, url: "log:{folder}/store?mistake=skipsRemovalsWhenOpening")
    let failure = #expect(throws: TestFailure.self) { try run(only: "persistence", of: subject) }
    let expected = """
      persistence: A store that is opened again holds exactly what it held.
        History:
          1. apply: set "a" to "a"
          2. apply: remove "a"
          3. close the store and open it again
        Found: for "a", read gave "a" instead of nothing
        Look at: what apply stores, and how open reads it back
      """
    #expect(failure?.problems == [expected])
  }

  @Test func theReportSaysWhatWasNotCheckedAndWhy() throws {
    let report = try StoreConformance.run(isPersistent: false, timeLimit: conformanceTimeLimit) { _ in
      ThreeMethods(base: MemoryStore())
    }
    #expect(report.notChecked.contains("persistence: the store is not persistent"))
    #expect(report.notChecked.contains("snapshots: the store does not declare snapshots"))
    #expect(report.notChecked.contains("kills: it needs the call that takes a backend and a URL"))
    for name in Runner.promiseNames {
      #expect(report.passed.contains(name) != report.notChecked.contains { $0.hasPrefix(name + ":") })
    }
  }

  @Test func theManualListsEveryCheck() throws {
    let page = try String(contentsOfFile: repository + "/docs/conformance.md", encoding: .utf8)
    #expect(Runner.promiseNames.filter { !page.contains("\n| `\($0)` |") } == [])
  }

  @Test func aStoreThatForgetsFailsTheFirstCheckAndNoOtherRuns() {
    let failure = #expect(throws: TestFailure.self) {
      try StoreConformance.run(timeLimit: conformanceTimeLimit) { _ in MemoryStore() }
    }
    #expect(failure?.problems.count == 1 && failure?.report?.passed == [])
    #expect(failure?.description.contains("they were not reached") == true)
    #expect(failure?.description.contains("pass isPersistent: false") == true)
  }

  @Test func anOpenThatWaitsForAnotherHandleEndsWithinTheTimeLimit() {
    struct Exclusive: ForwardingStore {
      let base: any ArchiveStore
      let lock: DispatchSemaphore

      func apply(_ batch: StoreBatch) throws { try base.apply(batch) }
      func close() { lock.signal() }
    }
    let lock = DispatchSemaphore(value: 0)
    lock.signal()
    var stores: [String: MemoryStore] = [:]
    let failure = #expect(throws: TestFailure.self) {
      try StoreConformance.run(timeLimit: .seconds(2)) { name in
        lock.wait()
        let base = stores[name] ?? MemoryStore()
        stores[name] = base
        return Exclusive(base: base, lock: lock)
      }
    }
    #expect(failure?.description.contains("open did not return within 2.0 seconds") == true)
  }

  @Test func storesAreOpenedOnTheCallersThread() throws {
    let caller = pthread_self()
    var threads = Set<pthread_t>()
    try StoreConformance.run(isPersistent: false, timeLimit: conformanceTimeLimit) { _ in
      threads.insert(pthread_self())
      return try BackendRegistry.withPlugins.openStore(url: "padded+memory:")
    }
    #expect(threads == [caller])
  }

  @Test(arguments: [
    ("log:store", nil, "{folder}"), ("gol:{folder}", nil, "gol"), ("log:{folder}", "NoSuchHelper", "NoSuchHelper"),
  ])
  func aWrongArgumentIsRefusedBeforeAnyCheck(url: String, helper: String?, word: String) {
    let error = failure { try StoreConformance.run(.withPlugins, url: url, helper: helper) }
    #expect(error?.kind == .configuration && error?.description.contains(word) == true)
  }

  @Test func aHelperThatDoesNotServeIsNamed() throws {
    let subject = try Subject(.withPlugins, url: "log:{folder}/store", helper: "/usr/bin/true")
    let failure = #expect(throws: TestFailure.self) { try run(only: "other processes", of: subject) }
    #expect(failure?.description.contains("that it calls StoreConformance.serve") == true)
  }

  @Test(arguments: [
    StoreCapabilities.snapshots, .exclusiveWrites, .reservedRecords, .hints, .backup, .compaction, .nativeValues,
  ])
  func aFalseDeclarationIsCaught(capability: StoreCapabilities) throws {
    let backend = Backend(scheme: "boaster", summary: "") { _ in Boaster(capabilities: capability) }
    let subject = try Subject([backend], url: "boaster:", isPersistent: false)
    let check = capability == .reservedRecords ? "flags" : "\(capability)"
    #expect(brokenPromises { try run(only: check, of: subject) } == [check])
  }

  @Test func aRemoteStoreMustCheckRanges() throws {
    let subject = try Subject(
      [Backend(scheme: "far", summary: "") { _ in RangeIgnorer() }], url: "far:", isPersistent: false)
    #expect(brokenPromises { try run(only: "remote stores", of: subject) } == ["remote stores"])
  }

  @Test func aLayerOfThreeMethodsLacksItsDuties() {
    let broken = brokenPromises { try StoreConformance.run(layer: .padded, timeLimit: conformanceTimeLimit) }
    #expect(broken == ["layer forwarding", "layer errors", "layer size limit"])
  }

  @Test(arguments: FlawedLayer.Mistake.allCases)
  fileprivate func aLayersMistakeIsCaught(mistake: FlawedLayer.Mistake) throws {
    let layer = Backend(layer: "flawed", summary: "") { base, _ in FlawedLayer(base: base, mistake: mistake) }
    #expect(brokenPromises { try run(only: mistake.rawValue, of: Subject(layer: layer)) } == [mistake.rawValue])
  }

  @Test func aTransformMustDetectTheDamageThatItClaimsTo() throws {
    let layer = Backend(transform: "boastful", summary: "") { _ in BoastfulTransform() }
    #expect(brokenPromises { try run(only: "layer damage", of: Subject(layer: layer)) } == ["layer damage"])
  }
}
