import Foundation

/// Base64 that may be wrapped, unpadded or in several pieces. Stray characters mean damage, which Foundation would skip.
enum Base64 {
  private static let values = (0...255).map {
    UInt8(Array("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".utf8).firstIndex(of: $0) ?? 255)
  }

  static func decode(_ text: ByteView) throws(ScalarText.Problem) -> Data {
    let values = values
    var output = Buffer<UInt8>()
    output.reserve(additional: text.count / 4 * 3 + 8)
    var (bits, digits) = (UInt64(0), 0)
    func endPiece() throws(ScalarText.Problem) {
      guard digits != 1 else { throw ScalarText.Problem(cause: "base64 data is truncated") }
      if digits > 1 { output.appendBigEndian(bits >> UInt64(8 - 2 * digits), width: digits - 1) }
      digits = 0
    }
    for byte in text.buffer {
      let value = values[Int(byte)]
      if value < 64 {
        (bits, digits) = (bits &<< 6 | UInt64(value), digits &+ 1)
        if digits == 4 {
          output.appendBigEndian(bits, width: 3)
          digits = 0
        }
      } else if byte == .ascii("=") {
        try endPiece()
      } else if !byte.isSpace {
        throw ScalarText.Problem(cause: "data is not valid base64")
      }
    }
    try endPiece()
    return output.takeData()
  }
}
