extension Collection<UInt8> {
  /// The bytes in hexadecimal, with two lower-case digits for each. Such strings sort in the same order as the bytes.
  @inlinable package var hex: String {
    func digit(_ number: UInt8) -> UInt8 { number + (number < 10 ? 48 : 87) }
    var digits: [UInt8] = []
    digits.reserveCapacity(count * 2)
    for byte in self {
      digits.append(digit(byte >> 4))
      digits.append(digit(byte & 15))
    }
    return String(decoding: digits, as: UTF8.self)
  }
}
