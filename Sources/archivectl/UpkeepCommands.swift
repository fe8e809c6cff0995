import ArchiveKit

extension Command {
  static let keygen = Command(
    usage: "keygen", summary: "Print a new encryption key, as a line for a key file",
    details: "The first key of a file encrypts, and all decrypt. Keep the file private, and apart from the backups.",
    examples: ["keygen > keys"], operandCount: 0...0
  ) { _, console in
    #if Encryption
      try makeOutputPrivate()
      try console.line(EncryptionKey().line)
      return true
    #else
      throw ArchiveError(.unsupported, "this build has no encryption", remedy: "Run make install TRAITS=Encryption.")
    #endif
  }

  static let rewrite = Command(
    usage: "rewrite [--json] URL", summary: "Store every value again, under today's layers and keys",
    details: """
      Other programs may go on writing. Values that cannot be read are listed and left; the exit status is then 1.
      For an encrypted store it ends by saying which keys are still in use.
      """,
    examples: ["rewrite zlib+lmdb:data", "rewrite 'encrypted+lmdb:data?keyfile=keys'"], operandCount: 1...1,
    flags: ["--json"]
  ) { arguments, console in
    let archives = try arguments.store(0, for: .changing)
    let report = try archives.rewrite(progress: console.progress("rewritten", through: archives))
    let use = try archives.keyUse()
    let keysInUse = use.map {
      ["keysInUse": $0.counts.filter { $1 > 0 }.map { $0.key.isEmpty ? "none" : $0.key }.sorted()]
    }
    let outcome = Outcome(
      "\(report.rewrittenCount) rewritten, \(report.damaged.count) damaged",
      counts: ["rewritten": report.rewrittenCount],
      lists: keysInUse ?? [:], problems: report.damaged, skipped: report.skipped)
    try console.report(outcome, for: arguments)
    for line in use.map(describe) ?? [] where !arguments.has("--json") { try console.line(line) }
    return report.damaged.isEmpty
  }

  static let stats = Command(
    usage: "stats [--json] URL", summary: "Show what a store holds: sizes, classes, formats, indexes and key use",
    details: "Sizes are those of the values before any layer.",
    examples: ["stats lmdb:///var/lib/app", "stats --json lmdb:data | jq .largest"], operandCount: 1...1,
    flags: ["--json"]
  ) { arguments, console in
    let archives = try arguments.store(0, for: .reading)
    var statistics = try archives.statistics(progress: console.progress("read", through: archives))
    let use = try archives.keyUse()
    guard !arguments.has("--json") else {
      for (id, count) in use?.counts ?? [:] { statistics.keyIDs[id.isEmpty ? "none" : id] = count }
      try console.json(statistics)
      return true
    }
    func section(_ title: String, _ lines: [String]) throws {
      for line in lines.isEmpty ? [] : [title] + lines.map({ "  " + $0 }) { try console.line(line) }
    }
    func ranked(_ counts: [String: Int]) -> [String] {
      counts.sorted { ($1.value, $0.key) < ($0.value, $1.key) }.map { "\($1)  \($0)" }
    }
    try console.line(
      "\(statistics.keys) keys, \(statistics.bytes) bytes, \(statistics.deadlines) with a deadline, \(statistics.damaged) damaged"
    )
    if statistics.isBeingMoved {
      try console.line("A move of this store has begun, and is neither finished nor cancelled")
    }
    try section("Largest values, in bytes", statistics.largest.map { "\($0.bytes)  \($0.key)" })
    try section("Formats", ranked(statistics.formats))
    try section("Objects by class", ranked(statistics.classes))
    try section(
      "Indexes",
      statistics.indexes.map {
        "\($0.prefix)\($0.name), version \($0.version)\($0.isUnique ? ", unique" : "")\($0.isBuilt ? "" : ", unfinished"): \($0.entries) entries"
      })
    try section("Encryption", use.map(describe) ?? [])
    return true
  }

  private static func describe(_ use: (counts: [String: Int], known: [String])) -> [String] {
    use.counts.sorted { $0.key < $1.key }.map { id, count in
      switch use.known.firstIndex(of: id) {
      case 0: "key \(id) encrypts, and has \(count) records"
      case _?: count == 0 ? "key \(id) is no longer in use" : "key \(id) is still needed for \(count) records"
      case nil where id.isEmpty: "\(count) records are not encrypted"
      case nil where id == "?": "\(count) records cannot be read"
      case nil: "key \(id) is missing, and is needed for \(count) records"
      }
    }
  }
}
