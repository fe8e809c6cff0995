/// One value that the scanner has checked. Its stored form says which of the properties apply.
struct Token: BitwiseCopyable {
  let bits: UInt64

  /// A Boolean, the low 64 bits of an integer, or the bits of a `Double`.
  init(bits: UInt64) { self.bits = bits }

  /// Bytes of the archive, or tokens of the tape. An optional has one token or none, and text in UTF-16 has the negative
  /// of its number of units.
  ///
  /// A record has the tokens of its fields from `start` on, and an enum has the position of its case as `count`.
  init(start: Int, count: Int) {
    bits = UInt64(UInt32(truncatingIfNeeded: start)) | UInt64(truncatingIfNeeded: count) &<< 32
  }

  var start: Int { Int(Int32(truncatingIfNeeded: bits)) }
  var count: Int { Int(Int32(truncatingIfNeeded: bits &>> 32)) }
  var bool: Bool { bits == 1 }
  var double: Double { Double(bitPattern: bits) }

  /// The scanner has checked that it fits.
  @inline(__always)
  func integer<Value: FixedWidthInteger>() -> Value { Value(truncatingIfNeeded: bits) }
}

/// The values of an archive in the order of their types' fields, so that the macro's code finds each by its position.
struct Tape: ~Copyable {
  let root: Token
  private let bytes: ByteView
  private let tokens: Buffer<Token>
  private let stackGuard = StackGuard()
  /// Nil for a small archive.
  private let recentLists: RecentLists?

  init(root: Token, tokens: consuming Buffer<Token>, bytes: ByteView) {
    self.root = root
    recentLists = tokens.count > 2048 ? RecentLists() : nil
    self.tokens = tokens
    self.bytes = bytes
  }

  @inline(__always)
  subscript(position: Int) -> Token { tokens[position] }

  /// Call it before a model's initialiser, whose frame can be large.
  @inline(__always)
  func checkStack() throws { try stackGuard.check() }

  @inline(__always)
  func string(_ token: Token) throws -> String {
    guard token.count >= 0 else { return bytes.slice(token.start, count: -2 &* token.count).stringFromUTF16 }
    guard let text = bytes.string(at: token.start, count: token.count) else { throw FastPath.Declined() }
    return text
  }

  func strings(_ list: Token) throws -> [String] {
    guard (1...3).contains(list.count), let recentLists else { return try makeStrings(list) }
    func member(_ position: Int) -> UInt64 { position < list.count ? tokens[list.start &+ position].bits : 0 }
    return try recentLists.list(of: (member(0), member(1), member(2))) { try makeStrings(list) }
  }

  func data(_ token: Token) -> Data { bytes.slice(token.start, count: token.count).data }

  func uuid(_ token: Token) -> UUID { bytes.slice(token.start, count: token.count).uuid }

  private func makeStrings(_ list: Token) throws -> [String] {
    try [String](fewOrMany: list.count) { try string(tokens[list.start &+ $0]) }
  }
}

extension [String] {
  /// A literal spares the lookup of type metadata that every other way to make an array has.
  @inline(__always)
  init(fewOrMany count: Int, making member: (Int) throws -> String) rethrows {
    self =
      switch count {
      case 1: try [member(0)]
      case 2: try [member(0), member(1)]
      case 3: try [member(0), member(1), member(2)]
      default: try [String](count: count, making: member)
      }
  }
}
