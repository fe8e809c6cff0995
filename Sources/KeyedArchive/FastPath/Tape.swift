/// One value that ``FormScanner`` has checked, packed into 64 bits. Its ``StoredForm`` decides which accessor applies.
struct Token: BitwiseCopyable {
  let bits: UInt64

  /// Creates the token of a scalar: a Boolean, the low 64 bits of an integer, or the bits of a `Double`.
  init(bits: UInt64) { self.bits = bits }

  /// Creates a token that refers to bytes of the archive, or to other tokens on the tape.
  ///
  /// - Text and data: a range of bytes. For UTF-16 text, `count` is the negated number of code units.
  /// - Array or optional: a range of tokens. An optional has one or none.
  /// - `@Archivable` value: its fields' tokens are found from `start` on. For an enum, `count` is the position of the
  ///   case.
  init(start: Int, count: Int) {
    bits = UInt64(UInt32(truncatingIfNeeded: start)) | UInt64(truncatingIfNeeded: count) &<< 32
  }

  var start: Int { Int(Int32(truncatingIfNeeded: bits)) }
  var count: Int { Int(Int32(truncatingIfNeeded: bits &>> 32)) }
  var bool: Bool { bits == 1 }
  var double: Double { Double(bitPattern: bits) }

  /// Returns the token as an integer. The scanner has already checked that the value fits the field's type.
  @inline(__always)
  func integer<Value: FixedWidthInteger>() -> Value { Value(truncatingIfNeeded: bits) }
}

/// The result of ``FormScanner``: a ``Token`` for each value of an archive. An `@Archivable` value's tokens are in the
/// order of its type's fields, so the macro's generated code finds each by position.
struct Tape: ~Copyable {
  let root: Token
  private let bytes: ByteView
  private let tokens: Buffer<Token>
  private let stackGuard = StackGuard()
  /// The cache of short string arrays. It is nil for a small archive, in which sharing arrays would not repay its cost.
  private let recentLists: RecentLists?

  init(root: Token, tokens: consuming Buffer<Token>, bytes: ByteView) {
    self.root = root
    recentLists = tokens.count > 2048 ? RecentLists() : nil
    self.tokens = tokens
    self.bytes = bytes
  }

  @inline(__always)
  subscript(position: Int) -> Token { tokens[position] }

  /// Throws if the stack is nearly full. Call it before a model's initialiser, whose frame can be large.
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
  /// Creates an array of `count` strings. Up to three use an array literal, the only way to make an array that does not
  /// look up type metadata.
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
