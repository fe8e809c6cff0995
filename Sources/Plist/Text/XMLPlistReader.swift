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
  /// IOKit writes a value once with an `ID`, and then refers to it with `IDREF`.
  private var labelled: [String: PlistValue] = [:]
  private var openLabels: [(depth: Int, label: String)] = []
  private var remainingCopies: Int

  static func read(_ utf8: ByteView, limits: ArchiveLimits) throws -> PlistValue {
    var reader = XMLPlistReader(utf8, limits: limits)
    return try reader.document()
  }

  private init(_ utf8: ByteView, limits: ArchiveLimits) {
    scanner = XMLScanner(utf8)
    (self.limits, remainingCopies) = (limits, limits.valueBudget(forSize: utf8.count))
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
    // Padding and stray closing tags after the end are harmless, but a second document or value would be lost.
    var rest = scanner.cursor
    repeat {
      rest.skipSpace()
    } while rest.skip("<!--") ? rest.skip(past: "-->") : (rest.skip("</") || rest.skip("<?")) && rest.skip(past: ">")
    guard rest.current != UInt8(ascii: "<") || rest.position + 1 == rest.bytes.count else {
      throw rest.error("more XML follows the plist")
    }
    return builder.values[0]
  }

  @inline(__always)
  private var expectsKey: Bool {
    frames.count > 0 && frames[frames.count - 1].isDictionary
      && (builder.values.count - frames[frames.count - 1].firstValue) & 1 == 0
  }

  @inline(__always)
  private mutating func open(_ tag: XMLScanner.Tag) throws {
    // Foundation reads a stray key as text. In a dictionary, that would shift all that follows a missing value.
    guard expectsKey == (tag.element == .key) || frames.count == 0 || !frames[frames.count - 1].isDictionary else {
      throw scanner.cursor.error(expectsKey ? "expected <key>" : "expected a value, not <key>", at: tag.start)
    }
    if tag.hasAttributes { return try openLabelled(tag) }
    guard tag.element == .dict || tag.element == .array else {
      let value = try leaf(tag)
      return builder.values.append(value)
    }
    if tag.element == .dict, !tag.isEmpty, let uid = try plainUID() { return builder.values.append(uid) }
    try openContainer(tag)
  }

  private mutating func openLabelled(_ tag: XMLScanner.Tag) throws {
    let label = scanner.attribute("ID", of: tag)
    if let reference = scanner.attribute("IDREF", of: tag) {
      guard let value = labelled[reference], try scanner.text(of: tag).buffer.allSatisfy(\.isSpace) else {
        throw scanner.cursor.error("an IDREF names no earlier value, or has one of its own", at: tag.start)
      }
      guard tag.element != .key || value.string != nil else {
        throw scanner.cursor.error("a key is not text", at: tag.start)
      }
      try charge(copyOf: value, at: tag)
      builder.values.append(value)
    } else if tag.element == .dict || tag.element == .array {
      if let label { openLabels.append((frames.count, label)) }
      try openContainer(tag)
    } else {
      let value = try leaf(tag)
      builder.values.append(value)
      if let label { labelled[label] = value }
    }
  }

  /// References can expand exponentially, and nest deeper than the text does.
  private mutating func charge(copyOf value: PlistValue, at tag: XMLScanner.Tag) throws {
    var pending = [(value: value, depth: frames.count)]
    while let (next, depth) = pending.popLast() {
      remainingCopies -= 1
      guard remainingCopies >= 0 else { throw limits.expansionError }
      if next.isContainer, depth >= limits.maxDepth { throw limits.depthError(at: scanner.cursor.place(of: tag.start)) }
      if case .array(let members) = next { pending += members.map { ($0, depth + 1) } }
      if case .dictionary(let dictionary) = next { pending += dictionary.values.map { ($0, depth + 1) } }
    }
  }

  @inline(__always)
  private mutating func openContainer(_ tag: XMLScanner.Tag) throws {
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
    if openLabels.last?.depth == frames.count { labelled[openLabels.removeLast().label] = value }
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
      case .data: return .data(try ScalarText.data(text))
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
