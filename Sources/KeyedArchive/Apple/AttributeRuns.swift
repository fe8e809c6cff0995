// What `NSAttributedString` and `ArchivedText` have in common.
extension DecodingSession {
  /// The text, and for each stretch of its UTF-16 the dictionary of attributes. They cover all of it.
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
    let (tables, numbers) = try (elements(of: stored), unpacked(info))
    var (runs, start): ([(range: Range<Int>, table: Node?)], Int) = ([], 0)
    for position in stride(from: 0, to: numbers.count, by: 2) {
      guard position + 1 < numbers.count, (0...length - start).contains(numbers[position]),
        (0..<tables.count).contains(numbers[position + 1])
      else { throw ArchiveError.malformed("an attributed string's runs do not fit it") }
      runs.append((start..<start + numbers[position], try element(numbers[position + 1], of: tables)))
      start += numbers[position]
    }
    return (text, runs + [(start..<length, nil)])
  }

  /// A colour, a font or a URL, which every text may hold. Nil for any other value.
  func ownAttribute(_ node: Node) throws -> Any? {
    if try foundationClass(of: node)?.family == .url { return try URL(node, in: self) }
    let names = try ancestry(of: node)
    let type: Any.Type? =
      names.contains(where: ArchivedColor.classNames.contains)
      ? ArchivedColor.self : names.contains(where: ArchivedFont.classNames.contains) ? ArchivedFont.self : nil
    return try type.map { try PlanCache.plan(forErased: $0).decodeErased(node, from: self) }
  }

  /// An attribute of a class that is not allowed here is read as one of our values, and never instantiated.
  func attributedString(_ node: Node, _ member: (Node) throws -> Any) throws -> NSMutableAttributedString {
    var kept: [Int32: (value: Any, cost: Int)] = [:]
    func attribute(_ node: Node) throws -> Any {
      if kept[node.object.index] == nil {
        do {
          return try member(node)
        } catch let error as ArchiveError where error.kind == .disallowedClass {
          let whole = try ArchivedValue(node, in: self)
          kept[node.object.index] = (try ownAttribute(node) ?? whole, whole.extent)
          try charge(values: whole.extent)
        }
      }
      try charge(values: (kept[node.object.index]?.cost ?? 0) / 32)
      return kept[node.object.index]?.value ?? NSNull()
    }
    let (plain, runs) = try attributeRuns(of: node)
    let text = NSMutableAttributedString(string: plain)
    for case (let range, let table?) in runs where !range.isEmpty {
      let entries = try entries(of: table)
      let keys = try texts(of: entries.keys).map { NSAttributedString.Key($0) }
      // Foundation compares the values of neighbouring runs.
      let attributes = try Dictionary(zip(keys, hashing { try map(entries.values, attribute) })) { _, _ in
        throw ArchiveError.equalKeys
      }
      text.setAttributes(attributes, range: NSRange(range))
    }
    return text
  }
}
