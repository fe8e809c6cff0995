// Reads the stored form of an attributed string, for both `NSAttributedString` and `ArchivedText`.
extension ArchiveReader {
  /// Returns the text and its runs, which together cover all of it. Each run is a range of UTF-16 units and its
  /// dictionary of attributes, if it has one.
  func attributeRuns(of node: Node) throws -> (text: String, runs: [(range: Range<Int>, table: Node?)]) {
    let text = try string(requiredField("NSString", of: node))
    try charge(bytes: 2 * text.utf8.count)
    let length = text.utf16.count
    guard let stored = try field("NSAttributes", of: node), stored.kind != .null else {
      return (text, [(0..<length, nil)])
    }
    guard let info = try field("NSAttributeInfo", of: node), info.kind != .null else {
      return (text, [(0..<length, stored)])
    }
    let tables = try elements(of: stored)
    let numbers = try unpacked(info)
    var runs: [(range: Range<Int>, table: Node?)] = []
    var start: Int = 0
    for position in stride(from: 0, to: numbers.count, by: 2) {
      guard position + 1 < numbers.count, (0...length - start).contains(numbers[position]),
        (0..<tables.count).contains(numbers[position + 1])
      else { throw ArchiveError.malformed("an attributed string's runs do not fit it") }
      runs.append((start..<start + numbers[position], try element(numbers[position + 1], of: tables)))
      start += numbers[position]
    }
    return (text, runs + [(start..<length, nil)])
  }
}

extension ArchivedText {
  /// Decodes an attribute that is a colour, a font or a URL, which are allowed in any text. Returns nil for other
  /// values.
  static func ownAttribute(_ node: Node, in session: DecodingSession) throws -> Any? {
    let reader = session.reader
    if try reader.foundationClass(of: node)?.family == .url { return try URL(node, in: session) }
    let names = try reader.ancestry(of: node)
    let type: Any.Type? =
      names.contains(where: ArchivedColor.classNames.contains)
      ? ArchivedColor.self : names.contains(where: ArchivedFont.classNames.contains) ? ArchivedFont.self : nil
    return try type.map { try PlanCache.plan(forErased: $0).decodeErased(node, from: session) }
  }
}
