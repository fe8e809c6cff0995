import ArchiveCore
import CLMDB
import StoreSupport

/// What a user needs of an environment.
enum Access {
  case readOnly, existing, creating
}

/// The one environment that a process may have for a directory, behind a gate.
///
/// Opening, resizing and closing unmap memory, so they wait until all users have left.
final class Database: Sendable {
  private struct Gate {
    var environment: Environment?
    /// Finished read transactions, which keep their slots in the reader table.
    var idleReaders: [Transaction] = []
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
  private let identity: FileStatus.Identity
  /// Held so that no other directory can get this one's identity.
  private let directory: OpenFile
  private let gate = Monitor(Gate())

  static func shared(at path: String) throws -> Database? {
    guard let path = try Files.realPath(path), let identity = try FileStatus(of: path)?.identity else { return nil }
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

  /// Nil if nothing was ever saved.
  @inline(__always)
  func read<Result>(_ access: Access, _ body: (Transaction) throws -> Result) throws -> Result? {
    try run(access, needsReader: true) { environment, reader in
      let transaction = try environment.beginReading(reusing: &reader)
      defer { transaction.reset() }
      return try body(transaction)
    }
  }

  /// Runs `body` again after the map has grown. Nil if there is no environment and none is to be created.
  func use<Result>(_ access: Access, _ body: (Environment) throws -> Result) throws -> Result? {
    try run(access, needsReader: false) { environment, _ in try body(environment) }
  }

  /// Closes the environment, so that the next user opens it afresh.
  func reset() { alone { $0 = nil } }

  func compact() throws {
    try alone { environment in
      environment = nil
      let path = try checkedPath()
      let lock = try OpenFile(existing: path)
      // Every open environment holds a shared lock on the directory, and LMDB's own tools a lock in lock.mdb.
      guard try lock.lockIfFree(), try OpenFile.reading(path + "/lock.mdb")?.hasRecordLock() != true else {
        throw ArchiveError(
          .conflict, "another process has \(path) open",
          remedy: "Stop it first, or make a backup, which is compact too.")
      }
      try lock.whileLocked(shared: false) {
        try Environment(path: path, access: .existing, isAlone: true)?.writeCompactCopy(into: path)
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
    guard try FileStatus(of: path)?.identity == identity else { throw ArchiveError.displaced(path) }
    return path
  }

  /// A new user gets what is at its path now, although earlier ones still have the old files open.
  private func catchUp(with newPath: String) throws {
    if try FileStatus(of: path.withLock { $0 })?.identity != identity { path.withLock { $0 = newPath } }
    if try gate.withLock({ try $0.environment?.isInPlace }) == false { reset() }
  }

  private func open(_ access: Access) throws -> Bool {
    try alone { environment in
      if let open = environment, open.isWritable || access != .creating { return true }
      environment = nil
      environment = try Environment(path: checkedPath(), access: access, isAlone: false)
      return environment != nil
    }
  }

  /// Returns if the failed work should be tried again.
  private func recover(from error: ArchiveError, atMapSize mapSize: Int) throws {
    if error.isLMDB(MDB_PANIC) { reset() }
    guard error.isLMDB(MDB_MAP_FULL) || error.isLMDB(MDB_MAP_RESIZED) else { throw error }
    try alone { environment in
      guard environment?.mapSize == mapSize else { return }
      do {
        try environment?.grow()
      } catch {
        // A failed remap has lost the map.
        environment = nil
        throw error
      }
    }
  }

  private func alone<Result>(_ body: (inout Environment?) throws -> Result) rethrows -> Result {
    gate.withLock(when: { !$0.isShut }) { $0.isShut = true }
    var environment = gate.withLock(when: { $0.users == 0 }) { gate in
      while let reader = gate.idleReaders.popLast() { reader.abort() }
      return gate.environment.take()
    }
    defer {
      gate.withLock { ($0.environment, $0.isShut) = (environment.take(), false) }
      gate.wakeAll()
    }
    return try body(&environment)
  }
}
