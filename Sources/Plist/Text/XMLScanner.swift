/// Splits XML into the tags of a plist and their text, for `XMLPlistReader`. The only named entities that it expands
/// are XML's five predefined ones.
struct XMLScanner: ~Copyable {
  enum Element: UInt8 {
    case key, string, dict, array, integer, real, `true`, `false`, data, date, plist
  }

  struct Tag {
    let element: Element
    let isClosing: Bool
    let isEmpty: Bool
    let start: Int
    let hasAttributes: Bool
  }

  var cursor: TextCursor
  private var unescaped = Buffer<UInt8>()
  /// Whether a carriage return has been seen between tags. XML reads CR and CRLF as LF, but Foundation writes a
  /// string's carriage returns unescaped, in a file whose own lines end in LF. So carriage returns in text are
  /// converted only if this is true.
  private var markupHasCarriageReturns = false

  init(_ bytes: ByteView) { cursor = TextCursor(bytes) }

  @inline(__always)
  mutating func nextTag() throws -> Tag {
    try skipBetweenTags()
    return try tag()
  }

  /// Skips white space, comments, processing instructions and the DOCTYPE.
  @inline(__always)
  mutating func skipBetweenTags() throws {
    while true {
      var position = cursor.position
      while case let byte = cursor.bytes.peek(position), byte.isSpace {
        if byte == 13 { markupHasCarriageReturns = true }
        position &+= 1
      }
      cursor.position = position
      let next = cursor.bytes.peek(position &+ 1)
      guard next == UInt8(ascii: "!") || next == UInt8(ascii: "?"), cursor.current == UInt8(ascii: "<") else { return }
      if try !skipRemark() { try skipDoctype() }
    }
  }

  /// Reads the text of the element that `open` starts, and its closing tag. The result is valid until the next call.
  @inline(__always)
  mutating func text(of open: Tag) throws -> ByteView {
    let start = cursor.position
    if open.isEmpty { return cursor.text(from: start) }
    var position = start
    while case let byte = cursor.bytes.peek(position), byte != UInt8(ascii: "<"), byte != UInt8(ascii: "&"), byte > 13 {
      position &+= 1
    }
    cursor.position = position
    let text = cursor.bytes.matches("</", at: position) ? cursor.text(from: start) : try escapedText(from: start)
    let close = try tag()
    guard close.isClosing, close.element == open.element else {
      throw cursor.error("expected </\(open.element)>", at: close.start)
    }
    return text
  }

  @inline(__always)
  private mutating func tag() throws -> Tag {
    let start = cursor.position
    guard cursor.skip(byte: "<") else { throw cursor.expected("a tag") }
    let isClosing = cursor.skip(byte: "/")
    guard let element = element() else { throw unknownElement(at: start) }
    let nameEnd = cursor.position
    let isEmpty = cursor.skip(byte: ">") ? false : try skipAttributes(ofTagAt: start)
    return Tag(
      element: element, isClosing: isClosing, isEmpty: isEmpty, start: start,
      hasAttributes: cursor.position &- nameEnd > 4)
  }

  /// The value of an attribute of the tag that was just read.
  func attribute(_ name: StaticString, of tag: Tag) -> String? {
    var rest = TextCursor(cursor.text(from: tag.start))
    while !rest.isAtEnd {
      let followsSpace = rest.current.isSpace
      rest.skipCharacterOrQuote()
      guard followsSpace, rest.skip(name) else { continue }
      rest.skipSpace()
      guard rest.skip(byte: "=") else { continue }
      rest.skipSpace()
      let start = rest.position
      rest.skipCharacterOrQuote()
      return rest.isAtEnd ? nil : String(decoding: rest.text(from: start).buffer.dropFirst().dropLast(), as: UTF8.self)
    }
    return nil
  }

  @inline(__always)
  private mutating func element() -> Element? {
    switch cursor.current {
    case UInt8(ascii: "k"): cursor.skip("key") ? .key : nil
    case UInt8(ascii: "d"):
      cursor.skip("dict") ? .dict : cursor.skip("data") ? .data : cursor.skip("date") ? .date : nil
    case UInt8(ascii: "i"): cursor.skip("integer") ? .integer : nil
    case UInt8(ascii: "s"): cursor.skip("string") ? .string : nil
    case UInt8(ascii: "a"): cursor.skip("array") ? .array : nil
    case UInt8(ascii: "r"): cursor.skip("real") ? .real : nil
    case UInt8(ascii: "t"): cursor.skip("true") ? .true : nil
    case UInt8(ascii: "f"): cursor.skip("false") ? .false : nil
    default: cursor.skip("plist") ? .plist : nil
    }
  }

