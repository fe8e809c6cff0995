import ArchiveKit

/// The result of a long command, which `Console` prints either as text or as JSON.
struct Outcome: Encodable {
  /// An error in the form that a JSON report shows.
  struct Problem: Encodable {
    let kind: String
    let key: String?
    let message: String
    let remedy: String?

    init(_ error: any Error) {
      let known = error as? ArchiveError
      kind = known?.kind.description ?? "failure"
      key = known?.key
      message = known?.message ?? error.localizedDescription
      remedy = known?.remedy
    }
  }

  /// The last line of the text report, or nil if there is nothing to say.
  var summary: String?
  /// The counts of the JSON report, by their field names. `lists` and `flags` hold its other fields in the same way.
  var counts: [String: Int] = [:]
  var lists: [String: [String]] = [:]
  var flags: [String: Bool] = [:]
  var problems: [ArchiveError] = []
  /// The files in the store's folder that the command skipped, since they may belong to other programs.
  var skipped: [String] = []
  fileprivate var seconds = 0.0

  init(
    _ summary: String?, counts: [String: Int] = [:], lists: [String: [String]] = [:], problems: [ArchiveError] = [],
    skipped: [String] = []
  ) {
    self.summary = summary
    self.counts = counts
    self.lists = lists
    self.problems = problems
    self.skipped = skipped
  }

  func encode(to encoder: any Encoder) throws {
    var object = encoder.container(keyedBy: AnyCodingKey.self)
    for (name, count) in counts { try object.encode(count, forKey: AnyCodingKey(stringValue: name)) }
    for (name, list) in lists { try object.encode(list, forKey: AnyCodingKey(stringValue: name)) }
    for (name, flag) in flags { try object.encode(flag, forKey: AnyCodingKey(stringValue: name)) }
    try object.encode(problems.map(Problem.init), forKey: AnyCodingKey(stringValue: "problems"))
    try object.encode(skipped, forKey: AnyCodingKey(stringValue: "skipped"))
    try object.encode((seconds * 1000).rounded() / 1000, forKey: AnyCodingKey(stringValue: "seconds"))
  }
}

extension Console {
  /// Prints an outcome: as JSON with `--json`, and otherwise as its problems, its skipped files and its summary.
  ///
  /// `verb` says what became of the skipped files.
  func report(_ outcome: Outcome, for arguments: Arguments, skippedAs verb: String = "skipped") throws {
    guard !arguments.has("--json") else {
      var timed = outcome
      timed.seconds = elapsedSeconds
      try json(timed)
      return
    }
    for error in outcome.problems { note(error) }
    for name in outcome.skipped { note("\(verb) \"\(name)\", which is not known to be a value of the store") }
    guard var summary = outcome.summary else { return }
    if !outcome.skipped.isEmpty { summary += ", \(outcome.skipped.count) \(verb)" }
    try report(summary)
  }
}
