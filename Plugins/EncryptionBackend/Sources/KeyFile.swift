#if Encryption
  import ArchiveBackendKit

  /// A file with one key on each line, and what it held when it was last read.
  struct KeyFile {
    private(set) var keys: [EncryptionKey] = []
    private let path: String
    private var contents: Data?
    private var status: FileStatus?
    /// False if the file was so fresh that it could change again without a new status.
    private var wasSettled = false

    init(path: String) throws {
      self.path = path
      try read()
    }

    /// Reads the file again if it has changed.
    mutating func refresh() throws {
      guard let current = try visibleStatus(), current != status || !wasSettled else { return }
      do {
        try read()
      } catch {
        guard current != status else {
          // The keys are still right. The program has given up the right to read them.
          wasSettled = true
          return
        }
        // Within a second of a change, someone may still be writing the file.
        guard try visibleStatus()?.age ?? 0 < 1 else { throw error }
      }
    }

    /// Nil where there is nothing to follow: the file was a pipe, was removed, or is in a folder that is now forbidden.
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

    /// Whoever can change the file can put a key of their own first, and then read all that is saved.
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
