import ArchiveKit

@main
enum Main {
  static let version = "1.1.0"

  static func main() {
    // A closed pipe then shows as an error from write, which ends the output quietly.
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

  /// `CommandLine.arguments` would repair what is not UTF-8, and so make one key of two.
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
        // For a dump, JSON is the form of the data. Elsewhere it is a report, and a script wants one of a failure too.
        try console.json(["error": Outcome.Problem(error)])
        try console.flush()
        throw error
      }
    }
    return true
  }
}
