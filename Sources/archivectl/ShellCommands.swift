extension Command {
  static let completions = Command(
    usage: "completions bash|zsh|fish", summary: "Print a shell's completion script",
    examples: ["completions bash > ~/.local/share/bash-completion/completions/archivectl"], operandCount: 1...1
  ) { arguments, console in
    guard let script = ["bash": bashScript, "zsh": zshScript, "fish": fishScript][arguments[0]] else {
      throw UsageError(message: "the shell must be bash, zsh or fish", command: try named("completions"))
    }
    try console.lines(script)
    return true
  }

  static let manual = Command(
    usage: "manual", summary: "Print the manual page", examples: ["manual | man -l -"], operandCount: 0...0
  ) { _, console in
    func roff(_ text: String) -> String {
      text.split(separator: "\n").map {
        "\\&" + $0.replacing("\\", with: "\\e").replacing("-", with: "\\-").replacing("'", with: "\\(aq")
      }
      .joined(separator: "\n.br\n")
    }
    var page = [
      ".TH ARCHIVECTL 1 \"\" \"archivectl \(Main.version)\"", ".SH NAME", "archivectl \\- " + purpose, ".SH SYNOPSIS",
      ".B archivectl", "COMMAND [ARGUMENTS]", ".SH DESCRIPTION", roff(generalHelp), ".SH COMMANDS",
    ]
    for command in all {
      page += [".TP", ".B " + roff(command.usage), roff(command.summary + ".\n" + command.details)]
      page += [".IP", ".nf", roff(command.examples.map { "$ archivectl " + $0 }.joined(separator: "\n")), ".fi"]
    }
    try console.lines(page.joined(separator: "\n"))
    return true
  }

  private var optionNames: [String] {
    (flags.union(valueOptions).union(Arguments.limitOptions.keys) + ["--help"]).sorted()
  }

  /// The fixed words that the command accepts, taken from the parts of its usage that have the form `a|b`.
  private var choices: [String] {
    usage.split(separator: " ").filter { $0.count > 1 && $0.contains("|") }.flatMap {
      $0.split(separator: "|").map(String.init)
    }
  }

  private static var bashScript: String {
    """
    _archivectl() {
      local words
      case $COMP_CWORD,${COMP_WORDS[1]},$2 in
        1,* | 2,help,*) words='help \(all.map(\.name).joined(separator: " "))' ;;
    \(all.map { "    *,\($0.name),-*) words='\($0.optionNames.joined(separator: " "))' ;;" }.joined(separator: "\n"))
    \(all.filter { !$0.choices.isEmpty }.map { "    [23],\($0.name),*) words='\($0.choices.joined(separator: " "))' ;;" }.joined(separator: "\n"))
      esac
      COMPREPLY=($(compgen -W "$words" -- "$2"))
    }
    complete -o default -F _archivectl archivectl
    """
  }

  private static var zshScript: String {
    """
    #compdef archivectl
    if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
      local -a commands=(\(all.map { "\"\($0.name):\($0.summary)\"" }.joined(separator: " ")))
      _describe command commands
    else
      case $words[2] in
    \(all.map { "    \($0.name)) compadd -- \(($0.optionNames + $0.choices).joined(separator: " ")) ;;" }.joined(separator: "\n"))
      esac
      _files
    fi
    """
  }

  private static var fishScript: String {
    all.flatMap { command in
      let inside = "complete -c archivectl -n '__fish_seen_subcommand_from \(command.name)'"
      return ["complete -c archivectl -f -n __fish_use_subcommand -a \(command.name) -d \"\(command.summary)\""]
        + command.optionNames.map { "\(inside) -l \($0.dropFirst(2))" } + command.choices.map { "\(inside) -a \($0)" }
    }.joined(separator: "\n")
  }
}
