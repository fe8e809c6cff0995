struct UsageError: Error {
  let message: String
  var command: Command?
}

/// The words after a command's name. After `--`, nothing is an option.
struct Arguments {
  private var operands: [String] = []
  private var options: [String: String] = [:]

  /// Nil if help was asked for.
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
      } else if command.valueOptions.contains(name) {
        options[name] = name == word ? rest.popFirst() : String(word.dropFirst(name.count + 1))
      } else if word.hasPrefix("--") {
        throw UsageError(message: "\(command.name) has no option \(name)", command: command)
      } else {
        operands.append(word)
      }
    }
    guard command.operandCount.contains(operands.count) else {
      let problem = operands.count < command.operandCount.lowerBound ? "few" : "many"
      throw UsageError(message: "too \(problem) arguments", command: command)
    }
  }

  subscript(position: Int) -> String { operands[position] }

  func optional(_ position: Int) -> String? { operands.dropFirst(position).first }

  func has(_ flag: String) -> Bool { options[flag] != nil }

  func value(of option: String) -> String? { options[option] }
}
