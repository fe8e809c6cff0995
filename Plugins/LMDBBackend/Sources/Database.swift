import ArchiveBackendKit
import CLMDB

/// What a user needs of an environment.
enum Access {
  case readOnly, existing, creating
}

/// The one environment that a process may have for a directory, behind a gate.
///
/// Opening, resizing and closing unmap memory, so they wait until all users have left.
final class Database: Sendable {
  /// The read transaction of a snapshot. It holds no pointer into the map between two reads, and so survives a resize.
  final class Pin {
    let marks: Marks
    /// Nil once it has ended. It changes under the gate's lock, and never during a read.
    fileprivate var transaction: Transaction?
    fileprivate var lock: HeldLock?

    fileprivate init(_ transaction: Transaction, marks: Marks) {
      self.transaction = transaction
      self.marks = marks
    }
  }

  private struct Gate {
    var environment: Environment?
    /// Finished read transactions, which keep their slots in the reader table.
    var idleReaders: [Transaction] = []
    var pins: [ObjectIdentifier: Pin] = [:]
    var users = 0
    var isShut = false
  }

  private struct Registration {
    weak var database: Database?
  }

  /// Per process, so that any number of tasks and some thirty processes fit the reader table.
  private static var maxReaders: Int { 32 }
  private static let registry = Monitor<[FileStatus.Identity: Registration]>([:])

  let commits = CommitQueue()
  /// Without links, which could be pointed elsewhere. It follows a directory that is opened under a new name.
  private let path: Monitor<String>
  let identity: FileStatus.Identity
  /// Held so that no other directory can get this one's identity.
  private let directory: OpenFile
  private let gate = Monitor(Gate())

  static func shared(at path: String) throws -> Database? {
    guard let path = try Files.realPath(path), let identity = try FileStatus.Identity.of(path) else { return nil }
    var existing: Database?
    // An entry without a database is one that is still closing.
    func isSettled(_ registry: [FileStatus.Identity: Registration]) -> Bool {
      existing = registry[identity]?.database
      return existing != nil || registry[identity] == nil
    }
    let database = try registry.withLock(when: isSettled) { registry in
      if let existing { return existing }
      let database = Database(path: path, identity: identity, directory: try OpenFile(existing: path))
      registry[identity] = Registration(database: database)
      return database
    }
    try existing?.catchUp(with: path)
    return database
  }

  private init(path: String, identity: FileStatus.Identity, directory: consuming OpenFile) {
    self.path = Monitor(path)
    self.identity = identity
    self.directory = directory
  }

  deinit {
    gate.withLock { gate in
      // The optimiser would otherwise close the environment first.
      withExtendedLifetime(gate.environment) { for reader in gate.idleReaders { reader.abort() } }
      gate = Gate()
    }
    Self.registry.withLock { $0[identity] = nil }
    Self.registry.wakeAll()
  }

  var admitsReaders: Bool {
    gate.withLock { !$0.isShut && $0.users < Self.maxReaders && $0.environment?.readsWithoutSlot == false }
  }

  /// Nil if nothing was ever saved.
  @inline(__always)
  func read<Result>(_ access: Access, _ body: (Transaction, Marks) throws -> Result) throws -> Result? {
    try run(access, needsReader: true) { environment, reader in
      let lock = try environment.lockOutWriters()
      let transaction = try environment.beginReading(reusing: &reader)
      defer { withExtendedLifetime(lock) { transaction.reset() } }
      return try body(transaction, environment.marks(in: transaction))
    }
  }

  /// Nil if nothing was ever saved.
  func pin(_ access: Access, readsPages: Bool = true) throws -> Pin? {
    try run(access, needsReader: true) { environment, reader in
      let lock = try environment.lockOutWriters()
      let transaction = try environment.beginReading(reusing: &reader)
      defer { if reader != nil { transaction.reset() } }
      let pin = Pin(transaction, marks: try readsPages ? environment.marks(in: transaction) : .none)
      reader = nil
      pin.lock = lock
      gate.withLock { $0.pins[ObjectIdentifier(pin)] = pin }
      return pin
    }
  }

  func unpin(_ pin: Pin) {
    gate.withLock { gate in
      gate.pins[ObjectIdentifier(pin)] = nil
      guard let transaction = pin.transaction.take() else { return }
      transaction.reset()
      pin.lock = nil
      if gate.isShut || gate.idleReaders.count >= Self.maxReaders {
        transaction.abort()
      } else {
        gate.idleReaders.append(transaction)
      }
    }
    gate.wakeAll()
  }

  @inline(__always)
  func use<Result>(_ pin: Pin, _ body: (Transaction) throws -> Result) throws -> Result {
    gate.withLock(when: { !$0.isShut }) { $0.users += 1 }
    defer { leave(returning: nil) }
    guard let transaction = pin.transaction else {
      throw ArchiveError(.conflict, "the store was compacted or opened anew during this snapshot", remedy: "Try again.")
    }
    return try body(transaction)
  }

  func write<Result>(isDurable: Bool, _ body: (Transaction) throws -> Result) throws -> Result {
    do {
      if let result = try use(.creating, { try $0.write(isDurable: isDurable, body) }) { return result }
      throw ArchiveError(.storage, "the environment could not be created")
    } catch let error as ArchiveError where error.kind == .outcomeUnknown {
      reset()
      throw error
    }
  }

