import Foundation

/// A terminal that delivers each key press without waiting for a whole line, and redraws the whole screen.
struct Terminal {
  enum Key: Equatable {
    case character(Character)
    case up, down, left, right, enter, escape, backspace, interrupt
  }

  private var originalMode = termios()

  private static let specialKeys: [Substring: Key] = [
    "\u{1B}[A": .up, "\u{1B}[B": .down, "\u{1B}[C": .right, "\u{1B}[D": .left, "\u{1B}": .escape, "\n": .enter,
    "\u{7F}": .backspace, "\u{8}": .backspace, "\u{3}": .interrupt, "\u{4}": .interrupt,
  ]

  /// Turns off the terminal's line editing and echo. Returns nil if standard input is not a terminal.
  init?() {
    guard tcgetattr(STDIN_FILENO, &originalMode) == 0 else { return nil }
    var mode = originalMode
    // Without ISIG, Ctrl-C arrives as a key instead of killing the program, which can then restore the terminal's mode.
    mode.c_lflag &= ~tcflag_t(ICANON | ECHO | ISIG)
    tcsetattr(STDIN_FILENO, TCSANOW, &mode)
  }

  func restore() {
    var mode = originalMode
    tcsetattr(STDIN_FILENO, TCSANOW, &mode)
  }

  var keys: AsyncStream<Key> {
    AsyncStream { continuation in
      Thread.detachNewThread {
        while case let bytes = FileHandle.standardInput.availableData, !bytes.isEmpty {
          for key in Self.keys(in: String(decoding: bytes, as: UTF8.self)) { continuation.yield(key) }
        }
        continuation.finish()
      }
    }
  }

  func show(_ lines: [String]) {
    let clearScreen = "\u{1B}[H\u{1B}[J"
    FileHandle.standardOutput.write(Data((clearScreen + Self.plainText(of: lines) + "\n").utf8))
  }

  /// Joins lines, and replaces their control characters with spaces. Titles are untrusted, and must not be able to send
  /// commands to the terminal.
  static func plainText(of lines: [String]) -> String {
    lines.map { $0.components(separatedBy: .controlCharacters).joined(separator: " ") }.joined(separator: "\n")
  }

  /// Splits input into keys, each of which is one character or an escape sequence. Unknown sequences are dropped.
  private static func keys(in text: String) -> [Key] {
    text.matches(of: /\e\[[0-9;]*.|\eO.|(?s)./).compactMap { match in
      if let special = specialKeys[match.output] { return special }
      return match.output.count == 1 ? match.output.first.map(Key.character) : nil
    }
  }
}
