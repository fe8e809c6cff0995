import ArchiveKit

/// The entry point of `archivectl`. It runs one `Command`, and turns the outcome into an exit status.
@main
enum Main {
  static let version = "1.2.0"

  static func main() {
    // With SIGPIPE ignored, a write to a closed pipe fails with EPIPE, on which `Console` quietly ends the output.
    signal(SIGPIPE, SIG_IGN)
    let console = Console()
    do {
      let isSuccess = try run(words(), console: console)
      try console.flush()
      exit(isSuccess ? 0 : 1)
    } catch let error as UsageError {
      console.note("archivectl: \(error.message)")
      console.note(error.command.map { "Usage: archivectl \($0.usage)" } ?? "Run archivectl --help for the commands.")
      exit(2)
    } catch {
      console.note(error, prefix: "archivectl: ")
      exit(1)
    }
  }

  /// Returns the arguments, and refuses any that is not UTF-8.
  ///
  /// `CommandLine.arguments` would replace the invalid bytes, which could turn two different keys into the same one.
  private static func words() throws -> [String] {
    try (1..<max(1, Int(CommandLine.argc))).map { position in
      guard let word = CommandLine.unsafeArgv[position].flatMap({ String(validatingCString: $0) }) else {
        throw UsageError(
          message: "argument \(position) is not UTF-8; a file of such a name can come from standard input")
      }
      return word
    }
  }

  private static func run(_ words: [String], console: Console) throws -> Bool {
    switch (words.first, words.dropFirst().first) {
    case (nil, _): throw UsageError(message: "a command is missing")
    case ("--version", _): try console.line("archivectl \(version)")
    case ("help", let name?): try console.lines(Command.named(name).help)
    case ("help", _), ("--help", _), ("-h", _): try console.lines(Command.overview)
    case (let name?, _):
      let command = try Command.named(name)
      guard let arguments = try Arguments(words.dropFirst(), for: command) else {
        try console.lines(command.help)
        break
      }
      do {
        return try command.run(arguments, console)
      } catch let error as ArchiveError where arguments.has("--json") && command.name != "dump" {
        // With --json, a script expects a JSON report of a failure too. `dump` is the exception: its --json selects the
        // format of the data, not of a report.
        try console.json(["error": Outcome.Problem(error)])
        try console.flush()
        throw error
      }
    }
    return true
  }
}
