/// Parses an XML plist into a `PlistBuilder`, without recursion.
struct XMLPlistReader<Builder: PlistBuilder & ~Copyable>: ~Copyable {
  private struct Frame {
    let isDictionary: Bool
    let firstValue: Int
  }

  /// The size and depth of a value when each `IDREF` in it is counted as a copy of its target.
  private struct Extent {
    var values = 0
    var bytes = 0
    var height = 0
  }

  private var builder: Builder
  private var scanner: XMLScanner
  private var frames = Buffer<Frame>()
  private let limits: ArchiveLimits
  /// Maps each `ID` attribute to the value that has it. IOKit writes a value once and then refers to it by `IDREF`.
  private var labelled: [String: (value: Builder.Value, extent: Extent, isText: Bool)] = [:]
  /// The open containers that have an `ID`, each with the totals from before it began, from which its `Extent` is
  /// computed.
  private var openLabels: [(depth: Int, label: String, before: Extent)] = []
  private var valueCount = 0
  private var copied = Extent()
  /// The greatest depth reached since the innermost open container with an `ID` began.
  private var deepest = 0

  static func read(_ utf8: ByteView, into builder: consuming Builder, limits: ArchiveLimits) throws -> Builder.Result {
    var reader = XMLPlistReader(utf8, builder: builder, limits: limits)
    return try reader.document()
  }

  private init(_ utf8: ByteView, builder: consuming Builder, limits: ArchiveLimits) {
    self.builder = builder
    scanner = XMLScanner(utf8)
    self.limits = limits
  }

  private mutating func document() throws -> Builder.Result {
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
    return try builder.finish()
  }

  @inline(__always)
  private var expectsKey: Bool {
    frames.count > 0 && frames[frames.count - 1].isDictionary
      && (builder.count - frames[frames.count - 1].firstValue) & 1 == 0
  }

  @inline(__always)
  private mutating func open(_ tag: XMLScanner.Tag) throws {
    // Foundation reads a misplaced <key> as a string. This reader refuses that in a dictionary, because after a missing
    // value it would swap all later keys and values.
    guard expectsKey == (tag.element == .key) || frames.count == 0 || !frames[frames.count - 1].isDictionary else {
      throw scanner.cursor.error(expectsKey ? "expected <key>" : "expected a value, not <key>", at: tag.start)
    }
    valueCount &+= 1
    if tag.hasAttributes {
      try openLabelled(tag)
      return
    }
    guard tag.element == .dict || tag.element == .array else {
      let value = try leaf(tag)
      builder.push(leaf: value)
      return
    }
    if tag.element == .dict, !tag.isEmpty, let uid = try plainUID() {
      builder.push(leaf: uid)
      return
    }
    try openContainer(tag)
  }

  private mutating func openLabelled(_ tag: XMLScanner.Tag) throws {
    let label = scanner.attribute("ID", of: tag)
    if let reference = scanner.attribute("IDREF", of: tag) {
      guard let original = labelled[reference], try scanner.text(of: tag).buffer.allSatisfy(\.isSpace) else {
        throw scanner.cursor.error("an IDREF names no earlier value, or has one of its own", at: tag.start)
      }
      guard tag.element != .key || original.isText else {
        throw scanner.cursor.error("a key is not text", at: tag.start)
      }
      try charge(original.extent, at: tag)
      builder.push(again: original.value)
    } else if tag.element == .dict || tag.element == .array {
      if let label {
        openLabels.append((frames.count, label, total))
        deepest = frames.count
      }
      try openContainer(tag)
    } else {
      let value = try leaf(tag)
      let isText = value.string != nil
      builder.push(leaf: value)
      let extent = Extent(values: 1, bytes: scanner.cursor.position - tag.start)
      if let label { labelled[label] = (builder.last, extent, isText) }
    }
  }

  private var total: Extent {
    Extent(values: valueCount + copied.values, bytes: scanner.cursor.position + copied.bytes, height: deepest)
  }

  /// Counts the target of an `IDREF` against the limits. References can expand exponentially, and can make the value
  /// nest deeper than the text does.
  private mutating func charge(_ copy: Extent, at tag: XMLScanner.Tag) throws {
    copied.values += copy.values
    copied.bytes += copy.bytes
    deepest = max(deepest, frames.count + copy.height)
    guard copied.values <= limits.valueBudget(forSize: scanner.cursor.bytes.count) else { throw limits.expansionError }
    try limits.checkSize(copied.bytes)
    guard deepest <= limits.maxDepth else { throw limits.depthError(at: scanner.cursor.place(of: tag.start)) }
  }

  private mutating func closeLabel() {
    let (depth, label, before) = openLabels.removeLast()
    let extent = Extent(
      values: 1 + total.values - before.values, bytes: total.bytes - before.bytes, height: deepest - depth)
    labelled[label] = (builder.last, extent, false)
    deepest = max(deepest, before.height)
  }

  @inline(__always)
  private mutating func openContainer(_ tag: XMLScanner.Tag) throws {
    guard frames.count < limits.maxDepth else { throw limits.depthError(at: scanner.cursor.place(of: tag.start)) }
    frames.append(Frame(isDictionary: tag.element == .dict, firstValue: builder.count))
    deepest = max(deepest, frames.count)
    if tag.isEmpty { try close(tag) }
  }

  /// After `<dict>`, reads the rest of a UID in its usual spelling, or returns nil if something else follows. This is a
  /// shortcut, since UIDs make up most of a keyed archive.
  @inline(__always)
  private mutating func plainUID() throws -> PlistValue? {
    try scanner.skipBetweenTags()
    var cursor = scanner.cursor
    guard cursor.skip("<key>CF$UID</key>") else { return nil }
    cursor.skipSpace()
    guard cursor.skip("<integer>") else { return nil }
    var value = UInt32(0)
    var digits = 0
    while digits < 9, let digit = cursor.current.digit(radix: 10) {
      value = value &* 10 &+ UInt32(digit)
      digits = digits &+ 1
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
    if frame.isDictionary {
      builder.closeDictionary(from: frame.firstValue, mayBeUID: true)
    } else {
      builder.closeArray(from: frame.firstValue)
    }
    if openLabels.last?.depth == frames.count { closeLabel() }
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
  /// The UID that this dictionary stands for in XML, where a UID is a dictionary with the one key `CF$UID`. It is nil
  /// for any other dictionary.
  var valueAsXMLUID: UInt32? {
    guard count == 1, case .integer(let value) = self["CF$UID"] else { return nil }
    return UInt32(exactly: value)
  }
}
