import Foundation

/// Reads old-style text plists, `.strings` files and GNUstep's typed values, without recursion.
struct OpenStepReader<Builder: PlistBuilder & ~Copyable>: ~Copyable {
  /// The kinds of open container. A `.strings` file is a dictionary without braces.
  private enum Container { case array, dictionary, stringsFile }

  private var scanner: OpenStepScanner
  private var frames: [(container: Container, firstValue: Int)] = []
  private var builder: Builder
  private let limits: ArchiveLimits
  /// How many more values may be read. Two bytes of this format can make a value that takes dozens of bytes in memory,
  /// so the size limit alone does not bound memory well enough.
  private var remainingValues: Int

  static func read(_ utf8: ByteView, into builder: consuming Builder, limits: ArchiveLimits) throws -> Builder.Result {
    var reader = OpenStepReader(utf8, builder: builder, limits: limits)
    do {
      return try reader.document()
    } catch var error as ArchiveError where error.kind == .corrupt {
      error.message = "this is neither a binary nor an XML plist, and as OpenStep text: \(error.message)"
      throw error
    }
  }

  private init(_ utf8: ByteView, builder: consuming Builder, limits: ArchiveLimits) {
    self.builder = builder
    // Some tools end a file with NUL or Ctrl-Z, so ignore up to two. A longer run of zeros is damage from a crash.
    let padding = utf8.buffer.reversed().prefix(2).prefix { $0 == 0 || $0 == 0x1A }.count
    scanner = OpenStepScanner(cursor: TextCursor(utf8.slice(0, count: utf8.count - padding)))
    self.limits = limits
    remainingValues = limits.valueBudget(forSize: 8 << 20)
  }

  private mutating func document() throws -> Builder.Result {
    try scanner.skipFiller()
    if try isStringsFile() { frames.append((.stringsFile, 0)) } else { try value() }
    while let frame = frames.last {
      let isFirst = builder.count == frame.firstValue
      if frame.container == .array {
        try nextElement(from: frame.firstValue, isFirst: isFirst)
      } else {
        try nextEntry(in: frame.container, from: frame.firstValue, isFirst: isFirst)
      }
    }
    try scanner.skipFiller()
    guard scanner.cursor.isAtEnd else { throw scanner.cursor.expected("the end of the file") }
    return try builder.finish()
  }

  /// Whether the text is a `.strings` file, as opposed to a single value. A lone unquoted word counts as a broken
  /// `.strings` file, because otherwise any junk would be read as a string.
  private func isStringsFile() throws -> Bool {
    var ahead = scanner
    switch ahead.cursor.current {
    case UInt8(ascii: "{"), UInt8(ascii: "("), UInt8(ascii: "<"): return false
    case UInt8(ascii: "\""), UInt8(ascii: "'"):
      _ = try ahead.string()
      try ahead.skipFiller()
      return !ahead.cursor.isAtEnd
    default: return true
    }
  }

  private mutating func nextElement(from start: Int, isFirst: Bool) throws {
    let isSeparated = try isFirst || scanner.skip(",")
    if try scanner.skip(")") {
      frames.removeLast()
      builder.closeArray(from: start)
      return
    }
    guard isSeparated else { throw scanner.cursor.expected("a comma or )") }
    try value()
  }

  private mutating func nextEntry(in container: Container, from start: Int, isFirst: Bool) throws {
    guard try isFirst || scanner.skip(";") else { throw scanner.cursor.expected("a semicolon") }
    while try scanner.skip(";") {}
    if try container == .stringsFile ? scanner.cursor.isAtEnd : scanner.skip("}") {
      frames.removeLast()
      builder.closeDictionary(from: start, mayBeUID: false)
      return
    }
    try countValue()
    let key = PlistValue.string(try scanner.string())
    builder.push(leaf: key)
    if try scanner.skip("=") {
      try value()
      return
    }
    // `"key";` stands for `"key" = "key";`.
    guard scanner.cursor.current == UInt8(ascii: ";") else { throw scanner.cursor.expected("=") }
    builder.push(leaf: key)
  }

  private mutating func countValue() throws {
    remainingValues -= 1
    guard remainingValues < 0 else { return }
    throw ArchiveError(
      .limit, "the text has more than \(limits.valueBudget(forSize: 8 << 20)) values",
      remedy: limits.expansionError.remedy)
  }

  private mutating func value() throws {
    try countValue()
    if try scanner.skip("(") {
      try open(.array)
      return
    }
    if try scanner.skip("{") {
      try open(.dictionary)
      return
    }
    let leaf = try scanner.skip("<") ? scanner.bracketedValue() : .string(scanner.string())
    builder.push(leaf: leaf)
  }

  private mutating func open(_ container: Container) throws {
    guard frames.count < limits.maxDepth else {
      throw limits.depthError(at: scanner.cursor.place(of: scanner.cursor.position))
    }
    frames.append((container, builder.count))
  }
}
