import Foundation

/// Reads old-style text plists, `.strings` files and GNUstep's typed values, without recursion.
struct OpenStepReader<Builder: PlistBuilder & ~Copyable>: ~Copyable {
  /// A `.strings` file is a dictionary without braces.
  private enum Container { case array, dictionary, stringsFile }

  private var scanner: OpenStepScanner
  private var frames: [(container: Container, firstValue: Int)] = []
  private var builder: Builder
  private let limits: ArchiveLimits
  /// Two bytes of this text make a value that takes dozens in memory, so the size limit is no bound.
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
    // Some tools end a file with NUL or Ctrl-Z. A longer run of zeros is what a crash leaves.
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

  /// A lone unquoted word counts as a broken `.strings` file, or any junk would read as a string.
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
      return builder.closeArray(from: start)
    }
    guard isSeparated else { throw scanner.cursor.expected("a comma or )") }
    try value()
  }

  private mutating func nextEntry(in container: Container, from start: Int, isFirst: Bool) throws {
    guard try isFirst || scanner.skip(";") else { throw scanner.cursor.expected("a semicolon") }
    while try scanner.skip(";") {}
    if try container == .stringsFile ? scanner.cursor.isAtEnd : scanner.skip("}") {
      frames.removeLast()
      return builder.closeDictionary(from: start, mayBeUID: false)
    }
    try count()
    let key = PlistValue.string(try scanner.string())
    builder.push(leaf: key)
    if try scanner.skip("=") { return try value() }
    // `"key";` stands for `"key" = "key";`.
    guard scanner.cursor.current == UInt8(ascii: ";") else { throw scanner.cursor.expected("=") }
    builder.push(leaf: key)
  }

  private mutating func count() throws {
    remainingValues -= 1
    guard remainingValues < 0 else { return }
    throw ArchiveError(
      .limit, "the text has more than \(limits.valueBudget(forSize: 8 << 20)) values",
      remedy: limits.expansionError.remedy)
  }

  private mutating func value() throws {
    try count()
    if try scanner.skip("(") { return try open(.array) }
    if try scanner.skip("{") { return try open(.dictionary) }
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
