import StoreSupport

/// Validates and normalises users' keys: 1 to 1,024 bytes of UTF-8 in Unicode NFC, without control characters.
package enum Key {
  static var maxLength: Int { 1024 }

  /// Returns the key in NFC, which is the form that backends get. Throws `invalidKey` if it is not valid.
  package static func canonical(_ key: String) throws -> String {
    let composed = key.composed
    guard let problem = problem(with: composed) else { return composed }
    throw ArchiveError(
      .invalidKey, problem, remedy: "A key is 1 to \(maxLength) bytes of UTF-8 without control characters.",
      key: String(String.UnicodeScalarView(key.unicodeScalars.prefix(80))))
  }

  /// Describes why a key is not valid, or returns nil if it is. This does not check for NFC.
  package static func problem(with key: String) -> String? {
    ByteView.lending(key) { bytes in
      if bytes.count == 0 { return "the key is empty" }
      if bytes.count > maxLength { return "the key has \(bytes.count) bytes" }
      if isPrintableASCII(bytes) { return nil }
      for index in 0..<bytes.count {
        let byte = bytes[index]
        if byte < 0x20 || byte == 0x7F || (byte == 0xC2 && bytes.peek(index + 1) < 0xA0) {
          return "the key has a control character"
        }
      }
      return nil
    }
  }

  /// A fast path that tests eight bytes at a time. Returns false for fewer than eight bytes, whatever they are.
  @inline(__always)
  private static func isPrintableASCII(_ bytes: ByteView) -> Bool {
    guard bytes.count >= 8 else { return false }
    let ones: UInt64 = 0x0101_0101_0101_0101
    var topBits: UInt64 = 0
    for start in stride(from: 0, to: bytes.count, by: 8) {
      let word = bytes.load(UInt64.self, at: min(start, bytes.count - 8))
      // The subtraction sets the top bit of a byte below 0x20 (space), and the addition sets that of 0x7F (delete).
      topBits |= word | (word &- 0x20 * ones) | (word &+ ones)
    }
    return topBits & (0x80 * ones) == 0
  }
}
