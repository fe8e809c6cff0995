import ArchiveKit
import StoreSupport

/// The tool's buffered standard output, and its standard error for messages and progress.
///
/// The methods that print text escape control characters, so that stored data cannot send commands to a terminal.
final class Console {
  let isTerminal = isatty(STDOUT_FILENO) == 1
  /// Whether the reader of standard output has closed the pipe, as `head` does. Further output is dropped.
  private(set) var isClosed = false
  /// Whether standard output carries a data stream, such as an export. Reports then go to standard error.
  var isOutputTaken = false
  private var pending = Data()
  private let showsProgress = isatty(STDERR_FILENO) == 1
  private let start = ContinuousClock.now
  /// When the progress was last drawn, counted from the start.
  private var lastProgress = Duration.zero
  private var progressLine = ProgressLine()
  private var isProgressVisible = false

  func line(_ text: String) throws { try write(Data((text.escapingControlCharacters + "\n").utf8)) }

  /// Prints a key after an optional mark.
  ///
  /// A script needs the exact key, and a key has no control characters, so it is printed unchanged. Only on a terminal
  /// are characters such as bidirectional overrides escaped.
  func line(key: String, after mark: String = "") throws {
    if isTerminal { try line(mark + key) } else { try write(Data((mark + key + "\n").utf8)) }
  }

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

  /// Prints a line on standard error.
  func note(_ text: String) {
    clearProgress()
    writeError(text.escapingControlCharacters + "\n")
  }

  /// Prints an error on standard error. A remedy that names one of the library's limits names the tool's option
  /// instead.
  func note(_ error: any Error, prefix: String = "") {
    guard var error = error as? ArchiveError else {
      note(prefix + error.localizedDescription)
      return
    }
    for (limit, option) in ["maxSize": "--max-size", "maxExpansion": "--max-expansion"]
    where error.remedy?.contains("ArchiveLimits." + limit) == true {
      error.remedy = "If the data is trusted, raise \(option)."
    }
    note(prefix + "\(error)")
  }

  /// Prints a line that says what a command has done. It goes to standard error if `isOutputTaken` is set.
  func report(_ text: String) throws { if isOutputTaken { note(text) } else { try line(text) } }

  /// Prints a report as one line of JSON, to the same stream as `report(_:)`.
  func json(_ value: some Encodable) throws {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes]
    let scalars = String(decoding: try encoder.encode(value), as: UTF8.self).unicodeScalars
    let text = scalars.map { $0.steersTerminal ? String(format: "\\u%04x", $0.value) : String($0) }.joined()
    try report(text)
  }

  var elapsedSeconds: Double { (.now - start) / .seconds(1) }

  func progress(_ progress: TransferProgress) {
    self.progress("\(progress.stage)", done: progress.doneCount, of: progress.totalCount)
  }

  /// Returns a progress callback for a pass over all values of a store.
  ///
  /// The values are counted first, but only if the progress will be shown on a terminal.
  func progress(_ stage: String, through archives: Archives) -> (Int) -> Void {
    // Ignore an error from counting, since the pass itself will report the problem.
    let total = showsProgress ? (try? archives.count()) ?? 0 : 0
    return { self.progress(stage, done: $0, of: total) }
  }

  /// Runs work that cannot report its progress on another thread, and shows the elapsed time until it ends.
  func showingTime(_ work: @escaping @Sendable () throws -> Void) throws {
    let outcome = Monitor<Result<Void, any Error>?>(nil)
    try startThread {
      let result = Result(catching: work)
      outcome.withLock { $0 = result }
      outcome.wakeAll()
    }
    while true {
      if let result = outcome.withLock(when: { $0 != nil }, orAfter: 1, { $0 }) {
        try result.get()
        return
      }
      if showsProgress { draw("\(Int(elapsedSeconds)) s…") }
    }
  }

  private func progress(_ stage: String, done: Int, of total: Int) {
    guard showsProgress, case let now = ContinuousClock.now - start, now - lastProgress > .milliseconds(200) else {
      return
    }
    lastProgress = now
    draw(progressLine.text(stage: stage, done: done, of: total, at: now))
  }

  private func draw(_ progress: String) {
    isProgressVisible = true
    writeError("\r" + progress + "\u{1B}[K")
  }

  private func clearProgress() {
    let wasVisible = exchange(&isProgressVisible, with: false)
    if wasVisible { writeError("\r\u{1B}[K") }
  }

  /// Writes to standard error. A failure is ignored, since there is nowhere left to report it.
  private func writeError(_ text: String) {
    try? OpenFile.write(Data(text.utf8), to: STDERR_FILENO, named: "standard error")
  }
}
