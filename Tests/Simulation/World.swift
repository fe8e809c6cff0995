import ArchiveKit
import StoreSupport
import StoreWorkload
import TestSupport

/// One simulated run: some programs and observers on one store, with layers and faults that the seed picks.
///
/// `@unchecked Sendable` is safe because the scheduler runs one thread at a time.
final class World: @unchecked Sendable {
  let run: Run
  let scheduler: Scheduler
  let callCount: Int
  /// The first broken promise.
  private(set) var violation: (any Error)?
  /// The number of points in the move's first run at which a fault could have been injected.
  private(set) var moveStepCount = 0
  private let site: Site
  /// The destination, if the store is moved while the programs run.
  private let nextSite: Site?
  private let backends: BackendRegistry
  private let seed: UInt64
  private let skippedCalls: Set<Int>
  private let faultRate: Int
  private let plannedFault: Simulator.PlannedFault?
  private let startsInFormat1: Bool
  private var runningPrograms = 0
  private var runningOperators = 0

  /// Sets up the run of a seed. With `plannedFault`, the run is short, includes a move, and has no other fault.
  init(seed: UInt64, skipping skippedCalls: Set<Int> = [], plannedFault: Simulator.PlannedFault? = nil) throws {
    self.seed = seed
    self.skippedCalls = skippedCalls
    self.plannedFault = plannedFault
    callCount = plannedFault == nil ? 100 : 16
    scheduler = Scheduler(seed: ~seed)
    let hasAllFeatures = scheduler.generator.below(12) > 0 || plannedFault != nil
    let hasMove = hasAllFeatures && scheduler.generator.below(5) < 2 || plannedFault != nil
    site = Site(scheme: "simulated", hasAllFeatures: hasAllFeatures, random: &scheduler.generator)
    nextSite = hasMove ? Site(scheme: "next", hasAllFeatures: true, random: &scheduler.generator) : nil
    faultRate = plannedFault == nil ? scheduler.generator.pick([0, 2, 10]) : 0
    startsInFormat1 = hasAllFeatures && scheduler.generator.below(3) == 0
    backends = try Self.backendsWithKey()
    let inspector = try Archives(
      configuration: StoreConfiguration(url: site.url(isReadOnly: true), next: nextSite?.url(isReadOnly: true)),
      backends: Self.adding([site] + (nextSite.map { [$0] } ?? []), to: backends) { $0.server.store })
    run = Run(seed: seed, inspector: inspector, hasAllFeatures: hasAllFeatures)
    // A revision from before the move stays valid only if the sealed source can be read, which a fault may prevent.
    if hasMove, faultRate > 0 { run.mayLoseRevisions = true }
    if startsInFormat1 { try writeFormat1() }
  }

  private static func backendsWithKey() throws -> BackendRegistry {
    #if Encryption
      var layer = Backend.encrypted(keys: [try EncryptionKey()])
      layer.isRequired = false
      return BackendRegistry.standard.adding(layer)
    #else
      .standard
    #endif
  }

  private static func adding(_ sites: [Site], to backends: BackendRegistry, store: (Site) -> any ArchiveStore)
    -> BackendRegistry
  {
    sites.reduce(backends) { $1.adding(store($1), to: $0) }
  }