  private func unknownElement(at start: Int) -> ArchiveError {
    var rest = cursor
    guard rest.skip(past: ">") else { return rest.expected("the end of a tag") }
    return cursor.error("this XML element is not part of a property list", at: start)
  }

  /// Skips to the end of a tag, and returns whether the tag is self-closing, as `<true/>` is.
  private mutating func skipAttributes(ofTagAt start: Int) throws -> Bool {
    guard cursor.current.isSpace || cursor.current == UInt8(ascii: "/") else { throw unknownElement(at: start) }
    while !cursor.isAtEnd, cursor.current != UInt8(ascii: "<") {
      if cursor.skip("/>") { return true }
      if cursor.skip(byte: ">") { return false }
      cursor.skipCharacterOrQuote()
    }
    throw cursor.expected("the end of a tag")
  }

  /// Skips a comment or a processing instruction, and returns whether there was one.
  private mutating func skipRemark() throws -> Bool {
    if cursor.skip("<!--") {
      guard cursor.skip(past: "-->") else { throw cursor.expected("the end of a comment") }
    } else if cursor.skip("<?") {
      guard cursor.skip(past: "?>") else { throw cursor.expected("the end of a processing instruction") }
    } else {
      return false
    }
    return true
  }

  private mutating func skipDoctype() throws {
    guard cursor.skip("<!DOCTYPE") || cursor.skip("<!doctype") else { throw cursor.expected("a tag") }
    while !cursor.skip(byte: ">") {
      guard !cursor.isAtEnd else { throw cursor.expected("the end of the DOCTYPE") }
      if cursor.skip(byte: "[") {
        cursor.skipSpace()
        guard cursor.current == UInt8(ascii: "]") else {
          throw cursor.error("entity declarations and inline DTDs are not read", remedy: "Write the values out.")
        }
      }
      cursor.skipCharacterOrQuote()
    }
  }

  private mutating func escapedText(from start: Int) throws -> ByteView {
    unescaped.truncate(to: 0)
    unescaped.append(cursor.text(from: start))
    while true {
      guard !cursor.isAtEnd else { throw cursor.expected("a closing tag") }
      if cursor.current == UInt8(ascii: "&") {
        let scalar = try entity()
        unescaped.append(scalar: scalar)
      } else if cursor.current != UInt8(ascii: "<") {
        copyCharacter()
      } else if cursor.skip("<![CDATA[") {
        while !cursor.skip("]]>") {
          guard !cursor.isAtEnd else { throw cursor.expected("the end of a CDATA section") }
          copyCharacter()
        }
      } else if try !skipRemark() {
        return unescaped.view
      }
    }
  }

  @inline(__always)
  private mutating func copyCharacter() {
    let byte = cursor.current
    cursor.position += 1
    let isLineEnd = byte == 13 && markupHasCarriageReturns
    if isLineEnd { _ = cursor.skip(byte: "\n") }
    unescaped.append(isLineEnd ? 10 : byte)
  }

  private mutating func entity() throws -> Unicode.Scalar {
    let start = cursor.position
    if cursor.skip("&amp;") { return "&" }
    if cursor.skip("&lt;") { return "<" }
    if cursor.skip("&gt;") { return ">" }
    if cursor.skip("&quot;") { return "\"" }
    if cursor.skip("&apos;") { return "'" }
    guard var value = characterReference() else {
      throw cursor.error("an entity is unknown or malformed", at: start, remedy: "Write a literal & as &amp;.")
    }
    // Some writers escape the two halves of a surrogate pair one by one.
    let end = cursor.position
    if let joined = Unicode.Scalar.joining(value, characterReference()) {
      value = joined
    } else {
      cursor.position = end
    }
    guard let scalar = Unicode.Scalar(replacingSurrogate: value) else {
      throw cursor.error("an entity names no character", at: start)
    }
    return scalar
  }

  private mutating func characterReference() -> UInt32? {
    guard cursor.skip("&#") else { return nil }
    let radix: UInt8 = cursor.skip(byte: "x") || cursor.skip(byte: "X") ? 16 : 10
    let digits = cursor.digits(radix: radix)
    guard !digits.isEmpty, cursor.skip(byte: ";") else { return nil }
    // A number that overflows becomes `.max`, so that the caller reports a reference to no character.
    return UInt32(digits, radix: Int(radix)) ?? .max
  }
}

extension TextCursor {
  fileprivate mutating func skipCharacterOrQuote() {
    let quote = current
    position += 1
    guard quote == UInt8(ascii: "\"") || quote == UInt8(ascii: "'") else { return }
    while !isAtEnd, !skip(byte: Unicode.Scalar(quote)) { position += 1 }
  }
}
