/// The store that a move or an import fills. It starts empty, and its catalog refuses ordinary calls until it is
/// opened.
///
/// A *run* is one call of the move or import, and only one run may write at a time. Each run stores its own fencing
/// token, which is a condition of the run's later writes. So a run that was only paused, and was presumed dead and
/// replaced, can never write again.
final class Destination {
  /// The progress that each write stores, from which a later run resumes.
  private struct Checkpoint: Codable {
    let position: ContentPosition
    let stepCount: Int
    let writtenKeys: Set<String>
  }

  let engine: Engine
  /// How far the copy has come. A change to it is stored by the next write.
  var position = ContentPosition.start
  /// The number of writes by all runs. Its growth shows another run that this one is alive.
  private(set) var stepCount = 0
  /// The keys that any run has written, if the store is a defaults domain. Nothing else distinguishes them from another
  /// program's entries.
  private var writtenKeys = Set<String>()
  /// The store's `MoveState` when this run acquired it.
  private var move: MoveState?
  /// The condition that the store still has this run's token.
  private var ownership: [StoreBatch.Condition] = []

  private static let tokenKey = MoveState.recordPrefix + "-runner"
  private static let positionKey = MoveState.recordPrefix + "-position"
  /// The key of the reserved record that `MoveCheck.checkEmptyStoresDiffer()` writes and removes. It remains only if
  /// that process is killed.
  static let probeKey = MoveState.recordPrefix + "-probe"
  private static let bookkeeping = [tokenKey, positionKey, probeKey].map { StoreBatch.Change(key: $0, data: nil) }
  /// A run that has made no step for this long is presumed dead.
  private static var silenceOfDeadRun: Duration { .milliseconds(500) }

  static var rivalError: ArchiveError {
    ArchiveError(.conflict, "another run is at work on the destination", remedy: "Let that one finish.")
  }

  static var supersededError: ArchiveError {
    ArchiveError(.conflict, "another run has taken this work over or cancelled it, or a store has been restored")
  }

  static var notEmptyError: ArchiveError {
    ArchiveError(.configuration, "the destination is not empty", remedy: "Name a new store.")
  }

  init(_ engine: Engine) { self.engine = engine }

  private var storage: Storage { engine.storage }

  /// Throws if a store with this `MoveState` may not be claimed, even if it has no values.
  static func checkIsInNoMove(_ move: MoveState?) throws {
    switch move?.phase {
    case nil, .claimed?, .cancelled?, .arrived?: return
    case .sealed?:
      throw ArchiveError(
        .configuration, "the destination is not empty: an earlier move has sealed it", remedy: "Name a new store.")
    case .noting?, .filling?, .importing?:
      throw ArchiveError(
        .configuration, "the destination is not empty: it takes part in another move or import",
        remedy: "Name a new store.")
    }
  }

  /// Throws if the store is a cache, which could evict what it is given.
  func checkIsNoCache() throws {
    guard engine.options.capacity != nil else { return }
    throw ArchiveError(
      .configuration, "the destination is a cache, which would evict values",
      remedy: "Name the same store without cache+.")
  }

  /// Throws if another run is active. A killed run leaves the same reserved records as a live one, so this waits half a
  /// second to see whether those records change.
  func checkIsIdle() throws {
    func look() throws -> [Data?] {
      try storage.reading { try $0.readEach([Catalog.key, Self.tokenKey, Self.positionKey]).map(\.soundValue?.data) }
    }
    let before = try look()
    storage.environment.sleep(for: Self.silenceOfDeadRun)
    guard try look() == before else { throw Self.rivalError }
  }

  /// Reserves a store without values, so that it refuses ordinary calls. Throws if the store has values, or unless its
  /// `MoveState` is still `expected`.
  func claim(id: String, in phase: MoveState.Phase, replacing expected: MoveState?) throws {
    try storage.commit(locksAtOnce: true) { attempt in
      guard try Catalog(storedIn: attempt.state).move == expected else { throw Self.rivalError }
      guard try !attempt.state.hasKeys(in: KeyScan()) else { throw Self.notEmptyError }
      var catalog = Catalog()
      // Keep `origin`. Programs may have followed an earlier move here, and must still be able to follow it if the new
      // move is abandoned.
      catalog.move = MoveState(id: id, phase: phase, origin: expected?.origin)
      return StoreBatch(changes: try catalog.changes() + Self.bookkeeping)
    }
  }

  /// Makes this the only run that may write, and loads the progress of earlier runs.
  ///
  /// Returns the phase at that moment, since an earlier read of the phase may be out of date. Throws unless the phase
  /// is one of `phases`.
  @discardableResult
  func acquire(id: String, in phases: [MoveState.Phase]) throws -> MoveState.Phase? {
    let token = RecordWriter.record(of: storage.environment.makeIdentifier())
    try storage.commit(locksAtOnce: true) { attempt in
      guard let move = try Catalog(storedIn: attempt.state).move, move.id == id, phases.contains(move.phase) else {
        throw Self.supersededError
      }
      self.move = move
      return StoreBatch(changes: [.init(key: Self.tokenKey, data: token)])
    }
    let records = try storage.reading { try $0.readEach([Self.tokenKey, Self.positionKey]) }
    guard let stored = records[0].soundValue, stored.data == token else { throw Self.supersededError }
    ownership = [StoreBatch.Condition(key: Self.tokenKey, revision: stored.revision)]
    let checkpoint = Checkpoint(record: records[1].soundValue?.data)
    position = checkpoint?.position ?? .start
    stepCount = min(checkpoint?.stepCount ?? 0, .max / 2)
    writtenKeys = checkpoint?.writtenKeys ?? []
    return move?.phase
  }