  /// Fills the store in the format of release 1.1, so that the first write of any program upgrades it.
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
    try store.write(to: site.adding(site.server.store, to: backends).openStore(url: site.url()))
    site.server.hasRecords = true
    run.oracle.mayBindSeats = true
    try run.oracle.noteCommit(by: -1)
  }

  var summary: String {
    let features = !run.hasAllFeatures ? " with three methods" : startsInFormat1 ? " from format 1" : ""
    let move = nextSite.map { ", moving to \($0.summary)" } ?? ""
    return "\(site.summary)\(features)\(move), \(faultRate) faults in 1,000 calls, \(run.profiles)"
  }

  func simulate() throws {
    let hasEnded = try scheduler.run { self.checking(self.conduct) }
    if !hasEnded, violation == nil { violation = Violation("some threads never end") }
  }

  /// The simulation's main thread: starts the observers, programs and operators, waits for them, and checks the end
  /// state.
  private func conduct() throws {
    let watchers = try (0..<scheduler.generator.below(3)).map(startWatcher)
    runningPrograms = run.profiles.count
    for index in run.profiles.indices {
      try scheduler.startThread { [self] in
        checking { try makeCalls(of: index) }
        runningPrograms -= 1
      }
    }
    if let nextSite { try startOperators(movingTo: nextSite) }
    for watcher in watchers where plannedFault == nil { try watcher.suspendForAWhile() }
    scheduler.block { runningPrograms == 0 && runningOperators == 0 }
    if let nextSite, violation == nil { try checkHasMoved(to: nextSite) }
    for watcher in watchers { watcher.finish() }
    if !watchers.isEmpty { scheduler.sleep(for: .seconds(8)) }
    for watcher in watchers {
      checking(watcher.checkHasLastState)
      try watcher.close()
    }
  }

  private func makeCalls(of index: Int) throws {
    var (program, faults) = try open(index)
    for number in stride(from: index, to: callCount, by: run.profiles.count) where !skippedCalls.contains(number) {
      guard violation == nil else { break }
      if scheduler.generator.below(100) == 0 { scheduler.clockOffset += scheduler.generator.pick([-86_400, 86_400]) }
      // Slow the programs down. A move that is run again starts with a wait, and they should still be running after it.
      if nextSite != nil, scheduler.generator.below(8) == 0 {
        scheduler.sleep(for: .milliseconds(600) * scheduler.random())
      }
      let isAwake = try maySuspend(program, faults: faults, duringCall: number)
      try run.makeCall(number, by: index, program, blocking: scheduler.blocking) {
        scheduler.block(until: isAwake)
        return exchange(&faults.hadFault, with: false)
      }
      guard faults.isKilled else { continue }
      let time = program.time
      (program, faults) = try open(index)
      program.time = time
    }
    _ = try scheduler.blocking { [program] in
      try await program.archives.shutdown()
      return []
    }
  }

  /// Now and then, suspends a program's store in the middle of a call. The result tells whether that is over.
  private func maySuspend(_ program: Program, faults: Faults, duringCall number: Int) throws -> () -> Bool {
    guard plannedFault == nil, scheduler.generator.below(12) == 0 else { return { true } }
    // That call would resume the store too early.
    if case .maintenance(.suspendAndResume) = run.call(number, at: 0, loaded: nil).call { return { true } }
    let isOver = Monitor(false)
    try scheduler.startThread { [self, archives = program.archives] in
      checking { try suspendForAWhile(archives, faults: faults, scheduler: scheduler) }
      isOver.withLock { $0 = true }
    }
    return { isOver.withLock { $0 } }
  }

  private func startWatcher(_ number: Int) throws -> Watcher {
    let watcher = Watcher(seed: seed &+ UInt64(number), run: run, scheduler: scheduler) { [self] in
      try open(number, writer: -1)
    }
    try scheduler.startThread { self.checking(watcher.watch) }
    return watcher
  }

  /// Opens a program with one of the run's profiles. The oracle attributes its commits to `writer`, or else to `index`.
  private func open(_ index: Int, writer: Int? = nil) throws -> (Program, Faults) {
    let faults = Faults(rate: faultRate, scheduler: scheduler)
    let profile = run.profiles[index]
    let configuration = StoreConfiguration(
      url: site.url(capacity: profile.capacity), next: nextSite?.url(capacity: profile.capacity))
    let archives = try connect(to: configuration, faults: faults) { [run] in
      try run.oracle.noteCommit(by: writer ?? index)
    }
    return (Program(archives, indexVersion: profile.indexVersion), faults)
  }

  private func connect(to configuration: StoreConfiguration, faults: Faults, didCommit: @escaping () throws -> Void)
    throws
    -> Archives
  {
    let connected = Self.adding([site] + (nextSite.map { [$0] } ?? []), to: backends) { site in
      SimulatedStore(site.server, scheduler: scheduler, hasAllFeatures: run.hasAllFeatures, faults: faults) { [self] in
        checking(didCommit)
      }
    }
    return try Archives(configuration: configuration, backends: connected, runtime: Runtime(scheduler))
  }

  private func startOperators(movingTo nextSite: Site) throws {
    runningOperators = plannedFault == nil ? scheduler.generator.pick([1, 1, 2]) : 1
    let hasRival = runningOperators > 1
    for _ in 0..<runningOperators {
      let start = scheduler.generator.below(callCount * 2 / 3)
      let person = Operator(
        run: run, scheduler: scheduler, faultRate: faultRate / 2, planned: plannedFault, hasRival: hasRival
      ) {
        [self] faults in
        let stores = try [site, nextSite].map {
          try connect(to: StoreConfiguration(url: $0.url()), faults: faults, didCommit: run.oracle.noteCommitOfMove)
        }
        return (stores[0], stores[1])
      }
      try scheduler.startThread { [self] in
        scheduler.block { run.callCount >= start || runningPrograms == 0 }
        checking { try person.moveStore() }
        moveStepCount = person.stepCountOfFirstRun
        runningOperators -= 1
      }
    }
  }

  /// Checks the end of a move, as programs without `next` see it: the source is sealed, and the destination has the
  /// last state.
  private func checkHasMoved(to nextSite: Site) throws {
    func open(_ site: Site) throws -> Archives {
      try Archives(url: site.url(isReadOnly: true), backends: site.adding(site.server.store, to: backends))
    }
    guard failure({ try open(site).count() })?.kind == .moved else { throw Violation("the source is not sealed") }
    try run.oracle.checkHoldsLastState(open(nextSite))
  }

  /// Runs `work`, and records its error as the run's violation unless there is one already.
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
