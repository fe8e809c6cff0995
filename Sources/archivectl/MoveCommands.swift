import ArchiveKit
import StoreSupport

extension Command {
  static let move = Command(
    usage: "move [--dry-run] [--cancel] [--allow-plaintext] [--unchecked] [--json] FROM-URL [TO-URL]",
    summary: "Take a store that is in use to an empty one, and seal it",
    details: """
      First give every program TO-URL as next. They go on there from the seal on, and all others get an error.
      An @FILE with next names both ends. After an interruption, run it again, or cancel it.
        --dry-run          check and count, and write nothing
        --cancel           end a move before its seal, and empty the destination if that is named
        --allow-plaintext  let an encrypted store go to one without encryption
        --unchecked        also carry bytes that are no sound plist or archive
      """,
    examples: ["move sqlite:app.db postgres://app@db/app", "move --dry-run @/etc/app/store.json"],
    operandCount: 1...2, flags: ["--dry-run", "--cancel", "--allow-plaintext", "--unchecked", "--json"]
  ) { arguments, console in
    let isDryRun = arguments.has("--dry-run")
    guard !isDryRun || !arguments.has("--cancel") else {
      throw UsageError(message: "--cancel has no dry run", command: try named("move"))
    }
    let (from, to) = try arguments.endsOfMove()
    guard !arguments.has("--cancel") else { return try cancelMove(from: from, to: to, arguments, console) }
    guard let to else {
      throw UsageError(
        message: "TO-URL is missing; or write @FILE, for a file that has next beside url", command: try named("move"))
    }
    let source = try arguments.open(from, for: .changing)
    let destination = try arguments.open(to, for: .creating)
    if !isDryRun { MoveSignals.install() }
    let report = try source.move(
      to: destination, dryRun: isDryRun, checksValues: !arguments.has("--unchecked"),
      allowsPlaintext: arguments.has("--allow-plaintext"),
      progress: { step in
        console.progress(step)
        MoveSignals.suspendIfAsked()
      })
    try console.report(Outcome(of: report, isDryRun: isDryRun), for: arguments, skippedAs: "left behind")
    return report.obstacles.isEmpty
  }

  private static func cancelMove(
    from: StoreConfiguration, to: StoreConfiguration?, _ arguments: Arguments, _ console: Console
  )
    throws -> Bool
  {
    var alone = from
    alone.next = nil
    let source = try arguments.open(alone, for: .changing)
    let destination: Archives?
    do {
      destination = try to.map { try arguments.open($0, for: .creating) }
    } catch let error as ArchiveError {
      // The move can be cancelled in the source even though the destination cannot be opened.
      let isCancelled = try source.cancelMove(to: nil)
      throw isCancelled ? Cancellation.afterCancelling(error) : error
    }
    let isCancelled = try source.cancelMove(to: destination)
    let fate = to == nil ? "its destination was left as it is" : "its copies are removed"
    var outcome = Outcome(
      isCancelled ? "The move is cancelled, and \(fate)" : "There was no move to cancel")
    outcome.flags["cancelled"] = isCancelled
    try console.report(outcome, for: arguments)
    return true
  }

  static let diff = Command(
    usage: "diff [--json] URL OTHER-URL", summary: "Name the keys in which two stores differ",
    details: """
      Each line is a mark and a key: - only in URL, + only in OTHER-URL, ~ another value, @ another deadline, ! unreadable.
      The exit status is 1 if there are any. A sealed store is compared as it was at its seal.
      """,
    examples: ["diff sqlite:app.db lmdb:restored"], operandCount: 2...2, flags: ["--json"]
  ) { arguments, console in
    let differences = try arguments.store(0, for: .reading)
      .differences(from: arguments.store(1, for: .reading), progress: console.progress)
    let marks: [StoreDifference.Kind: String] = [
      .removed: "-", .added: "+", .changed: "~", .deadline: "@", .unreadable: "!",
    ]
    if arguments.has("--json") {
      var lists = Dictionary(uniqueKeysWithValues: marks.keys.map { ("\($0)", [String]()) })
      for difference in differences { lists["\(difference.kind)", default: []].append(difference.key) }
      try console.report(Outcome(nil, lists: lists), for: arguments)
    } else {
      for difference in differences {
        try console.line(key: difference.key, after: (marks[difference.kind] ?? "?") + " ")
      }
    }
    return differences.isEmpty
  }

