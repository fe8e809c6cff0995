/// Builds the value tree of an XML plist, without recursion.
struct XMLPlistReader: ~Copyable {
  private struct Frame {
    let isDictionary: Bool
    let firstValue: Int
  }

  private var scanner: XMLScanner
  private var frames = Buffer<Frame>()
  private var builder = TreeBuilder()
  private let limits: ArchiveLimits

  static func read(_ utf8: ByteView, limits: ArchiveLimits) throws -> PlistValue {
    var reader = XMLPlistReader(utf8, limits: limits)
    return try reader.document()
  }

  private init(_ utf8: ByteView, limits: ArchiveLimits) {
    scanner = XMLScanner(utf8)
    self.limits = limits
  }

  private mutating func document() throws -> PlistValue {
    var tag = try scanner.nextTag()
    let isWrapped = tag.element == .plist && !tag.isClosing
    if isWrapped {
      if !tag.isEmpty { tag = try scanner.nextTag() }
      guard tag.element != .plist else { throw scanner.cursor.error("the plist holds no value", at: tag.start) }
    }
    while true {
      if tag.isClosing { try close(tag) } else { try open(tag) }
      if frames.count == 0 { break }
      tag = try scanner.nextTag()
    }
    if isWrapped {
      tag = try scanner.nextTag()
      guard tag.element == .plist, tag.isClosing else { throw scanner.cursor.error("expected </plist>", at: tag.start) }
    }
    // Padding after the end is harmless, but a second document or value would be lost.
    try scanner.skipBetweenTags()
    guard scanner.cursor.current != .ascii("<") else { throw scanner.cursor.error("more XML follows the plist") }
    return builder.values[0]
  }

  @inline(__always)
  private var expectsKey: Bool {
    frames.count > 0 && frames[frames.count - 1].isDictionary
      && (builder.values.count - frames[frames.count - 1].firstValue) & 1 == 0
  }

  @inline(__always)
  private mutating func open(_ tag: XMLScanner.Tag) throws {
    guard expectsKey == (tag.element == .key) else {
      throw scanner.cursor.error(expectsKey ? "expected <key>" : "expected a value, not <key>", at: tag.start)
    }
    guard tag.element == .dict || tag.element == .array else {
      let value = try leaf(tag)
      return builder.values.append(value)
    }
    if tag.element == .dict, !tag.isEmpty, let uid = try plainUID() { return builder.values.append(uid) }
    guard frames.count < limits.maxDepth else { throw limits.depthError(at: scanner.cursor.place(of: tag.start)) }
    frames.append(Frame(isDictionary: tag.element == .dict, firstValue: builder.values.count))
    if tag.isEmpty { try close(tag) }
  }

  /// Reads the rest of a UID in its usual spelling, which makes up most of a keyed archive.
  @inline(__always)
  private mutating func plainUID() throws -> PlistValue? {
    try scanner.skipBetweenTags()
    var cursor = scanner.cursor
    guard cursor.skip("<key>CF$UID</key>") else { return nil }
    cursor.skipSpace()
    guard cursor.skip("<integer>") else { return nil }
    var (value, digits) = (UInt32(0), 0)
    while digits < 9, let digit = cursor.current.digit(radix: 10) {
      (value, digits) = (value &* 10 &+ UInt32(digit), digits &+ 1)
      cursor.position &+= 1
    }
    guard digits > 0, cursor.skip("</integer>") else { return nil }
    cursor.skipSpace()
    guard cursor.skip("</dict>") else { return nil }
    scanner.cursor = cursor
    return .uid(value)
  }

  private mutating func close(_ tag: XMLScanner.Tag) throws {
    guard frames.count > 0, case let frame = frames[frames.count - 1],
      tag.element == (frame.isDictionary ? .dict : .array)
    else { throw scanner.cursor.error("</\(tag.element)> closes nothing that is open", at: tag.start) }
    guard expectsKey || !frame.isDictionary else { throw scanner.cursor.error("a key has no value", at: tag.start) }
    frames.truncate(to: frames.count - 1)
    let value: PlistValue
    if frame.isDictionary {
      let dictionary = builder.closeDictionary(from: frame.firstValue)
      value = dictionary.valueAsXMLUID.map(PlistValue.uid) ?? .dictionary(dictionary)
    } else {
      value = .array(builder.closeArray(from: frame.firstValue))
    }
    builder.values.append(value)
  }

  @inline(__always)
  private mutating func leaf(_ tag: XMLScanner.Tag) throws -> PlistValue {
    guard tag.element != .plist else { throw scanner.cursor.error("<plist> is nested", at: tag.start) }
    let text = try scanner.text(of: tag)
    if tag.element == .key || tag.element == .string {
      return .string(try scanner.cursor.validated(text, at: tag.start))
    }
    do throws(ScalarText.Problem) {
      switch tag.element {
      case .integer: return try ScalarText.integer(text)
      case .real: return .real(try ScalarText.real(text))
      case .date: return .date(try ScalarText.date(text))
      case .data: return .data(try Base64.decode(text))
      default:
        guard text.buffer.allSatisfy(\.isSpace) else { throw ScalarText.Problem(cause: "a Boolean holds text") }
        return .bool(tag.element == .true)
      }
    } catch {
      throw scanner.cursor.error(error.cause, at: tag.start, remedy: error.remedy)
    }
  }
}

extension PlistDictionary {
  /// XML spells a UID as a dictionary with the one key `CF$UID`.
  var valueAsXMLUID: UInt32? {
    guard count == 1, case .integer(let value) = self["CF$UID"] else { return nil }
    return UInt32(exactly: value)
  }
}
