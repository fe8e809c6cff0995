import Plist

/// SHA-256 as in FIPS 180-4. It names keys that a backend cannot store verbatim.
///
/// It is our own because libcrypto is optional, and stored names depend on it in the default build.
public enum SHA256 {
  /// The digest as 64 lower-case digits.
  public static func hexDigest(of message: some Sequence<UInt8>) -> String {
    digest(of: message).hex
  }

  /// The digest's 32 bytes.
  public static func digest(of message: some Sequence<UInt8>) -> [UInt8] {
    var bytes = Array(message)
    let bits = UInt64(bytes.count) * 8
    bytes += [0x80] + repeatElement(0, count: (119 - bytes.count % 64) % 64)
    withUnsafeBytes(of: bits.bigEndian) { bytes += $0 }
    var state = initialState
    for start in stride(from: 0, to: bytes.count, by: 64) { compress(bytes[start..<start + 64], into: &state) }
    return state.map(\.bigEndian).withUnsafeBytes { Array($0) }
  }

  private static let primes = (2...311).filter { number in !(2..<number).contains(where: number.isMultiple) }
  private static let initialState = primes.prefix(8).map { fraction(ofRoot: 2, of: $0) }
  private static let roundConstants = primes.map { fraction(ofRoot: 3, of: $0) }

  /// The first 32 bits after the point, found exactly by bisection.
  private static func fraction(ofRoot degree: Int, of number: Int) -> UInt32 {
    let root = (0..<36).reversed().reduce(UInt128(0)) { root, bit in
      let trial = root | 1 << bit
      return repeatElement(trial, count: degree).reduce(1, *) <= UInt128(number) << (32 * degree) ? trial : root
    }
    return UInt32(truncatingIfNeeded: root)
  }

  private static func compress(_ block: ArraySlice<UInt8>, into state: inout [UInt32]) {
    func turn(_ word: UInt32, _ count: UInt32) -> UInt32 { word >> count | word << (32 - count) }
    var words = stride(from: block.startIndex, to: block.endIndex, by: 4).map { start in
      block[start..<start + 4].reduce(UInt32(0)) { $0 << 8 | UInt32($1) }
    }
    for index in 16..<64 {
      let early = words[index - 15]
      let late = words[index - 2]
      let first = turn(early, 7) ^ turn(early, 18) ^ early >> 3
      let second = turn(late, 17) ^ turn(late, 19) ^ late >> 10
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
      let carried = h &+ (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) &+ choice &+ constant &+ word
      let fresh = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) &+ majority
      h = g
      g = f
      f = e
      e = d &+ carried
      d = c
      c = b
      b = a
      a = carried &+ fresh
    }
    state = zip(state, [a, b, c, d, e, f, g, h]).map(&+)
  }
}
