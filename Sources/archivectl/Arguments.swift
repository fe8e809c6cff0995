import ArchiveKit

/// A mistake in the command line. The tool prints the usage of `command`, if that is set, and exits with status 2.
struct UsageError: Error {
  let message: String
  var command: Command?
}

/// The parsed operands and options that follow a command's name. Every word after `--` is an operand.
struct Arguments {
  private var operands: [String] = []
  private var options: [String: String] = [:]
  private(set) var limits = ArchiveLimits()

  static var limitOptions: [String: WritableKeyPath<ArchiveLimits, Int>] {
    ["--max-size": \.maxSize, "--max-expansion": \.maxExpansion]
  }

  /// Parses the words for a command. Returns nil if they ask for help, and throws a `UsageError` if they are wrong.
  init?(_ words: ArraySlice<String>, for command: Command) throws {
    var rest = words
    while let word = rest.popFirst() {
      let name = String(word.prefix { $0 != "=" })
      if word == "--" {
        operands += exchange(&rest, with: [])
      } else if word == "--help" || word == "-h" {
        return nil
      } else if command.flags.contains(word) {
        options[word] = ""
      } else if command.valueOptions.contains(name) || Self.limitOptions[name] != nil {
        options[name] = name == word ? rest.popFirst() ?? "" : String(word.dropFirst(name.count + 1))
      } else if word.hasPrefix("--") || (word.hasPrefix("-") && word != "-" && operands.count != command.keyPosition) {
        throw UsageError(message: "\(command.name) has no option \(name)", command: command)
      } else {
        operands.append(word)
      }
    }
    guard command.operandCount.contains(operands.count) else {
      let problem = operands.count < command.operandCount.lowerBound ? "few" : "many"
      throw UsageError(message: "too \(problem) arguments", command: command)
    }
    for (name, limit) in Self.limitOptions {
      guard let text = options[name] else { continue }
      guard let number = Int32(text), number > 0 else {
        throw UsageError(message: "\(name) must be a number from 1 to \(Int32.max)", command: command)
      }
      limits[keyPath: limit] = Int(number)
    }
  }

  subscript(position: Int) -> String { operands[position] }

  func optional(_ position: Int) -> String? { operands.dropFirst(position).first }

  func has(_ flag: String) -> Bool { options[flag] != nil }

  func value(of option: String) -> String? { options[option] }
}
