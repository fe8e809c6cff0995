import ArchiveBackendKit

/// The file locks through which the threads and processes that use one store coordinate.
///
/// The writers' lock is held for a whole write. The files lock is exclusive only while a writer changes files, and is
/// shared by readers that need several files to be consistent. Reading one value takes no lock, since files are only
/// ever replaced whole.
struct Locks: Sendable {
  private let writersPath: String
  private let filesPath: String
  /// A third lock, which a writer holds while it waits for the files lock, and each new reader must pass. Without it,
  /// overlapping readers could starve the writer.
  private let turnstilePath: String

  init(of folder: Folder) {
    writersPath = folder.reservedPath
    filesPath = folder.reservedPath + "/lock"
    turnstilePath = folder.temporaryPath("")
  }

  /// Whether the lock file exists, which the first writer creates just before it changes any file.
  var exist: Bool { get throws { try Files.exists(filesPath) } }

  /// Runs `body` under the writers' lock, which excludes other writers but not readers.
  func amongWriters(_ body: (_ lock: borrowing OpenFile) throws -> Void) throws {
    let lock = try OpenFile(existing: writersPath)
    try lock.whileLocked(shared: false) { try body(lock) }
  }

  /// Runs `body` under the exclusive files lock, which excludes `readingFiles`. Call it inside `amongWriters`.
  func changingFiles(_ body: () throws -> Void) throws {
    let lock = try OpenFile.lockFile(filesPath)
    let didLock = try lock.lockIfFree()
    if didLock {
      try lock.whileLocked(shared: false, body)
      return
    }
    try OpenFile(existing: turnstilePath).whileLocked(shared: false) { try lock.whileLocked(shared: false, body) }
  }

  /// Runs `body` under the shared files lock, so that no writer changes a file meanwhile.
  ///
  /// If there is no lock file yet, `body` runs without a lock, and runs again if the store's first write came in
  /// between.
  func readingFiles<Result>(_ body: () throws -> Result) throws -> Result {
    guard let lock = try OpenFile.reading(filesPath) else {
      let result = try body()
      return try exist ? readingFiles(body) : result
    }
    try OpenFile.reading(turnstilePath)?.whileLocked(shared: true) {}
    return try lock.whileLocked(shared: true, body)
  }
}
