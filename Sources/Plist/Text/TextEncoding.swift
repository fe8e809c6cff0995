import Foundation

/// The Unicode encoding of a text plist, detected from its byte order mark or from the zeros among its first bytes.
struct TextEncoding {
  private var unitWidth = 1
  private var isBigEndian = false
  private var markLength = 0

  init(detecting bytes: ByteView) {
    guard bytes.count >= 2 else { return }
    let isLong = bytes.count >= 4
    switch (bytes[0], bytes[1], bytes.peek(2), bytes.peek(3)) {
    case (0xEF, 0xBB, 0xBF, _): markLength = 3
    case (0xFF, 0xFE, 0, 0) where isLong:
      unitWidth = 4
      markLength = 4
    case (0, 0, 0xFE, 0xFF):
      unitWidth = 4
      isBigEndian = true
      markLength = 4
    case (0xFF, 0xFE, _, _):
      unitWidth = 2
      markLength = 2
    case (0xFE, 0xFF, _, _):
      unitWidth = 2
      isBigEndian = true
      markLength = 2
    case (0, 0, 0, 1...):
      unitWidth = 4
      isBigEndian = true
    case (1..., 0, 0, 0) where isLong: unitWidth = 4
    case (0, 1..., _, _):
      unitWidth = 2
      isBigEndian = true
    case (1..., 0, _, _): unitWidth = 2
    default: break
    }
  }

  /// An iterator over the code units after the byte order mark.
  ///
  /// It is a named type because with an opaque iterator, Swift 6.3's optimiser loses the position between calls.
  struct Units {
    fileprivate let encoding: TextEncoding
    fileprivate let bytes: ByteView
    fileprivate var position: Int

    mutating func next() -> UInt32? {
      let start = position
      let width = encoding.unitWidth
      guard start + width <= bytes.count else { return nil }
      position += width
      return (0..<width).reduce(0) { $0 << 8 | UInt32(bytes[start + (encoding.isBigEndian ? $1 : width - 1 - $1)]) }
    }
  }

  func units(of bytes: ByteView) -> Units { Units(encoding: self, bytes: bytes, position: markLength) }

  /// Calls `body` with the text as UTF-8 without a byte order mark. Text that is UTF-8 already is not validated here,
  /// since the readers do that.
  static func withUTF8<Result>(_ bytes: ByteView, _ body: (ByteView) throws -> Result) throws -> Result {
    let encoding = TextEncoding(detecting: bytes)
    if encoding.unitWidth > 1 { return try ByteView.lending(encoding.transcode(bytes), to: body) }
    if encoding.markLength == 0, let text = try legacyText(bytes) { return try ByteView.lending(text, to: body) }
    return try body(bytes.slice(encoding.markLength, count: bytes.count - encoding.markLength))
  }

  private func transcode(_ bytes: ByteView) throws -> Data {
    let units = sequence(state: units(of: bytes)) { $0.next() }
    var utf8 = Buffer<UInt8>()
    var isValid = (bytes.count - markLength).isMultiple(of: unitWidth)
    if unitWidth == 2 {
      // An unpaired surrogate becomes U+FFFD.
      let halves = units.lazy.map(UInt16.init(truncatingIfNeeded:)).makeIterator()
      _ = Swift.transcode(halves, from: UTF16.self, to: UTF8.self, stoppingOnError: false) { utf8.append($0) }
    } else {
      let hadError = Swift.transcode(units, from: UTF32.self, to: UTF8.self, stoppingOnError: true) { utf8.append($0) }
      if hadError { isValid = false }
    }
    guard isValid else { throw ArchiveError(.corrupt, "the text is not valid UTF-\(unitWidth * 8)") }
    return utf8.takeData()
  }

  /// The text converted to UTF-8 if its XML declaration names a legacy encoding. Returns nil if it names none, or if
  /// the text is all ASCII and so needs no conversion.
  private static func legacyText(_ bytes: ByteView) throws -> Data? {
    guard let name = declaredEncoding(bytes), !name.hasPrefix("utf"), !name.hasSuffix("ascii"), !bytes.isASCII else {
      return nil
    }
    return try LegacyEncoding.utf8(of: bytes, declaredAs: name)
  }

  /// The encoding that the XML declaration names, in lower case and without punctuation, or nil if it names none.
  private static func declaredEncoding(_ bytes: ByteView) -> String? {
    var cursor = TextCursor(bytes)
    cursor.skipSpace()
    while cursor.skip("<!--"), cursor.skip(past: "-->") { cursor.skipSpace() }
    let start = cursor.position
    guard cursor.skip("<?xml"), cursor.skip(past: "?>") else { return nil }
    cursor = TextCursor(bytes.slice(start, count: cursor.position - start))
    guard cursor.skip(past: "encoding") else { return nil }
    let rest = cursor.bytes.buffer[cursor.position...]
    let quoted = rest.split(omittingEmptySubsequences: false) { $0 == UInt8(ascii: "\"") || $0 == UInt8(ascii: "'") }
    guard quoted.count > 2 else { return nil }
    return String(decoding: quoted[1].prefix(40), as: UTF8.self).lowercased().filter { $0.isLetter || $0.isNumber }
  }
}

extension Data {
  /// Converts text in any Unicode encoding to UTF-8 without a byte order mark.
  package func textAsUTF8() throws -> Data { try ByteView.lending(self) { try TextEncoding.withUTF8($0) { $0.data } } }
}

extension Unicode.Scalar {
  /// Creates the scalar for a code point, with U+FFFD in place of a surrogate.
  init?(replacingSurrogate value: UInt32) { self.init((0xD800..<0xE000).contains(value) ? 0xFFFD : value) }

  /// The code point of a surrogate pair, or nil if the two are not a pair. `low` is evaluated only if `high` is a high
  /// surrogate.
  static func joining(_ high: UInt32, _ low: @autoclosure () -> UInt32?) -> UInt32? {
    guard (0xD800..<0xDC00).contains(high), let low = low(), (0xDC00..<0xE000).contains(low) else { return nil }
    return 0x10000 + (high - 0xD800) << 10 + (low - 0xDC00)
  }
}
