import Plist

/// The SHA-256 hash of FIPS 180-4, for giving short names to keys that a backend cannot store verbatim.
///
/// ArchiveKit has its own implementation because stored names depend on it in every build, and libcrypto is optional.
/// It is meant for short inputs, and uses no hardware acceleration.
public enum SHA256 {
  /// Returns the digest of a message as 64 lower-case hexadecimal digits.
  ///
  /// - Complexity: O(*n*) in the length of the message, which is copied into memory.
  public static func hexDigest(of message: some Sequence<UInt8>) -> String {
    digest(of: message).hex
  }

  /// Returns the digest of a message as 32 bytes.
  ///
  /// - Complexity: O(*n*) in the length of the message, which is copied into memory.
  public static func digest(of message: some Sequence<UInt8>) -> [UInt8] {
    var bytes = Array(message)
    let bits = UInt64(bytes.count) * 8
    bytes += [0x80] + repeatElement(0, count: (119 - bytes.count % 64) % 64)
    withUnsafeBytes(of: bits.bigEndian) { bytes += $0 }
    var state = initialState
    for start in stride(from: 0, to: bytes.count, by: 64) { compress(bytes[start..<start + 64], into: &state) }
    return state.map(\.bigEndian).withUnsafeBytes { Array($0) }
  }

  // The standard defines its constants by the square roots of the first 8 primes and the cube roots of the first 64.
  private static let primes = (2...311).filter { number in !(2..<number).contains(where: number.isMultiple) }
  private static let initialState = primes.prefix(8).map { fraction(ofRoot: 2, of: $0) }
  private static let roundConstants = primes.map { fraction(ofRoot: 3, of: $0) }

  /// Returns the first 32 bits of the fractional part of a number's square or cube root. It finds them one bit at a
  /// time in integer arithmetic, so there are no rounding errors.
  private static func fraction(ofRoot degree: Int, of number: Int) -> UInt32 {
    let root = (0..<36).reversed().reduce(UInt128(0)) { root, bit in
      let trial = root | 1 << bit
      return repeatElement(trial, count: degree).reduce(1, *) <= UInt128(number) << (32 * degree) ? trial : root
    }
    return UInt32(truncatingIfNeeded: root)
  }

  /// Mixes one 64-byte block into the hash state, as in section 6.2.2 of the standard.
  private static func compress(_ block: ArraySlice<UInt8>, into state: inout [UInt32]) {
    func rotate(_ word: UInt32, _ count: UInt32) -> UInt32 { word >> count | word << (32 - count) }
    var words = stride(from: block.startIndex, to: block.endIndex, by: 4).map { start in
      block[start..<start + 4].reduce(UInt32(0)) { $0 << 8 | UInt32($1) }
    }
    for index in 16..<64 {
      let early = words[index - 15]
      let late = words[index - 2]
      let first = rotate(early, 7) ^ rotate(early, 18) ^ early >> 3
      let second = rotate(late, 17) ^ rotate(late, 19) ^ late >> 10
      words.append(words[index - 16] &+ first &+ words[index - 7] &+ second)
    }
    var a = state[0]
    var b = state[1]
    var c = state[2]
    var d = state[3]
    var e = state[4]
    var f = state[5]
    var g = state[6]
    var h = state[7]
    for (word, constant) in zip(words, roundConstants) {
      let choice: UInt32 = (e & f) ^ (~e & g)
      let majority: UInt32 = (a & b) ^ (a & c) ^ (b & c)
      let t1 = h &+ (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) &+ choice &+ constant &+ word
      let t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) &+ majority
      h = g
      g = f
      f = e
      e = d &+ t1
      d = c
      c = b
      b = a
      a = t1 &+ t2
    }
    state = zip(state, [a, b, c, d, e, f, g, h]).map(&+)
  }
}
