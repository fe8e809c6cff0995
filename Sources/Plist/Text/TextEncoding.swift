import Foundation

/// The encoding of a text plist, from its byte order mark or the pattern of its first bytes.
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

  /// The code units after the byte order mark.
  ///
  /// A type of its own: with an opaque iterator, Swift 6.3's optimiser loses the position between calls.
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

  /// Lends the text as UTF-8 without a byte order mark. The readers validate what was UTF-8 already.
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
      // Half of a surrogate pair becomes U+FFFD.
      let halves = units.lazy.map(UInt16.init(truncatingIfNeeded:)).makeIterator()
      _ = Swift.transcode(halves, from: UTF16.self, to: UTF8.self, stoppingOnError: false) { utf8.append($0) }
    } else if Swift.transcode(units, from: UTF32.self, to: UTF8.self, stoppingOnError: true, into: { utf8.append($0) })
    {
      isValid = false
    }
    guard isValid else { throw ArchiveError(.corrupt, "the text is not valid UTF-\(unitWidth * 8)") }
    return utf8.takeData()
  }

  /// The text, if an XML declaration names an encoding other than UTF-8 and that makes a difference.
  private static func legacyText(_ bytes: ByteView) throws -> Data? {
    guard let name = declaredEncoding(bytes), !name.hasPrefix("utf"), !name.hasSuffix("ascii"), !bytes.isASCII else {
      return nil
    }
    return try LegacyEncoding.utf8(of: bytes, declaredAs: name)
  }

  /// The name in lower case, without punctuation.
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
  /// Text in any Unicode encoding as UTF-8 without a byte order mark.
  package func textAsUTF8() throws -> Data { try ByteView.lending(self) { try TextEncoding.withUTF8($0) { $0.data } } }
}

extension Unicode.Scalar {
  /// Half of a surrogate pair is U+FFFD.
  init?(replacingSurrogate value: UInt32) { self.init((0xD800..<0xE000).contains(value) ? 0xFFFD : value) }

  /// The code point of a surrogate pair, if this is one. `low` is read only after a first half.
  static func joining(_ high: UInt32, _ low: @autoclosure () -> UInt32?) -> UInt32? {
    guard (0xD800..<0xDC00).contains(high), let low = low(), (0xDC00..<0xE000).contains(low) else { return nil }
    return 0x10000 + (high - 0xD800) << 10 + (low - 0xDC00)
  }
}
