/// A position in UTF-8 text, with the scanning and error reporting that the XML and OpenStep readers share.
struct TextCursor {
  let bytes: ByteView
  var position = 0

  init(_ bytes: ByteView) { self.bytes = bytes }

  var isAtEnd: Bool { position >= bytes.count }

  /// The byte at the cursor, or zero at the end of the text.
  @inline(__always)
  var current: UInt8 { bytes.peek(position) }

  @inline(__always)
  mutating func skip(_ literal: StaticString) -> Bool {
    guard bytes.matches(literal, at: position) else { return false }
    position &+= literal.utf8CodeUnitCount
    return true
  }

  @inline(__always)
  mutating func skip(byte: Unicode.Scalar) -> Bool {
    guard current == UInt8(ascii: byte) else { return false }
    position &+= 1
    return true
  }

  /// Moves past the next occurrence of `literal` and returns true. If there is none, moves to the end and returns
  /// false.
  mutating func skip(past literal: StaticString) -> Bool {
    while !isAtEnd {
      if skip(literal) { return true }
      position += 1
    }
    return false
  }

  @inline(__always)
  mutating func skipSpace() {
    while current.isSpace { position &+= 1 }
  }

  /// Moves past a run of digits and returns it. The result is empty if the cursor is not at a digit.
  @inline(__always)
  mutating func digits(radix: UInt8 = 10, atMost limit: Int = .max) -> String {
    let start = position
    while position &- start < limit, current.digit(radix: radix) != nil { position &+= 1 }
    return String(decoding: text(from: start).buffer, as: UTF8.self)
  }

  @inline(__always)
  func text(from start: Int) -> ByteView { bytes.slice(start, count: position &- start) }

  func place(of offset: Int) -> String {
    var line = 1
    var column = 1
    for index in 0..<min(offset, bytes.count) {
      if bytes[index] == 10 || (bytes[index] == 13 && bytes.peek(index + 1) != 10) {
        line = line + 1
        column = 1
      } else if !UTF8.isContinuation(bytes[index]) {
        column += 1
      }
    }
    return "at line \(line), column \(column)"
  }

  @inline(never)
  func error(_ what: String, at offset: Int? = nil, remedy: String? = nil) -> ArchiveError {
    ArchiveError(.corrupt, "\(what), \(place(of: offset ?? position))", remedy: remedy)
  }

  /// An error saying that `what` was expected at the cursor.
  func expected(_ what: String) -> ArchiveError {
    error(isAtEnd ? "the file is truncated: expected \(what)" : "expected \(what)")
  }

  @inline(__always)
  func validated(_ text: ByteView, at offset: Int) throws -> String {
    guard let string = text.string else {
      throw error("text is not valid UTF-8", at: offset, remedy: "Save the file as UTF-8, or declare its encoding.")
    }
    return string
  }
}

extension UInt8 {
  @inline(__always)
  var isSpace: Bool { self == 32 || self &- 9 < 5 }

  @inline(__always)
  func digit(radix: UInt8) -> UInt8? {
    let value = self &- 48 < 10 ? self &- 48 : (self | 32) &- 97 < 6 ? (self | 32) &- 87 : 255
    return value < radix ? value : nil
  }
}
