#if Encryption
  import ArchiveBackendKit

  /// A file with one encryption key on each line, and the keys that it had when it was last read.
  ///
  /// A ``KeyRing`` keeps it under a lock, and calls `refresh()` to pick up changes.
  struct KeyFile {
    private(set) var keys: [EncryptionKey] = []
    private let path: String
    private var contents: Data?
    private var status: FileStatus?
    /// Whether an unchanged `status` proves that the contents are unchanged. It does not if the file was read so soon
    /// after a change that another change could have got the same timestamp.
    private var wasSettled = false

    init(path: String) throws {
      self.path = path
      try read()
    }

    /// Reads the file again if it may have changed. The old keys stay in use if the file is no longer visible. If the
    /// file has changed and cannot be read or parsed, this throws, except in the first second after the change.
    mutating func refresh() throws {
      guard let current = try visibleStatus(), current != status || !wasSettled else { return }
      do {
        try read()
      } catch {
        guard current != status else {
          // The file is unchanged, so the keys are still right. The program has probably dropped the privileges that it
          // needs to read the file, so stop trying.
          wasSettled = true
          return
        }
        // Within a second of a change, someone may still be writing the file. Keep the old keys, and try again on the
        // next call.
        guard try visibleStatus()?.age ?? 0 < 1 else { throw error }
      }
    }

    /// Returns the file's status, or nil if it cannot be checked for changes: it is not a regular file (a pipe, for
    /// example), has been removed, or is in a folder that the program may no longer access.
    private func visibleStatus() throws -> FileStatus? {
      do {
        return try FileStatus(of: path).flatMap { $0.isRegular ? $0 : nil }
      } catch let error as ArchiveError where error.isErrno(EACCES, EPERM) {
        return nil
      }
    }

    private mutating func read() throws {
      let (data, status, isSettled) = try Self.naming("the key file \(path)") {
        let file = try OpenFile(existing: path)
        let status = try file.status()
        let isSettled = status.isSettled
        if status.isRegular { try checkOthersCannotChange(status) }
        return (try file.drain(limits: ArchiveLimits(maxSize: 1 << 20)), status, isSettled)
      }
      if data != contents { keys = try parse(data) }
      contents = data
      self.status = status
      wasSettled = isSettled
    }

    /// Throws if every user can write to the file or replace it. Anyone who can do so could put their own key first,
    /// and then decrypt everything that is saved afterwards.
    private func checkOthersCannotChange(_ status: FileStatus) throws {
      guard !status.isOpenToAll else {
        throw ArchiveError(.configuration, "every user may write to it", remedy: "Run chmod 600 on it.")
      }
      for folder in try [path, Files.resolvingLinks(path)].map(Files.parent)
      where try FileStatus(of: folder)?.isOpenToAll == true {
        throw ArchiveError(
          .configuration, "every user may replace it", remedy: "Run chmod o-w on \(folder), or move the file.")
      }
    }

    private func parse(_ data: Data) throws -> [EncryptionKey] {
      guard let text = String(validating: data, as: UTF8.self), !data.contains(0) else {
        throw ArchiveError(.configuration, "the key file \(path) is not UTF-8 text", remedy: "Save it as UTF-8.")
      }
      let lines = text.replacing("\u{FEFF}", with: "").split(
        omittingEmptySubsequences: false, whereSeparator: \.isNewline)
      var keys: [EncryptionKey] = []
      for (number, line) in zip(1..., lines) {
        let withoutComment = String(line.prefix { $0 != "#" })
        guard !withoutComment.allSatisfy(\.isWhitespace) else { continue }
        keys.append(
          try Self.naming("line \(number) of the key file \(path)") { try EncryptionKey(line: withoutComment) })
      }
      guard !keys.isEmpty else {
        throw ArchiveError(.configuration, "the key file \(path) has no key", remedy: "Add one with archivectl keygen.")
      }
      return keys
    }

    /// Runs `body`, and turns any `ArchiveError` from it into a `configuration` error whose message starts with
    /// `place`.
    private static func naming<Result>(_ place: String, _ body: () throws -> Result) throws -> Result {
      do {
        return try body()
      } catch var error as ArchiveError {
        error.kind = .configuration
        error.message = "\(place): \(error.message)"
        throw error
      }
    }
  }
#endif