  /// Makes the next write's step number higher than `count`.
  func skipSteps(upTo count: Int) { stepCount = max(stepCount, min(count, .max / 2)) }

  /// Returns another store's changes after each `Maintainer` has adapted the reserved records among them.
  func adopting(_ changes: [StoreBatch.Change]) throws -> [StoreBatch.Change] {
    var adopted = changes
    for position in adopted.indices where ReservedKey.contains(adopted[position].key) {
      for maintainer in engine.maintainers { try maintainer.adopt(&adopted[position], at: engine) }
    }
    return adopted
  }

  /// Returns the changes that give this store the catalog `source`, but with its own `MoveState` in `phase`.
  ///
  /// A nil phase ends the store's role in this move, and keeps only the `origin` from an earlier move.
  func changes(adopting source: Catalog, in phase: MoveState.Phase?) throws -> [StoreBatch.Change] {
    var catalog = source
    if let phase, let move {
      catalog.move = MoveState(id: move.id, phase: phase, origin: move.origin)
    } else {
      catalog.move = move?.origin.map { MoveState(id: $0, phase: .arrived, origin: $0) }
    }
    for maintainer in engine.maintainers { maintainer.adopt(&catalog) }
    return try catalog.changes()
  }

  /// Commits `changes` together with the checkpoint, and then reads the values back to check them. Throws `conflict` if
  /// another run has taken over.
  func write(_ changes: [StoreBatch.Change]) throws {
    stepCount += 1
    let values = changes.filter(\.writesValue)
    if engine.isDomain {
      writtenKeys.subtract(changes.map(\.key))
      writtenKeys.formUnion(values.map(\.key))
    }
    let checkpoint = Checkpoint(position: position, stepCount: stepCount, writtenKeys: writtenKeys)
    try apply(changes + [.init(key: Self.positionKey, data: try checkpoint.record())])
    try readBack(values)
  }

  /// Whether a run could have written `key`. False for another program's file in the store's folder that is not a
  /// property list.
  func mayHaveWritten(_ key: String) throws -> Bool {
    try ReservedKey.contains(key) || engine.ownership(ofKey: key) > .other
  }

  /// Whether a run has certainly written `key`. False for a file in a folder, or an entry in a domain, that another
  /// program may have added.
  func hasSurelyWritten(_ key: String) throws -> Bool {
    try engine.isDomain ? writtenKeys.contains(key) : engine.isOwn(key)
  }

  /// Removes the transferred reserved records, and the values for which `isCopy` returns true. The store stays claimed.
  func empty(ofValuesWhere isCopy: (String) throws -> Bool = { _ in false }) throws {
    position = .start
    for scan in Contents.recordScansOfAnyFormat + [KeyScan()] {
      var cursor = Cursor(scan)
      while let keys = try cursor.nextKeys(in: storage.latest, atMost: 2000) {
        try write(keys.filter { try scan.isReserved || isCopy($0) }.map { StoreBatch.Change(key: $0, data: nil) })
      }
    }
  }

  /// Ends this run with a last commit, which stores `catalog`, removes the bookkeeping and allows ordinary calls again.
  func release(with catalog: Catalog) throws { try apply(changes(adopting: catalog, in: nil) + Self.bookkeeping) }

  /// Allows ordinary calls, once the move's source is in the phase `sealed`. Any program that has seen that phase may
  /// call this, so the call needs no fencing token.
  func open(id: String) throws {
    try storage.commit { attempt in
      var catalog = try Catalog(storedIn: attempt.state)
      guard catalog.move?.id == id, catalog.move?.phase == .filling else { return StoreBatch() }
      catalog.move = MoveState(id: id, phase: .arrived, origin: id)
      return StoreBatch(changes: try catalog.changes() + Self.bookkeeping)
    }
  }

  private func apply(_ changes: [StoreBatch.Change]) throws {
    do {
      try storage.store.apply(StoreBatch(changes: changes, conditions: ownership))
    } catch let error as ArchiveError where error.mayBeConflict(over: Self.tokenKey) {
      throw Self.supersededError
    }
  }

  private func readBack(_ values: [StoreBatch.Change]) throws {
    guard !values.isEmpty else { return }
    let items = try storage.reading { try $0.readEach(values.map(\.key)) }
    guard let (change, _) = zip(values, items).first(where: { !$0.gives($1.soundValue) }) else { return }
    // If another run has taken over and changed the value, this empty commit throws the error that says so.
    try apply([])
    throw ArchiveError(.storage, "the destination gives back another value than it was given", key: change.key)
  }
}

extension Environment {
  /// 128 random bits in hexadecimal.
  func makeIdentifier() -> String { String(format: "%016llx%016llx", randomBits(), randomBits()) }
}
