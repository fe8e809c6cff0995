import ArchiveKit
import StoreSupport

/// Standard output and standard error. Text never reaches them with a raw control character.
final class Console {
  let isTerminal = isatty(STDOUT_FILENO) == 1
  /// Whether the reader has gone, as `head` does. Further output is dropped.
  private(set) var isClosed = false
  private var pending = Data()
  private let showsProgress = isatty(STDERR_FILENO) == 1
  private var lastProgress = ContinuousClock.now
  private var isProgressVisible = false

  func line(_ text: String) throws { try write(Data((text.escapingControlCharacters + "\n").utf8)) }

  func lines(_ text: String) throws {
    for part in text.split(separator: "\n", omittingEmptySubsequences: false) { try line(String(part)) }
  }

  func write(_ data: Data) throws {
    pending += data
    if pending.count >= 1 << 16 { try flush() }
  }

  func flush() throws {
    clearProgress()
    let data = exchange(&pending, with: Data())
    do {
      if !isClosed { try OpenFile.write(data, to: STDOUT_FILENO, named: "standard output") }
    } catch let error as ArchiveError where error.nativeCode == "\(EPIPE)" {
      isClosed = true
    }
  }

  func note(_ text: String) {
    clearProgress()
    writeError(text.escapingControlCharacters + "\n")
  }

  /// Where the library names a limit, this names the tool's option.
  func note(_ error: any Error, prefix: String = "") {
    guard var error = error as? ArchiveError else { return note(prefix + error.localizedDescription) }
    for (limit, option) in ["maxSize": "--max-size", "maxExpansion": "--max-expansion"]
    where error.remedy?.contains("ArchiveLimits." + limit) == true {
      error.remedy = "If the data is trusted, raise \(option)."
    }
    note(prefix + "\(error)")
  }

  func progress(_ count: Int, _ verb: String) {
    guard showsProgress, .now - lastProgress > .milliseconds(200) else { return }
    (lastProgress, isProgressVisible) = (.now, true)
    writeError("\r\(count) \(verb)…")
  }

  /// For work that cannot say how far it is.
  func showingTime(_ work: @escaping @Sendable () throws -> Void) throws {
    let (outcome, start) = (Monitor<Result<Void, any Error>?>(nil), ContinuousClock.now)
    try startThread {
      let result = Result(catching: work)
      outcome.withLock { $0 = result }
      outcome.wakeAll()
    }
    while true {
      if let result = outcome.withLock(when: { $0 != nil }, orAfter: 1, { $0 }) { return try result.get() }
      progress(Int((.now - start) / .seconds(1)), "s")
    }
  }

  private func clearProgress() {
    if exchange(&isProgressVisible, with: false) { writeError("\r\u{1B}[K") }
  }

  /// A failure here has nowhere to be reported.
  private func writeError(_ text: String) {
    try? OpenFile.write(Data(text.utf8), to: STDERR_FILENO, named: "standard error")
  }
}