  /// Runs `body` again after the map has grown. Nil if there is no environment and none is to be created.
  func use<Result>(_ access: Access, _ body: (Environment) throws -> Result) throws -> Result? {
    try run(access, needsReader: false) { environment, _ in try body(environment) }
  }

  /// Closes the environment, so that the next user opens it afresh.
  func reset() {
    awaitSnapshots()
    alone(close)
  }

  func compact() throws {
    awaitSnapshots()
    try alone { environment in
      close(&environment)
      let path = try checkedPath()
      let lock = try OpenFile(existing: path)
      // Every open environment holds a shared lock on the directory, and LMDB's own tools a lock in lock.mdb.
      guard try lock.lockIfFree(), try OpenFile.reading(path + "/lock.mdb")?.hasRecordLock() != true else {
        throw ArchiveError(
          .conflict, "another process has \(path) open",
          remedy: "Stop it first, or make a backup, which is compact too.")
      }
      try lock.whileLocked(shared: false) {
        guard let environment = try Environment(path: path, access: .existing, isAlone: true) else { return }
        try Files.replace(path + "/data.mdb", via: path + "/data.mdb.tmp", fill: environment.writeCompactCopy)
        try Files.syncDirectory(path)
      }
    }
  }

  @inline(__always)
  private func run<Result>(
    _ access: Access, needsReader: Bool, _ body: (Environment, inout Transaction?) throws -> Result
  ) throws -> Result? {
    var mapSize = 0
    while true {
      do {
        var (environment, reader) = enter(needsReader: needsReader)
        defer {
          // Whoever closes the environment next must hold the last reference to it.
          environment = nil
          leave(returning: reader)
        }
        if let environment, environment.isWritable || access != .creating {
          mapSize = environment.mapSize
          return try body(environment, &reader)
        }
      } catch let error as ArchiveError {
        try recover(from: error, atMapSize: mapSize)
        continue
      }
      guard try open(access) else { return nil }
    }
  }

  @inline(__always)
  private func enter(needsReader: Bool) -> (Environment?, Transaction?) {
    gate.withLock(when: { !$0.isShut && (!needsReader || $0.users < Self.maxReaders) }) { gate in
      gate.users += 1
      return (gate.environment, needsReader ? gate.idleReaders.popLast() : nil)
    }
  }

  @inline(__always)
  private func leave(returning reader: Transaction?) {
    gate.withLock { gate in
      if let reader { gate.idleReaders.append(reader) }
      gate.users -= 1
    }
    gate.wakeAll()
  }

  /// Throws if another directory, or none, has taken this one's place.
  private func checkedPath() throws -> String {
    let path = path.withLock { $0 }
    guard try FileStatus.Identity.of(path) == identity else { throw ArchiveError.displaced(path) }
    return path
  }

  /// A new user gets what is at its path now, although earlier ones still have the old files open.
  private func catchUp(with newPath: String) throws {
    if try FileStatus.Identity.of(path.withLock { $0 }) != identity { path.withLock { $0 = newPath } }
    if try gate.withLock({ try $0.environment?.isInPlace }) == false { reset() }
  }

  private func open(_ access: Access) throws -> Bool {
    if access == .creating, gate.withLock({ $0.environment?.isWritable == false }) { awaitSnapshots() }
    return try alone { environment in
      if let open = environment, open.isWritable || access != .creating { return true }
      close(&environment)
      environment = try Environment(path: checkedPath(), access: access, isAlone: false)
      return environment != nil
    }
  }

  /// Returns if the failed work should be tried again.
  private func recover(from error: ArchiveError, atMapSize mapSize: Int) throws {
    if error.isLMDB(MDB_PANIC) { reset() }
    guard error.isLMDB(MDB_MAP_FULL) || error.isLMDB(MDB_MAP_RESIZED) else { throw error }
    try alone { environment in
      guard environment?.mapSize == mapSize, let size = try environment?.nextMapSize() else { return }
      do {
        try environment?.resizeMap(to: size)
      } catch {
        // A failed remap has lost the map.
        close(&environment)
        throw error
      }
    }
  }

  /// The wait is bounded, since the caller may be inside one of them.
  private func awaitSnapshots() { gate.withLock(when: { $0.pins.isEmpty }, orAfter: 5) { _ in } }

  /// Call it while alone.
  private func close(_ environment: inout Environment?) {
    gate.withLock { gate in
      for pin in exchange(&gate.pins, with: [:]).values {
        pin.transaction.take()?.abort()
        pin.lock = nil
      }
    }
    environment = nil
  }

  private func alone<Result>(_ body: (inout Environment?) throws -> Result) rethrows -> Result {
    gate.withLock(when: { !$0.isShut }) { $0.isShut = true }
    var environment = gate.withLock(when: { $0.users == 0 }) { gate in
      while let reader = gate.idleReaders.popLast() { reader.abort() }
      return gate.environment.take()
    }
    defer {
      gate.withLock {
        $0.environment = environment.take()
        $0.isShut = false
      }
      gate.wakeAll()
    }
    return try body(&environment)
  }
}

extension OpenFile {
  /// Whether another process holds an `fcntl` lock on the first byte.
  fileprivate func hasRecordLock() throws -> Bool {
    var query = flock()
    query.l_type = Int16(F_WRLCK)
    query.l_len = 1
    try systemCall("examine the locks of LMDB") { fcntl(descriptor, F_GETLK, &query) }
    return query.l_type != F_UNLCK
  }
}
