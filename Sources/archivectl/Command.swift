import ArchiveKit

/// A subcommand of `archivectl`: its syntax, its help text and the closure that runs it.
struct Command: Sendable {
  /// The name, then the options and operands as the help shows them.
  let usage: String
  let summary: String
  var details = ""
  let examples: [String]
  let operandCount: ClosedRange<Int>
  /// The position of the operand that is a key or a prefix. That operand may start with a single dash.
  var keyPosition: Int?
  var flags: Set<String> = []
  var valueOptions: Set<String> = []
  /// Runs the command. Returns true for exit status 0, and false for 1.
  let run: @Sendable (Arguments, Console) throws -> Bool

  static let all: [Command] = [
    .put, .get, .list, .delete, .watch, .dump, .models, .convert, .verify, .copy, .move, .diff, .export, .import,
    .backup, .compact, .rewrite, .stats, .keygen, .backends, .completions, .manual,
  ]

  var name: String { String(usage.prefix { $0 != " " }) }

  static func named(_ name: String) throws -> Command {
    if let command = all.first(where: { $0.name == name }) { return command }
    // Quote the word only if it looks like a command's name, since it may be a URL with a password.
    let shown = name.allSatisfy { $0.isLetter || $0 == "-" } ? " \"\(name)\"" : ""
    throw UsageError(message: "unknown command\(shown); the commands are \(all.map(\.name).joined(separator: ", "))")
  }

  var help: String {
    let paragraphs = [
      "Usage: archivectl \(usage)", summary + ".", details,
      "Examples:\n" + examples.map { "  archivectl \($0)" }.joined(separator: "\n"),
    ]
    return paragraphs.filter { !$0.isEmpty }.joined(separator: "\n\n")
  }

  static var overview: String {
    """
    Usage: archivectl COMMAND [ARGUMENTS]

    It \(purpose).

    \(all.map { "  " + $0.name.padding(toLength: 13, withPad: " ", startingAt: 0) + $0.summary }.joined(separator: "\n"))

    \(generalHelp)
    """
  }

  static var purpose: String { "inspects and moves keyed archives, property lists and the stores that hold them" }

  static var generalHelp: String {
    """
    A URL names a store, as in lmdb:///var/lib/app. A bare path is a directory of files.
    In place of any URL, @FILE names the app's configuration file.
    For trusted data that exceeds a limit, every command takes --max-size BYTES and --max-expansion VALUES.
    archivectl help COMMAND shows its arguments and examples; archivectl --version, the version.
    Exit status: 0, 1 for a failure or a missing key, 2 for wrong usage.
    """
  }
}
