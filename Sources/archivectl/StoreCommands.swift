import ArchiveKit

extension Command {
  static let verify = Command(
    usage: "verify [--json] URL", summary: "Read every value, and name the damaged ones",
    details: "Exits with 1 if any value is damaged.", examples: ["verify lmdb:///var/lib/app"], operandCount: 1...1,
    flags: ["--json"]
  ) { arguments, console in
    let archives = try arguments.store(0, for: .reading)
    let report = try archives.verify(progress: console.progress("checked", through: archives))
    let outcome = Outcome(
      "\(report.soundCount) sound, \(report.damaged.count) damaged", counts: ["sound": report.soundCount],
      problems: report.damaged, skipped: report.skipped)
    try console.report(outcome, for: arguments)
    return report.damaged.isEmpty
  }

  static let copy = Command(
    usage: "copy [--dry-run] [--overwrite] [--unchecked] [--json] FROM-URL TO-URL",
    summary: "Copy all values to another store, and read them back",
    details: """
      Values that are there already are skipped, so it can be run again after an interruption.
      Damaged values, and values that differ in TO-URL, are listed and left; the exit status is then 1.
      A folder's other files, subfolders and links are listed as skipped.
        --dry-run    write nothing
        --overwrite  replace values that differ
        --unchecked  also copy bytes that are no sound plist or archive
      """,
    examples: ["copy file:///var/lib/app lmdb:///var/lib/app-db", "copy --dry-run lmdb:data postgres://app@db/app"],
    operandCount: 2...2, flags: ["--dry-run", "--overwrite", "--unchecked", "--json"]
  ) { arguments, console in
    let isDryRun = arguments.has("--dry-run")
    let source = try arguments.store(0, for: .reading)
    let report = try source.copy(
      to: arguments.store(1, for: isDryRun ? .planning : .creating), overwrite: arguments.has("--overwrite"),
      dryRun: isDryRun, checksValues: !arguments.has("--unchecked"), progress: console.progress("done", through: source)
    )
    for key in report.differingKeys where !arguments.has("--json") {
      console.note("\"\(key)\" has another value in the destination; --overwrite replaces it")
    }
    let outcome = Outcome(
      "\(report.copiedCount) \(isDryRun ? "to copy" : "copied"), \(report.identicalCount) already there, "
        + "\(report.differingKeys.count) differing, \(report.damaged.count) damaged",
      counts: ["copied": report.copiedCount, "identical": report.identicalCount],
      lists: ["differing": report.differingKeys],
      problems: report.damaged, skipped: report.skipped)
    try console.report(outcome, for: arguments)
    return report.damaged.isEmpty && report.differingKeys.isEmpty
  }

  static let backup = Command(
    usage: "backup [--json] URL PATH", summary: "Write one state of a store to a new path, while it is in use",
    details: """
      PATH becomes a store of the same backend, or a file store for PostgreSQL. Its values stay compressed and
      encrypted, so open it with the same layers. To restore it, copy it, or move it into place.
      """,
    examples: ["backup lmdb:///var/lib/app /backups/app-monday"], operandCount: 2...2, flags: ["--json"]
  ) { arguments, console in
    try refuseURL(arguments[1], hint: "name a new path")
    let archives = try arguments.store(0, for: .reading)
    try console.showingTime { try archives.backup(to: arguments[1]) }
    try console.report(Outcome(nil), for: arguments)
    return true
  }

  static let compact = Command(
    usage: "compact [--json] URL", summary: "Give unused space back",
    details: "An LMDB store must not be open in another process. A file store loses its leftover temporary files.",
    examples: ["compact lmdb:///var/lib/app"], operandCount: 1...1, flags: ["--json"]
  ) { arguments, console in
    try console.showingTime(arguments.store(0, for: .changing).compact)
    try console.report(Outcome(nil), for: arguments)
    return true
  }

  static let backends = Command(
    usage: "backends", summary: "List the URL schemes, what each can do, and their options", examples: ["backends"],
    operandCount: 0...0
  ) { _, console in
    func describe(_ options: [String: String]) throws {
      let groups = Dictionary(grouping: options.keys.sorted()) { options[$0] ?? "" }
      for line in groups.map({ "    \($1.joined(separator: ", ")): \($0)" }).sorted() { try console.line(line) }
    }
    let backends = BackendRegistry.standard.backends
    for backend in backends {
      try console.line(
        ([backend.scheme] + backend.aliases).map { $0 + ":" }.joined(separator: " ") + "  " + backend.summary)
      try console.line("    \(backend.isLayer ? "passes on" : "capabilities"): \(backend.capabilities)")
      try describe(backend.options)
    }
    for (scheme, trait) in BackendRegistry.optionalSchemes.sorted(by: <)
    where !backends.contains(where: { ([$0.scheme] + $0.aliases).contains(scheme) }) {
      try console.line("\(scheme):  Not in this build; make install TRAITS=\(trait) adds it")
    }
    try console.line("Options of every store, as in lmdb:///dir?readonly=true&format=xml")
    try describe(StoreSettings.commonOptions)
    return true
  }
}
