import Foundation

/// Numbers and dates as the text formats spell them.
enum ScalarText {
  /// Why some text is no valid scalar. The reader adds the place.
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
    let start = cursor.position
    var magnitude: UInt64 = 0
    while let digit = cursor.current.digit(radix: radix) {
      let shifted = magnitude.multipliedReportingOverflow(by: UInt64(radix))
      let sum = shifted.partialValue.addingReportingOverflow(UInt64(digit))
      guard !shifted.overflow, !sum.overflow else { throw tooLarge }
      magnitude = sum.partialValue
      cursor.position &+= 1
    }
    let hasDigits = cursor.position > start
    cursor.skipSpace()
    guard hasDigits, cursor.isAtEnd else { throw malformed("an integer", text) }
    guard isNegative else { return PlistValue(unsigned: magnitude) }
    guard magnitude <= Int64.min.magnitude else { throw tooLarge }
    return .integer(Int64(truncatingIfNeeded: 0 &- magnitude))
  }

  static func real(_ text: ByteView) throws(Problem) -> Double {
    var (start, end) = (0, text.count)
    while start < end, text[start].isSpace { start += 1 }
    while start < end, text[end - 1].isSpace { end -= 1 }
    let trimmed = text.slice(start, count: end - start)
    guard !trimmed.buffer.contains(0), let value = trimmed.string.flatMap(Double.init) else {
      throw malformed("a real", text)
    }
    return value
  }

  /// Reads ISO 8601 in the proleptic Gregorian calendar. The time, its seconds and the zone are optional.
  static func date(_ text: ByteView) throws(Problem) -> Date {
    let problem = Problem(cause: "a date is not a valid ISO 8601 date", remedy: "Write it as 2001-12-31T23:59:59Z.")
    var cursor = TextCursor(text)
    func number(digits: ClosedRange<Int> = 2...2, in range: ClosedRange<Int>) throws(Problem) -> Int {
      var (value, count) = (0, 0)
      while count < digits.upperBound, let digit = cursor.current.digit(radix: 10) {
        (value, count) = (value * 10 + Int(digit), count + 1)
        cursor.position += 1
      }
      guard digits.contains(count), range.contains(value) else { throw problem }
      return value
    }
    cursor.skipSpace()
    // Outside Foundation's own spelling, a short first number could be a day or a month.
    let digits = text.buffer.last == .ascii("Z") ? 1...6 : 4...6
    let year =
      cursor.skip(byte: "-") ? try -number(digits: 1...6, in: 0...999_999) : try number(digits: digits, in: 0...999_999)
    guard cursor.skip(byte: "-") else { throw problem }
    let month = try number(in: 1...12)
    guard cursor.skip(byte: "-") else { throw problem }
    let monthStart = days(year: year, month: month)
    let day = try number(in: 1...days(year: year, month: month + 1) - monthStart)
    var seconds = (monthStart + day - 1) * 86_400
    var fraction = 0.0
    let hasTime = cursor.skip(byte: "T") || cursor.skip(byte: "t")
    if hasTime || (cursor.skip(byte: " ") && cursor.current.digit(radix: 10) != nil) {
      seconds += cursor.skip("24:00:00") ? 86_400 : try number(in: 0...23) * 3600
      if cursor.skip(byte: ":") { seconds += try number(in: 0...59) * 60 }
      if cursor.skip(byte: ":") {
        seconds += try number(in: 0...60)
        if cursor.skip(byte: ".") || cursor.skip(byte: ",") {
          let start = cursor.position
          while cursor.current.digit(radix: 10) != nil { cursor.position += 1 }
          guard cursor.position > start, let value = cursor.text(from: start).string.flatMap({ Double("0." + $0) })
          else { throw problem }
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

  /// Nil unless the date is a whole second in the years 0 to 9999.
  static func text(of date: Date) -> String? {
    guard let seconds = Int(exactly: date.timeIntervalSinceReferenceDate),
      (days(year: 0, month: 1) * 86_400..<days(year: 10_000, month: 1) * 86_400).contains(seconds)
    else { return nil }
    let day = floorDivide(seconds, 86_400)
    var year = 2002 + floorDivide(day * 400, 146_097)
    while days(year: year, month: 1) > day { year -= 1 }
    var month = 12
    while days(year: year, month: month) > day { month -= 1 }
    let time = seconds - day * 86_400
    func two(_ value: Int) -> String { value < 10 ? "0\(value)" : "\(value)" }
    return "\(two(year / 100))\(two(year % 100))-\(two(month))-\(two(day - days(year: year, month: month) + 1))"
      + "T\(two(time / 3600)):\(two(time / 60 % 60)):\(two(time % 60))Z"
  }

  /// Days from 2001-01-01 to the first of a month, which may be 13.
  private static func days(year: Int, month: Int) -> Int {
    let whole = year - 2001
    let isLeap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
    let beforeMonth = (367 * month - 362) / 12 - (month <= 2 ? 0 : isLeap ? 1 : 2)
    return whole * 365 + floorDivide(whole, 4) - floorDivide(whole, 100) + floorDivide(whole, 400) + beforeMonth
  }

  private static func floorDivide(_ value: Int, _ divisor: Int) -> Int {
    value / divisor - (value % divisor < 0 ? 1 : 0)
  }

  private static var tooLarge: Problem { Problem(cause: "an integer does not fit 64 bits") }

  private static func malformed(_ what: String, _ text: ByteView) -> Problem {
    if text.buffer.contains(.ascii(",")) {
      return Problem(
        cause: "\(what) has a comma, which could be a decimal comma or a thousands separator",
        remedy: "Write it with a decimal point and no separators.")
    }
    return Problem(cause: text.buffer.allSatisfy(\.isSpace) ? "\(what) is empty" : "\(what) is not a plain number")
  }
}

extension PlistValue {
  /// ISO 8601 for a date of any precision, for display. Beyond the years 0 to 9999, its number of seconds.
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
