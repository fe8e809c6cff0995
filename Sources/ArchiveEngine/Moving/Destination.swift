/// An empty store that a move or an import fills. Its catalog keeps ordinary calls out until it is opened.
///
/// One run works on it at a time. A later run puts its own token there, and each write depends on the token. So a run
/// that was only paused, and was taken for dead, can never write again.
final class Destination {
  /// What each step stores.
  private struct Checkpoint: Codable {
    let position: ContentPosition
    let stepCount: Int
    let writtenKeys: Set<String>
  }

  let engine: Engine
  /// How far the copy has come. A change to it is stored by the next write.
  var position = ContentPosition.start
  /// How many writes all runs have made. Its growth shows another run that this one is alive.
  private(set) var stepCount = 0
  /// The keys that all runs have written, if the store is a domain. Nothing else tells them from another program's.
  private var writtenKeys = Set<String>()
  /// The store's part in the move, as this run has found it.
  private var move: MoveState?
  /// That the store still has this run's token.
  private var ownership: [StoreBatch.Condition] = []

  private static let tokenKey = MoveState.recordPrefix + "-runner"
  private static let positionKey = MoveState.recordPrefix + "-position"
  /// See ``MoveCheck/checkEmptyStoresDiffer()``. Only a kill leaves it.
  static let probeKey = MoveState.recordPrefix + "-probe"
  private static let bookkeeping = [tokenKey, positionKey, probeKey].map { StoreBatch.Change(key: $0, data: nil) }
  /// A run that has made no step for this long is taken for dead.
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

  /// Throws for a store that may not be claimed, even if it has no values.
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

  /// Throws for a store that would not keep what it is given.
  func checkIsNoCache() throws {
    guard engine.options.capacity != nil else { return }
    throw ArchiveError(
      .configuration, "the destination is a cache, which would evict values",
      remedy: "Name the same store without cache+.")
  }

  /// Throws if a run is making steps. One that has been killed leaves the same state, but nothing changes it.
  func checkIsIdle() throws {
    func look() throws -> [Data?] {
      try storage.reading { try $0.readEach([Catalog.key, Self.tokenKey, Self.positionKey]).map(\.soundValue?.data) }
    }
    let before = try look()
    storage.environment.sleep(for: Self.silenceOfDeadRun)
    guard try look() == before else { throw Self.rivalError }
  }

  /// Keeps ordinary calls out of a store that has no values, provided that its part in a move is still `expected`.
  func claim(id: String, in phase: MoveState.Phase, replacing expected: MoveState?) throws {
    try storage.commit(locksAtOnce: true) { attempt in
      guard try Catalog(storedIn: attempt.state).move == expected else { throw Self.rivalError }
      guard try !attempt.state.hasKeys(in: KeyScan()) else { throw Self.notEmptyError }
      var catalog = Catalog()
      // Programs may have come here by an earlier move, and must find their way again if this work is given up.
      catalog.move = MoveState(id: id, phase: phase, origin: expected?.origin)
      return StoreBatch(changes: try catalog.changes() + Self.bookkeeping)
    }
  }

  /// Makes this the one run that may write, and reads how far the earlier ones have come.
  ///
  /// Returns the phase at that moment, which has to be one of `phases`. Any earlier look at it may be out of date.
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

  /// Lets the next write get a higher number than `count`.
  func skipSteps(upTo count: Int) { stepCount = max(stepCount, min(count, .max / 2)) }

  /// What the maintainers make of another store's values and records.
  func adopting(_ changes: [StoreBatch.Change]) throws -> [StoreBatch.Change] {
    var adopted = changes
    for position in adopted.indices where ReservedKey.contains(adopted[position].key) {
      for maintainer in engine.maintainers { try maintainer.adopt(&adopted[position], at: engine) }
    }
    return adopted
  }

  /// The changes that give the store another one's catalog, with its own part in the move. Without a phase, that part is over.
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

  /// Makes some changes and stores the position, in one commit, and reads the values back.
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

  /// False for a file that is no property list, and that someone else has put into the store's folder.
  func mayHaveWritten(_ key: String) throws -> Bool {
    try ReservedKey.contains(key) || engine.ownership(ofKey: key) > .other
  }

  /// False for a key that another program can have added meanwhile: a file in a folder, or an entry in a domain.
  func hasSurelyWritten(_ key: String) throws -> Bool {
    try engine.isDomain ? writtenKeys.contains(key) : engine.isOwn(key)
  }

  /// Removes all records, and the values that `isCopy` accepts. The claim stays.
  func empty(ofValuesWhere isCopy: (String) throws -> Bool = { _ in false }) throws {
    position = .start
    for scan in Contents.recordScansOfAnyFormat + [KeyScan()] {
      var cursor = Cursor(scan)
      while let keys = try cursor.nextKeys(in: storage.latest, atMost: 2000) {
        try write(keys.filter { try scan.isReserved || isCopy($0) }.map { StoreBatch.Change(key: $0, data: nil) })
      }
    }
  }

  /// Ends this run's work with a last commit, which gives the store a catalog that lets ordinary calls in.
  func release(with catalog: Catalog) throws { try apply(changes(adopting: catalog, in: nil) + Self.bookkeeping) }

  /// Lets ordinary calls in, for a move whose source has been sealed. Whoever knows of the seal may do that.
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
    // This throws if it is another run that has changed the value.
    try apply([])
    throw ArchiveError(.storage, "the destination gives back another value than it was given", key: change.key)
  }
}

extension Environment {
  /// 128 random bits in hexadecimal.
  func makeIdentifier() -> String { String(format: "%016llx%016llx", randomBits(), randomBits()) }
}
