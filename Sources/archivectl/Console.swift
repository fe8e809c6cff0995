import ArchiveKit
import StoreSupport

/// Standard output and standard error. Text never reaches them with a raw control character.
final class Console {
  let isTerminal = isatty(STDOUT_FILENO) == 1
  /// Whether the reader has gone, as `head` does. Further output is dropped.
  private(set) var isClosed = false
  /// Set while a stream goes to standard output. Reports then go to standard error.
  var isOutputTaken = false
  private var pending = Data()
  private let showsProgress = isatty(STDERR_FILENO) == 1
  private let start = ContinuousClock.now
  /// When the progress was last drawn, counted from the start.
  private var lastProgress = Duration.zero
  private var progressLine = ProgressLine()
  private var isProgressVisible = false

  func line(_ text: String) throws { try write(Data((text.escapingControlCharacters + "\n").utf8)) }

  /// A key has no control characters, and a script needs it exactly. Only a terminal gets its reordering marks escaped.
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

  /// A line that says what a command has done.
  func report(_ text: String) throws { if isOutputTaken { note(text) } else { try line(text) } }

  /// The same as JSON.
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

  /// For a pass over all values of a store, which are counted only if there is someone to show that to.
  func progress(_ stage: String, through archives: Archives) -> (Int) -> Void {
    // If the store cannot be counted, the pass itself says why.
    let total = showsProgress ? (try? archives.count()) ?? 0 : 0
    return { self.progress(stage, done: $0, of: total) }
  }

  /// For work that cannot say how far it is.
  func showingTime(_ work: @escaping @Sendable () throws -> Void) throws {
    let outcome = Monitor<Result<Void, any Error>?>(nil)
    try startThread {
      let result = Result(catching: work)
      outcome.withLock { $0 = result }
      outcome.wakeAll()
    }
    while true {
      if let result = outcome.withLock(when: { $0 != nil }, orAfter: 1, { $0 }) { return try result.get() }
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
    if exchange(&isProgressVisible, with: false) { writeError("\r\u{1B}[K") }
  }

  /// A failure here has nowhere to be reported.
  private func writeError(_ text: String) {
    try? OpenFile.write(Data(text.utf8), to: STDERR_FILENO, named: "standard error")
  }
}
