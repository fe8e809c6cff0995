import Foundation

/// Parses the numbers, dates and data of the text formats, and formats their dates.
enum ScalarText {
  /// The reason why some text is not a valid scalar. The reader turns it into an `ArchiveError` with the position.
  struct Problem: Error {
    let cause: String
    var remedy: String?
  }

  @inline(__always)
  static func integer(_ text: ByteView) throws(Problem) -> PlistValue {
    var cursor = TextCursor(text)
    cursor.skipSpace()
    let isNegative = cursor.skip(byte: "-")
    if !isNegative { _ = cursor.skip(byte: "+") }
    cursor.skipSpace()
    let radix: UInt8 = cursor.skip("0x") || cursor.skip("0X") ? 16 : 10
    let digits = cursor.digits(radix: radix)
    guard !digits.isEmpty else { throw malformed("an integer", text) }
    guard let magnitude = UInt64(digits, radix: Int(radix)) else { throw tooLarge }
    cursor.skipSpace()
    guard cursor.isAtEnd else { throw malformed("an integer", text) }
    guard isNegative else { return PlistValue(unsigned: magnitude) }
    guard magnitude <= Int64.min.magnitude else { throw tooLarge }
    return .integer(Int64(truncatingIfNeeded: 0 &- magnitude))
  }

  static func real(_ text: ByteView) throws(Problem) -> Double {
    var start = 0
    var end = text.count
    while start < end, text[start].isSpace { start += 1 }
    while start < end, text[end - 1].isSpace { end -= 1 }
    let trimmed = text.slice(start, count: end - start)
    guard !trimmed.buffer.contains(0), let value = trimmed.string.flatMap(Double.init) else {
      throw malformed("a real", text)
    }
    return value
  }

  /// Decodes base64, which may contain white space, lack its padding, or consist of several padded pieces.
  static func data(_ text: ByteView) throws(Problem) -> Data {
    var data = Data()
    var pending = Data()
    func decodePending() throws(Problem) {
      // Pad the last group with "A", which stands for zero bits, and drop the extra bytes after decoding.
      let missing = (4 - pending.count % 4) % 4
      let groups = exchange(&pending, with: Data()) + Data(repeating: UInt8(ascii: "A"), count: missing)
      guard let bytes = Data(base64Encoded: groups) else { throw Problem(cause: "data is not valid base64") }
      guard missing < 3 else { throw Problem(cause: "base64 data is truncated") }
      data += bytes.dropLast(missing)
    }
    if text.count > Self.base64Step { data.reserveCapacity(text.count / 4 * 3 + 3) }
    for start in stride(from: 0, to: text.count, by: Self.base64Step) {
      // Foundation's option to skip white space would also skip stray characters, which mean damage.
      let step = text.slice(start, count: min(Self.base64Step, text.count - start)).buffer.filter { !$0.isSpace }
      for (position, piece) in step.split(separator: UInt8(ascii: "="), omittingEmptySubsequences: false).enumerated() {
        if position > 0, !pending.isEmpty { try decodePending() }
        pending.append(contentsOf: piece)
      }
      let rest = Data(pending.suffix(pending.count % 4))
      pending.removeLast(rest.count)
      if !pending.isEmpty { try decodePending() }
      pending = rest
    }
    if !pending.isEmpty { try decodePending() }
    return data
  }

  /// Base64 is decoded in chunks of this many bytes, to avoid a copy of the whole text.
  private static var base64Step: Int { 1 << 16 }

