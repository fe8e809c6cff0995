import ArchiveKit

/// What a long command has done, for people or as JSON.
struct Outcome: Encodable {
  /// An error as JSON.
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

  /// The last line for people. Nil if there is nothing to say.
  var summary: String?
  /// By their names in JSON.
  var counts: [String: Int] = [:]
  var lists: [String: [String]] = [:]
  var flags: [String: Bool] = [:]
  var problems: [ArchiveError] = []
  /// Other programs' files.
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
  /// Names the problems and the other programs' files, and ends with the summary. `verb` says what became of those files.
  func report(_ outcome: Outcome, for arguments: Arguments, skippedAs verb: String = "skipped") throws {
    guard !arguments.has("--json") else {
      var timed = outcome
      timed.seconds = elapsedSeconds
      return try json(timed)
    }
    for error in outcome.problems { note(error) }
    for name in outcome.skipped { note("\(verb) \"\(name)\", which is not known to be a value of the store") }
    guard var summary = outcome.summary else { return }
    if !outcome.skipped.isEmpty { summary += ", \(outcome.skipped.count) \(verb)" }
    try report(summary)
  }
}
