import ArchiveKit
import ArchiveStoreTesting
import TestSupport

/// One simulated run: some programs and observers on one store, with layers and faults that the seed picks.
///
/// `@unchecked Sendable` is safe because the scheduler runs one thread at a time.
final class World: @unchecked Sendable {
  static var callCount: Int { 100 }

  let run: Run
  let scheduler: Scheduler
  /// The first broken promise.
  private(set) var violation: (any Error)?
  private let server = SimulatedStore.Server()
  private let seed: UInt64
  private let skippedCalls: Set<Int>
  private let layers: Layers
  private let faultRate: Int
  private let startsInFormat1: Bool
  private var runningPrograms = 0

  private struct Layers {
    var schemes: String
    var options = ""
    var backends = BackendRegistry.standard

    init(hasAllFeatures: Bool, random: inout SeededGenerator) throws {
      schemes = random.pick(["", "", "", "zlib+", "checked+", "encrypted+", "zlib+encrypted+"])
      if schemes.contains("zlib"), hasAllFeatures, random.below(2) == 0 { options += "&dictionary=true" }
      #if Encryption
        guard schemes.contains("encrypted") else { return }
        options += "&indexes=exposed"
        backends = backends.adding(.encrypted(keys: [try EncryptionKey()]))
      #else
        schemes = schemes.replacing("encrypted+", with: "")
      #endif
    }

    func open(
      _ store: any ArchiveStore, capacity: Int? = nil, isReadOnly: Bool = false, in environment: any Environment
    )
      throws -> Archives
    {
      let url = url(isReadOnly: isReadOnly)
      return try Archives(
        configuration: StoreConfiguration(url: capacity.map { "cache+\(url)&capacity=\($0)" } ?? url),
        backends: backends(with: store), runtime: Runtime(environment))
    }

    func openStore(_ store: any ArchiveStore) throws -> any ArchiveStore {
      try backends(with: store).openStore(url: url(isReadOnly: false))
    }

    private func url(isReadOnly: Bool) -> String { "\(schemes)simulated:?readonly=\(isReadOnly)\(options)" }

    private func backends(with store: any ArchiveStore) -> BackendRegistry {
      backends.adding(Backend(scheme: "simulated", summary: "") { _ in store })
    }
  }

  init(seed: UInt64, skipping skippedCalls: Set<Int> = []) throws {
    self.seed = seed
    self.skippedCalls = skippedCalls
    scheduler = Scheduler(seed: ~seed)
    let hasAllFeatures = scheduler.generator.below(12) > 0
    layers = try Layers(hasAllFeatures: hasAllFeatures, random: &scheduler.generator)
    faultRate = scheduler.generator.pick([0, 2, 10])
    startsInFormat1 = hasAllFeatures && scheduler.generator.below(3) == 0
    server.isRemote = hasAllFeatures && scheduler.generator.below(5) < 2
    let inspector = try layers.open(server.store, isReadOnly: true, in: SystemEnvironment())
    run = Run(seed: seed, inspector: inspector, hasAllFeatures: hasAllFeatures)
    if startsInFormat1 { try writeFormat1() }
  }

  /// Leaves the store as release 1.1 would, so that the first write of any program upgrades it.
  private func writeFormat1() throws {
    var store = Format1Store(
      collection: "items", indexes: [.init("seat", unique: true), .init("tag")],
      isCache: run.profiles.contains { $0.capacity != nil })
    for (position, key) in StoreKeys.all.enumerated() where scheduler.generator.below(4) > 0 {
      let tag = scheduler.generator.pick(["p", "q", "r", "s"])
      let deadline = scheduler.generator.pick([nil, 1, 3, 9])
      let item = Item(id: 100_000 + position, seat: position, tags: [tag], deadline: deadline)
      try store.add(
        Archiver().encode(item), forKey: key, deadline: deadline.map(Program.date),
        indexed: [[item.seat.indexKey], ["1\(tag)".indexKey]])
    }
    try store.write(to: layers.openStore(server.store))
    server.hasRecords = true
    run.oracle.mayBindSeats = true
    try run.oracle.noteCommit(by: -1)
  }

  var summary: String {
    let features = !run.hasAllFeatures ? " with three methods" : startsInFormat1 ? " from format 1" : ""
    return
      "\(server.isRemote ? "remote " : "")\(layers.schemes)simulated:\(features)\(layers.options), \(faultRate) faults in 1,000 calls, \(run.profiles)"
  }

  func simulate() throws {
    let hasEnded = try scheduler.run { self.checking(self.conduct) }
    if !hasEnded, violation == nil { violation = Violation("some threads never end") }
  }

  private func conduct() throws {
    let watchers = try (0..<scheduler.generator.below(3)).map(startWatcher)
    runningPrograms = run.profiles.count
    for index in run.profiles.indices {
      try scheduler.startThread { [self] in
        checking { try makeCalls(of: index) }
        runningPrograms -= 1
      }
    }
    scheduler.block { runningPrograms == 0 }
    for watcher in watchers { watcher.finish() }
    if !watchers.isEmpty { scheduler.sleep(for: .seconds(8)) }
    for watcher in watchers {
      checking(watcher.checkHasLastState)
      try watcher.close()
    }
  }

  private func makeCalls(of index: Int) throws {
    var (program, store) = try open(index)
    for number in stride(from: index, to: Self.callCount, by: run.profiles.count) where !skippedCalls.contains(number) {
      guard violation == nil else { break }
      if scheduler.generator.below(100) == 0 { scheduler.clockOffset += scheduler.generator.pick([-86_400, 86_400]) }
      try run.makeCall(number, by: index, program, blocking: scheduler.blocking) {
        exchange(&store.hadFault, with: false)
      }
      guard store.isKilled else { continue }
      let time = program.time
      (program, store) = try open(index)
      program.time = time
    }
    _ = try scheduler.blocking { [program] in
      try await program.archives.shutdown()
      return []
    }
  }

  private func startWatcher(_ number: Int) throws -> Watcher {
    let watcher = Watcher(seed: seed &+ UInt64(number), run: run, scheduler: scheduler) { [self] in
      try open(number, writer: -1)
    }
    try scheduler.startThread { self.checking(watcher.watch) }
    return watcher
  }

  /// Starts a program with one of the run's profiles. Its commits count as those of `writer`, by default its own.
  private func open(_ index: Int, writer: Int? = nil) throws -> (Program, SimulatedStore) {
    let store = SimulatedStore(server, scheduler: scheduler, hasAllFeatures: run.hasAllFeatures, faultRate: faultRate) {
      [self] in checking { try run.oracle.noteCommit(by: writer ?? index) }
    }
    let profile = run.profiles[index]
    let archives = try layers.open(store, capacity: profile.capacity, in: scheduler)
    return (Program(archives, indexVersion: profile.indexVersion), store)
  }

  private func checking(_ work: () throws -> Void) {
    do {
      try work()
    } catch {
      guard violation == nil else { return }
      violation = error
      run.note("here: \(error)")
    }
  }
}