  /// Reads ISO 8601 in the proleptic Gregorian calendar. The time, its seconds and the zone are optional.
  static func date(_ text: ByteView) throws(Problem) -> Date {
    let problem = Problem(cause: "a date is not a valid ISO 8601 date", remedy: "Write it as 2001-12-31T23:59:59Z.")
    var cursor = TextCursor(text)
    func number(digits: ClosedRange<Int> = 2...2, in range: ClosedRange<Int>) throws(Problem) -> Int {
      let run = cursor.digits(atMost: digits.upperBound)
      guard digits.contains(run.utf8.count), let value = Int(run), range.contains(value) else { throw problem }
      return value
    }
    cursor.skipSpace()
    // A year of fewer than four digits could be a day or a month, so accept it only in Foundation's own spelling, which
    // ends in "Z".
    let digits = text.buffer.last == UInt8(ascii: "Z") ? 1...6 : 4...6
    let year =
      cursor.skip(byte: "-") ? try -number(digits: 1...6, in: 0...999_999) : try number(digits: digits, in: 0...999_999)
    guard cursor.skip(byte: "-") else { throw problem }
    let month = try number(in: 1...12)
    guard cursor.skip(byte: "-") else { throw problem }
    let day = try number(in: 1...31)
    guard var seconds = midnight(year: year, month: month, day: day) else { throw problem }
    var fraction = 0.0
    let hasTime = cursor.skip(byte: "T") || cursor.skip(byte: "t")
    if hasTime || (cursor.skip(byte: " ") && cursor.current.digit(radix: 10) != nil) {
      seconds += cursor.skip("24:00:00") ? 86_400 : try number(in: 0...23) * 3600
      if cursor.skip(byte: ":") { seconds += try number(in: 0...59) * 60 }
      if cursor.skip(byte: ":") {
        seconds += try number(in: 0...60)
        if cursor.skip(byte: ".") || cursor.skip(byte: ",") {
          let decimals = cursor.digits()
          guard !decimals.isEmpty, let value = Double("0." + decimals) else { throw problem }
          fraction = value
        }
      }
    }
    cursor.skipSpace()
    let sign = cursor.skip(byte: "+") ? 1 : cursor.skip(byte: "-") ? -1 : 0
    if sign == 0 {
      _ = cursor.skip(byte: "Z") || cursor.skip(byte: "z")
    } else {
      seconds -= try sign * number(in: 0...23) * 3600
      if cursor.skip(byte: ":") || cursor.current.digit(radix: 10) != nil {
        seconds -= try sign * number(in: 0...59) * 60
      }
    }
    cursor.skipSpace()
    guard cursor.isAtEnd else { throw problem }
    return Date(timeIntervalSinceReferenceDate: Double(seconds) + fraction)
  }

  /// The date in ISO 8601, or nil unless it is a whole second in the years 0 to 9999.
  static func text(of date: Date) -> String? {
    guard let seconds = Int(exactly: date.timeIntervalSinceReferenceDate) else { return nil }
    let (cycles, rest) = seconds.quotientAndRemainder(dividingBy: cycle.seconds)
    let nearby = Date(timeIntervalSinceReferenceDate: Double(rest)).formatted(.iso8601)
    guard let nearbyYear = Int(nearby.prefix(4)) else { return nil }
    let year = nearbyYear + cycles * cycle.years
    guard (0...9999).contains(year) else { return nil }
    return String(repeating: "0", count: 4 - String(year).count) + String(year) + nearby.dropFirst(4)
  }

  /// The period after which the Gregorian calendar repeats. Foundation's calendar is Julian before 1582 and has no year
  /// 0, so dates are shifted by whole cycles to within one cycle of 2001 before Foundation converts them.
  private static let cycle = (years: 400, seconds: 146_097 * 86_400)

  private static let calendar = {
    var calendar = Calendar(identifier: .gregorian)
    calendar.timeZone = .gmt
    return calendar
  }()

  /// Seconds from 2001 to the start of a day, or nil if the month has no such day.
  private static func midnight(year: Int, month: Int, day: Int) -> Int? {
    let (cycles, rest) = (year - 2001).quotientAndRemainder(dividingBy: cycle.years)
    guard let nearby = calendar.date(from: DateComponents(year: 2001 + rest, month: month, day: day)),
      calendar.component(.day, from: nearby) == day
    else { return nil }
    return Int(nearby.timeIntervalSinceReferenceDate) + cycles * cycle.seconds
  }

  private static var tooLarge: Problem { Problem(cause: "an integer does not fit 64 bits") }

  private static func malformed(_ what: String, _ text: ByteView) -> Problem {
    if text.buffer.contains(UInt8(ascii: ",")) {
      return Problem(
        cause: "\(what) has a comma, which could be a decimal comma or a thousands separator",
        remedy: "Write it with a decimal point and no separators.")
    }
    return Problem(cause: text.buffer.allSatisfy(\.isSpace) ? "\(what) is empty" : "\(what) is not a plain number")
  }
}

extension PlistValue {
  /// Formats a date for display, in ISO 8601 with microseconds if it has any. A date outside the years 0 to 9999 is
  /// shown as seconds from 2001.
  package static func displayText(of date: Date) -> String {
    let seconds = date.timeIntervalSinceReferenceDate
    let whole = seconds.rounded(.down)
    guard let text = ScalarText.text(of: Date(timeIntervalSinceReferenceDate: whole)) else {
      return "\(seconds) s from 2001"
    }
    let microseconds = min(Int(((seconds - whole) * 1e6).rounded()), 999_999)
    return microseconds == 0 ? text : "\(text.dropLast()).\(String(1_000_000 + microseconds).dropFirst())Z"
  }
}
