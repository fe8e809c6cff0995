import ArchiveBackendKit
import CLMDB

/// How to open an environment: read-only, writable if it exists and that is permitted, or writable and created if
/// needed.
enum Access {
  case readOnly, existing, creating
}

/// Shares one ``Environment`` among all stores and threads that use a directory, since LMDB allows a process only one.
///
/// Each call passes a "gate", which counts it as a user while it runs. Opening, resizing and closing the environment
/// unmap memory, so they shut the gate to new users and wait until all current users have left.
final class Database: Sendable {
  /// The read transaction of an open snapshot. It holds no pointer into the map between reads, so it survives a resize.
  final class Pin {
    let marks: Marks
    /// The transaction, or nil once it has ended. It changes under the gate's lock, and never during a read.
    fileprivate var transaction: Transaction?
    /// Blocks commits, if the environment has no reader slots; see `Environment.lockOutWriters`.
    fileprivate var lock: HeldLock?

    fileprivate init(_ transaction: Transaction, marks: Marks) {
      self.transaction = transaction
      self.marks = marks
    }
  }

  private struct Gate {
    var environment: Environment?
    /// Read transactions that have been reset for reuse. They keep their slots in LMDB's reader table.
    var idleReaders: [Transaction] = []
    var pins: [ObjectIdentifier: Pin] = [:]
    var users = 0
    var isShut = false
  }

  private struct Registration {
    weak var database: Database?
  }

  /// The most reads that run at once in this process; further ones wait. With this limit, any number of tasks in some
  /// thirty processes fit the 1,024 slots of the reader table.
  private static var maxReaders: Int { 32 }
  private static let registry = Monitor<[FileStatus.Identity: Registration]>([:])

  let commits = CommitQueue()
  /// The directory's path, with symbolic links resolved since they could be pointed elsewhere. If the directory is
  /// renamed and a store opens it under the new name, this is updated.
  private let path: Monitor<String>
  let identity: FileStatus.Identity
  /// Kept open so that the system cannot reuse the inode in `identity` for another directory.
  private let directory: OpenFile
  private let gate = Monitor(Gate())

