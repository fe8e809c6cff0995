import ArchiveBackendKit

/// The locks of a store. Reading one value takes none, since files are only ever replaced whole.
struct Locks: Sendable {
  private let writersPath: String
  private let filesPath: String
  /// A writer that waits for the files holds this. Readers that overlap would otherwise keep it out for good.
  private let turnstilePath: String

  init(of folder: Folder) {
    writersPath = folder.reservedPath
    filesPath = folder.reservedPath + "/lock"
    turnstilePath = folder.temporaryPath("")
  }

  /// Whether a writer has ever come as far as changing files.
  var exist: Bool { get throws { try Files.exists(filesPath) } }

  /// Keeps other writers out, and lets readers pass.
  func amongWriters(_ body: (_ lock: borrowing OpenFile) throws -> Void) throws {
    let lock = try OpenFile(existing: writersPath)
    try lock.whileLocked(shared: false) { try body(lock) }
  }

  /// Keeps readers of many files out too. Call it among writers.
  func changingFiles(_ body: () throws -> Void) throws {
    let lock = try OpenFile.lockFile(filesPath)
    if try lock.lockIfFree() { return try lock.whileLocked(shared: false, body) }
    try OpenFile(existing: turnstilePath).whileLocked(shared: false) { try lock.whileLocked(shared: false, body) }
  }

  /// Runs `body` while no file changes. It runs again if the store's very first write came in between.
  func readingFiles<Result>(_ body: () throws -> Result) throws -> Result {
    guard let lock = try OpenFile.reading(filesPath) else {
      let result = try body()
      return try exist ? readingFiles(body) : result
    }
    try OpenFile.reading(turnstilePath)?.whileLocked(shared: true) {}
    return try lock.whileLocked(shared: true, body)
  }
}
