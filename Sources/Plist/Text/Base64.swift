import Foundation

/// Base64 that may be wrapped or unpadded, but has no stray characters: those mean damage.
enum Base64 {
  private static let alphabet = ByteView.lending("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
    Array($0.buffer)
  }
  private static let values = (0...255).map { UInt8(alphabet.firstIndex(of: $0) ?? 255) }

  static func decode(_ text: ByteView) throws(ScalarText.Problem) -> Data {
    let values = values
    var output = Buffer<UInt8>()
    output.reserve(additional: text.count / 4 * 3 + 8)
    var (bits, digits, isPadded) = (UInt64(0), 0, false)
    for byte in text.buffer {
      let value = values[Int(byte)]
      if value < 64, !isPadded {
        (bits, digits) = (bits &<< 6 | UInt64(value), digits &+ 1)
        if digits == 4 {
          output.appendBigEndian(bits, width: 3)
          digits = 0
        }
      } else if byte == .ascii("=") {
        isPadded = true
      } else if !byte.isSpace {
        throw ScalarText.Problem(cause: "data is not valid base64")
      }
    }
    guard digits != 1 else { throw ScalarText.Problem(cause: "base64 data is truncated") }
    if digits > 1 { output.appendBigEndian(bits >> UInt64(8 - 2 * digits), width: digits - 1) }
    return output.takeData()
  }

  static func encode(_ bytes: ByteView, into output: inout Buffer<UInt8>) {
    let alphabet = alphabet
    for start in stride(from: 0, to: bytes.count, by: 3) {
      let bits = Int(bytes[start]) << 16 | Int(bytes.peek(start + 1)) << 8 | Int(bytes.peek(start + 2))
      for digit in 0..<4 {
        output.append(digit <= bytes.count - start ? alphabet[bits >> (18 - 6 * digit) & 63] : .ascii("="))
      }
    }
  }
}