  /// The process's database for the directory at `path`, or nil if there is no such directory.
  static func shared(at path: String) throws -> Database? {
    guard let path = try Files.realPath(path), let identity = try FileStatus.Identity.of(path) else { return nil }
    var existing: Database?
    // An entry whose weak reference is nil belongs to a database that is still closing, so wait for it to go.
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
      // Abort the readers before the environment closes. The optimiser could otherwise release the environment first.
      withExtendedLifetime(gate.environment) { for reader in gate.idleReaders { reader.abort() } }
      gate = Gate()
    }
    Self.registry.withLock { $0[identity] = nil }
    Self.registry.wakeAll()
  }

  /// Whether a read could start at this moment without waiting for the gate or for a file lock.
  var admitsReaders: Bool {
    gate.withLock { !$0.isShut && $0.users < Self.maxReaders && $0.environment?.readsWithoutSlot == false }
  }

  /// Runs `body` in a read transaction. Returns nil if nothing was ever saved.
  @inline(__always)
  func read<Result>(_ access: Access, _ body: (Transaction, Marks) throws -> Result) throws -> Result? {
    try run(access, needsReader: true) { environment, reader in
      let lock = try environment.lockOutWriters()
      let transaction = try environment.beginReading(reusing: &reader)
      defer { withExtendedLifetime(lock) { transaction.reset() } }
      return try body(transaction, environment.marks(in: transaction))
    }
  }

  /// Begins a read transaction that lasts until `unpin`. Returns nil if nothing was ever saved.
  ///
  /// Pass false for `readsPages` if the file may be damaged. The pin's ``Marks``, which say whether the store has
  /// reserved records, are then not looked up.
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

  /// Runs `body` with the read transaction that `pin` keeps for an open snapshot. Throws `conflict` if the environment
  /// has been closed since the snapshot began, as a compaction does.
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
      let result = try use(.creating) { try $0.write(isDurable: isDurable, body) }
      if let result { return result }
      throw ArchiveError(.storage, "the environment could not be created")
    } catch let error as ArchiveError where error.kind == .outcomeUnknown {
      reset()
      throw error
    }
  }

  /// Runs `body` with the environment. If the map turns out too small, this enlarges it and runs `body` again.
  ///
  /// Returns nil if nothing was ever saved and `access` is not `.creating`.
  func use<Result>(_ access: Access, _ body: (Environment) throws -> Result) throws -> Result? {
    try run(access, needsReader: false) { environment, _ in try body(environment) }
  }

  /// Closes the environment, so that the next user opens it afresh. This waits up to five seconds for open snapshots,
  /// and then ends them.
  func reset() {
    awaitSnapshots()
    withExclusiveAccess(close)
  }

  func compact() throws {
    awaitSnapshots()
    try withExclusiveAccess { environment in
      close(&environment)
      let path = try checkedPath()
      let lock = try OpenFile(existing: path)
      // Every process with an open `Environment` holds a shared lock on the directory. LMDB's own tools hold only a
      // lock on `lock.mdb`, so check for both.
      let didLock = try lock.lockIfFree()
      guard didLock, try OpenFile.reading(path + "/lock.mdb")?.hasRecordLock() != true else {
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

  /// Runs `body` inside the gate. It opens the environment if needed, and retries after enlarging the map.
  @inline(__always)
  private func run<Result>(
    _ access: Access, needsReader: Bool, _ body: (Environment, inout Transaction?) throws -> Result
  ) throws -> Result? {
    var mapSize = 0
    while true {
      do {
        var (environment, reader) = enter(needsReader: needsReader)
        defer {
          // Drop this reference before leaving the gate: a thread that closes the environment must hold the last one.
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
      let isOpen = try open(access)
      guard isOpen else { return nil }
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

  /// The directory's path. Throws if the directory is no longer at that path, or another directory has taken its place.
  private func checkedPath() throws -> String {
    let path = path.withLock { $0 }
    guard try FileStatus.Identity.of(path) == identity else { throw ArchiveError.displaced(path) }
    return path
  }

  /// Prepares this database for a newly opened store, which must see the files that are at `newPath` at present.
  ///
  /// It follows a rename of the directory, and closes an environment whose files have been replaced.
  private func catchUp(with newPath: String) throws {
    if try FileStatus.Identity.of(path.withLock { $0 }) != identity { path.withLock { $0 = newPath } }
    if try gate.withLock({ try $0.environment?.isInPlace }) == false { reset() }
  }

  /// Opens the environment, or reopens a read-only one for writing. Returns false if there is nothing to open.
  private func open(_ access: Access) throws -> Bool {
    if access == .creating, gate.withLock({ $0.environment?.isWritable == false }) { awaitSnapshots() }
    return try withExclusiveAccess { environment in
      if let open = environment, open.isWritable || access != .creating { return true }
      close(&environment)
      environment = try Environment(path: checkedPath(), access: access, isAlone: false)
      return environment != nil
    }
  }

  /// Enlarges the map if `error` says that it is too small, so that the caller can retry. Rethrows any other error, and
  /// after `MDB_PANIC` closes the environment first.
  ///
  /// If the map no longer has `mapSize`, another thread has already enlarged it.
  private func recover(from error: ArchiveError, atMapSize mapSize: Int) throws {
    if error.isLMDB(MDB_PANIC) { reset() }
    guard error.isLMDB(MDB_MAP_FULL) || error.isLMDB(MDB_MAP_RESIZED) else { throw error }
    try withExclusiveAccess { environment in
      guard environment?.mapSize == mapSize, let size = try environment?.nextMapSize() else { return }
      do {
        try environment?.resizeMap(to: size)
      } catch {
        // A failed remap loses the old map too, so the environment cannot be used any more.
        close(&environment)
        throw error
      }
    }
  }

  /// Waits for open snapshots to end, for at most five seconds, since the caller may itself be inside one.
  private func awaitSnapshots() { gate.withLock(when: { $0.pins.isEmpty }, orAfter: 5) { _ in } }

  /// Ends all pinned transactions and closes the environment. Call it inside `withExclusiveAccess`.
  private func close(_ environment: inout Environment?) {
    gate.withLock { gate in
      for pin in exchange(&gate.pins, with: [:]).values {
        pin.transaction.take()?.abort()
        pin.lock = nil
      }
    }
    environment = nil
  }

  /// Shuts the gate, waits until all users have left, and runs `body`, which may replace or close the environment.
  private func withExclusiveAccess<Result>(_ body: (inout Environment?) throws -> Result) rethrows -> Result {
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
