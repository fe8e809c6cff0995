import ArchiveBackendKit

/// Our own hold on `lock.mdb`, LMDB's table of readers.
///
/// LMDB shows that a process is alive by POSIX locks on this file. An app that so much as reads the file loses those,
/// and the next opener then wipes the table under its snapshots. So each lock gets a twin that cannot be lost that way.
final class LockFile {
  static var maxReaders: Int { 1024 }
  /// A header of 128 bytes, and 64 for each reader.
  private static var size: Int { 128 + 64 * maxReaders }

  private let file: OpenFile

  /// Creates the file if need be. Throws if the disk has no room for it.
  init(in directory: String) throws {
    // LMDB would create it for this user alone, who may be root.
    _ = try OpenFile.lockFile(directory + "/lock.mdb", like: directory + "/data.mdb")
    guard let file = try OpenFile.updating(directory + "/lock.mdb") else { throw ArchiveError.displaced(directory) }
    // LMDB only sets the file's length and then writes through a map, which on a full disk kills the process.
    try file.claimSpace(for: 0..<Self.size)
    self.file = file
  }

  deinit {
    #if os(Linux)
      // A child process that is being started shares the descriptor for a moment. Closing unlocks in any case.
      _ = try? file.setLock(F_UNLCK, on: 0..<Int(Int32.max))
    #endif
  }

  var isInPlace: Bool { get throws { try file.isInPlace } }

  /// The lock on the first byte says that the table is in use. Call it once LMDB has opened the environment.
  func holdTable() throws {
    #if os(Linux)
      try file.setLock(F_RDLCK, on: 0..<1)
    #endif
  }

  /// The lock on the byte of the process's identifier keeps its readers' slots. Call it after the first read.
  func holdSlots() throws {
    #if os(Linux)
      let own = Int(getpid())
      // LMDB's lock is exclusive, and would keep ours out. A shared one serves it just as well.
      var shared = flock()
      shared.l_type = Int16(F_RDLCK)
      shared.l_start = off_t(own)
      shared.l_len = 1
      try systemCall("lock LMDB's table of readers") { fcntl(file.descriptor, F_SETLK, &shared) }
      try file.setLock(F_RDLCK, on: own..<own + 1)
    #endif
  }
}
