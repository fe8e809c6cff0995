import ArchiveBackendKit

/// Our own descriptor of `lock.mdb`, LMDB's table of readers, and the locks held through it.
///
/// LMDB shows that a process is alive by POSIX locks on this file. A process loses those when it closes any descriptor
/// of the file, as an app does that merely reads or copies it. The next process to open the store would then wipe the
/// table while this one has snapshots open. So on Linux each of those locks is duplicated by an open file description
/// (OFD) lock, which cannot be lost that way.
final class LockFile {
  static var maxReaders: Int { 1024 }
  /// The file's size: a header of 128 bytes, and 64 bytes for each reader.
  private static var size: Int { 128 + 64 * maxReaders }

  private let file: OpenFile

  /// Creates the file if need be. Throws if the disk has no room for it.
  init(in directory: String) throws {
    // Create the file with the data file's owner and permissions. LMDB would make it private to this user, who may be
    // root.
    _ = try OpenFile.lockFile(directory + "/lock.mdb", like: directory + "/data.mdb")
    guard let file = try OpenFile.updating(directory + "/lock.mdb") else { throw ArchiveError.displaced(directory) }
    // Allocate the disk space first. LMDB only sets the file's length and then writes through a map, which kills the
    // process if the disk is full.
    try file.claimSpace(for: 0..<Self.size)
    self.file = file
  }

  deinit {
    #if os(Linux)
      // Unlock explicitly, since a child process that is being started shares the descriptor for a moment. If this
      // fails, closing still unlocks.
      _ = try? file.setLock(F_UNLCK, on: 0..<Int(Int32.max))
    #endif
  }

  var isInPlace: Bool { get throws { try file.isInPlace } }

  /// Locks the first byte, which tells other processes that the reader table is in use. Call it after `mdb_env_open`.
  func holdTable() throws {
    #if os(Linux)
      try file.setLock(F_RDLCK, on: 0..<1)
    #endif
  }

  /// Locks the byte whose offset is this process's identifier, which keeps other processes from clearing its reader
  /// slots. Call it after the first read transaction, in which LMDB takes its own lock on that byte.
  func holdSlots() throws {
    #if os(Linux)
      let own = Int(getpid())
      // Downgrade LMDB's exclusive POSIX lock, which would block our OFD lock. A shared one serves LMDB just as well.
      var shared = flock()
      shared.l_type = Int16(F_RDLCK)
      shared.l_start = off_t(own)
      shared.l_len = 1
      try systemCall("lock LMDB's table of readers") { fcntl(file.descriptor, F_SETLK, &shared) }
      try file.setLock(F_RDLCK, on: own..<own + 1)
    #endif
  }
}