  static let export = Command(
    usage: "export [--unchecked] [--sealed] [--json] URL FILE",
    summary: "Write one state of a store as one checksummed stream",
    details: """
      FILE is new, and gets its name only when it is whole; - is standard output. The export of an encrypted store is encrypted.
        --unchecked  also carry bytes that are no sound plist or archive
        --sealed     export a store that has moved, as it was at its seal
      """,
    examples: ["export lmdb:///var/lib/app monday.export", "export sqlite:app.db - | gzip > monday.export.gz"],
    operandCount: 2...2, flags: ["--unchecked", "--sealed", "--json"]
  ) { arguments, console in
    let path = arguments[1]
    try refuseURL(path, hint: "name a new file, or -")
    let stream = try OpenStream(path)
    console.isOutputTaken = stream?.descriptor == STDOUT_FILENO
    let archives = try arguments.store(0, for: .reading)
    func export(to output: @escaping (Data) throws -> Void) throws -> ExportReport {
      try archives.export(
        to: output, checksValues: !arguments.has("--unchecked"), overlooksSeal: arguments.has("--sealed"),
        progress: console.progress)
    }
    if let stream, isatty(stream.descriptor) == 1 {
      throw ArchiveError(.unsupported, "an export is not plain text", remedy: "Redirect the output, or name a file.")
    }
    if console.isOutputTaken { try makeOutputPrivate() }
    let report = try stream.map { try export(to: $0.write) } ?? Archives.publishing(path, export)
    let outcome = Outcome(
      "\(report.exportedCount) exported", counts: ["exported": report.exportedCount], skipped: report.leftBehind)
    try console.report(outcome, for: arguments, skippedAs: "left behind")
    return true
  }

  static let `import` = Command(
    usage: "import [--json] URL FILE", summary: "Fill an empty store from an export",
    details: """
      FILE may be - for standard input. The store refuses all use until the export's end has been checked.
      After an interruption, run it again. An encrypted export needs an encrypted store that has its key.
      """,
    examples: ["import postgres://app@db/app monday.export", "import lmdb:restored - < monday.export"],
    operandCount: 2...2, flags: ["--json"]
  ) { arguments, console in
    let input = try openInput(arguments[1], hint: "name a file, or -")
    let count = try arguments.store(0, for: .creating).import(from: input, progress: console.progress)
    try console.report(Outcome("\(count) imported", counts: ["imported": count]), for: arguments)
    return true
  }
}

extension Arguments {
  /// Returns the source and the destination of a move.
  ///
  /// With one operand, the destination is the `next` of its configuration file, if it has one. If the second operand is
  /// a file with `next`, the destination is that `next`, since the file's `url` is the store that its app is still
  /// using.
  fileprivate func endsOfMove() throws -> (from: StoreConfiguration, to: StoreConfiguration?) {
    let from = try configuration(0)
    guard optional(1) != nil else { return (from, try from.completedNext()) }
    let to = try configuration(1)
    return (from, try to.completedNext() ?? to)
  }
}

extension Outcome {
  fileprivate init(of report: MoveReport, isDryRun: Bool) {
    let milliseconds = Int((report.pause / .milliseconds(1)).rounded(.up))
    let summary: String
    if report.wasSealed {
      summary = "The source had been sealed already, and the destination has taken over"
    } else if isDryRun {
      summary = "\(report.copiedCount) to move, \(report.obstacles.count) in the way"
    } else {
      summary =
        "The destination has taken over: \(report.copiedCount) copied, \(report.caughtUpCount) caught up, writers held back for \(milliseconds) ms"
    }
    self.init(
      summary,
      counts: ["copied": report.copiedCount, "caughtUp": report.caughtUpCount, "pauseMilliseconds": milliseconds],
      problems: report.obstacles, skipped: report.leftBehind)
    flags = ["dryRun": isDryRun, "wasSealed": report.wasSealed]
  }
}
