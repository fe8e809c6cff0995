import Foundation

/// Reads the tokens of an old-style (OpenStep) text plist for `OpenStepReader`.
struct OpenStepScanner {
  var cursor: TextCursor

  /// The upper half of the NeXTSTEP character set, which octal escapes from 0o200 on refer to.
  private static let nextStepCharacters = Array(
    ("\u{A0}ÀÁÂÃÄÅÇÈÉÊËÌÍÎÏÐÑÒÓÔÕÖÙÚÛÜÝÞµ×÷©¡¢£⁄¥ƒ§¤’“«‹›ﬁﬂ®–†‡·¦¶•‚„”»…‰¬"
      + "¿¹ˋ´ˆ˜¯˘˙¨²˚¸³˝˛ˇ—±¼½¾àáâãäåçèéêëìÆíªîïðñŁØŒºòóôõöæùúûıüýłøœßþÿ").unicodeScalars)

  /// Skips white space and comments.
  mutating func skipFiller() throws {
    while true {
      cursor.skipSpace()
      if cursor.skip("//") {
        while !cursor.isAtEnd, cursor.current != 10, cursor.current != 13 { cursor.position += 1 }
      } else if cursor.skip("/*") {
        guard cursor.skip(past: "*/") else { throw cursor.expected("the end of a comment") }
      } else if let scalar = wideScalar, scalar.properties.isWhitespace || scalar == "\u{FEFF}" {
        cursor.position += UTF8.width(scalar)
      } else {
        return
      }
    }
  }

  mutating func skip(_ punctuation: Unicode.Scalar) throws -> Bool {
    try skipFiller()
    return cursor.skip(byte: punctuation)
  }

  mutating func string() throws -> String {
    let start = cursor.position
    let quote = Unicode.Scalar(cursor.current)
    guard cursor.skip(byte: "\"") || cursor.skip(byte: "'") else {
      while Self.isUnquoted(cursor.current), try !endsWord() { cursor.position += 1 }
      guard cursor.position > start else { throw cursor.expected("a value") }
      return try cursor.validated(cursor.text(from: start), at: start)
    }
    var text = Buffer<UInt8>()
    while !cursor.skip(byte: quote) {
      let isEscaped = cursor.skip(byte: "\\")
      guard !cursor.isAtEnd else { throw cursor.error("a quote is never closed", at: start) }
      if isEscaped, let scalar = try escape() {
        text.append(scalar: scalar)
      } else {
        text.append(cursor.current)
        cursor.position += 1
      }
    }
    return try cursor.validated(text.view, at: start)
  }

  /// The non-ASCII character at the cursor, or nil if the cursor is at ASCII or at invalid UTF-8.
  private var wideScalar: Unicode.Scalar? {
    guard cursor.current >= 0xC2 else { return nil }
    var bytes = cursor.bytes.buffer[cursor.position...].makeIterator()
    var decoder = UTF8()
    return if case .scalarValue(let scalar) = decoder.decode(&bytes) { scalar } else { nil }
  }

  /// Whether the cursor is at non-ASCII white space, which ends an unquoted word. Throws for a typographic quotation
  /// mark or an invisible character, which word processors insert and which would become part of a key unnoticed.
  private func endsWord() throws -> Bool {
    guard let scalar = wideScalar else { return false }
    if scalar.properties.isWhitespace || scalar == "\u{FEFF}" { return true }
    let isInvisible = scalar.properties.generalCategory == .format && !scalar.properties.isJoinControl
    guard isInvisible || scalar.properties.isQuotationMark else { return false }
    throw cursor.error(
      "\(scalar.properties.name?.lowercased() ?? "a special character") stands outside quotes",
      remedy: "Remove it, or use straight quotation marks.")
  }

  /// Reads the value that follows `<`: hexadecimal data, GNUstep's base64 `<[aGk=]>`, or a typed value such as
  /// `<*I87>`.
  mutating func bracketedValue() throws -> PlistValue {
    let start = cursor.position
    guard cursor.skip(past: ">") else { throw cursor.expected(">") }
    let body = cursor.bytes.slice(start, count: cursor.position - 1 - start)
    do throws(ScalarText.Problem) {
      if body.count >= 2, body[0] == UInt8(ascii: "["), body[body.count - 1] == UInt8(ascii: "]") {
        return .data(try ScalarText.data(body.slice(1, count: body.count - 2)))
      }
      guard body.count >= 2, body[0] == UInt8(ascii: "*") else { return .data(try Self.hexadecimal(body)) }
      let text = body.slice(2, count: body.count - 2)
      switch body[1] {
      case UInt8(ascii: "I"): return try ScalarText.integer(text)
      case UInt8(ascii: "R"): return .real(try ScalarText.real(text))
      case UInt8(ascii: "D"): return .date(try ScalarText.date(text))
      case UInt8(ascii: "B") where text.count == 1 && (text[0] == UInt8(ascii: "Y") || text[0] == UInt8(ascii: "N")):
        return .bool(text[0] == UInt8(ascii: "Y"))
      default: throw ScalarText.Problem(cause: "a typed value is unknown")
      }
    } catch {
      throw cursor.error(error.cause, at: start, remedy: error.remedy)
    }
  }

  private static func hexadecimal(_ text: ByteView) throws(ScalarText.Problem) -> Data {
    let digits = text.buffer.filter { !$0.isSpace }
    var data = Data(capacity: digits.count / 2)
    for index in stride(from: 0, to: digits.count, by: 2) {
      guard index + 1 < digits.count, let high = digits[index].digit(radix: 16),
        let low = digits[index + 1].digit(radix: 16)
      else { throw ScalarText.Problem(cause: "data is not pairs of hexadecimal digits") }
      data.append(high << 4 | low)
    }
    return data
  }

  /// Reads the escape sequence after a backslash. Returns nil, without moving, if the next character stands for itself.
  private mutating func escape() throws -> Unicode.Scalar? {
    let start = cursor.position
    var value: UInt32
    if cursor.current.digit(radix: 8) != nil {
      value = number(radix: 8, digits: 3) & 0xFF
      let extended = Int(value) - 0x80
      if extended >= 0 { return Self.nextStepCharacters.dropFirst(extended).first ?? "\u{FFFD}" }
    } else if cursor.bytes.peek(start + 1).digit(radix: 16) != nil, cursor.skip(byte: "U") || cursor.skip(byte: "u") {
      value = number(radix: 16, digits: 4)
      let end = cursor.position
      let joined = Unicode.Scalar.joining(
        value, cursor.skip("\\U") || cursor.skip("\\u") ? number(radix: 16, digits: 4) : nil)
      if let joined { value = joined } else { cursor.position = end }
    } else {
      guard let control = "abtnvfr".utf8.enumerated().first(where: { $1 == cursor.current }) else { return nil }
      cursor.position += 1
      value = UInt32(7 + control.offset)
    }
    return Unicode.Scalar(replacingSurrogate: value)
  }

  private mutating func number(radix: UInt8, digits: Int) -> UInt32 {
    UInt32(cursor.digits(radix: radix, atMost: digits), radix: Int(radix)) ?? 0
  }

  private static func isUnquoted(_ byte: UInt8) -> Bool {
    byte >= 0x80 || (byte | 32) &- 97 < 26 || byte &- 48 < 10 || "_$/:.-+".utf8.contains(byte)
  }
}
