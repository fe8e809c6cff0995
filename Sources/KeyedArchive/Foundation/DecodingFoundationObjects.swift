extension DecodingSession {
  func leafObject(_ node: Node, _ known: FoundationClass) throws -> AnyObject {
    switch known.family {
    case .string:
      let text = try string(node)
      try charge(bytes: text.utf8.count)
      return known.isMutable ? NSMutableString(string: text) : NSString(string: text)
    case .data:
      let bytes = try data(node)
      try charge(bytes: bytes.count)
      return known.isMutable ? NSMutableData(data: bytes) : NSData(data: bytes)
    case .number: return try number(node)
    case .decimal: return NSDecimalNumber(decimal: try Decimal(node, in: self))
    case .date: return try Date(node, in: self) as NSDate
    case .url: return try URL(node, in: self) as NSURL
    case .uuid: return try UUID(node, in: self) as NSUUID
    case .timeZone: return try TimeZone(node, in: self) as NSTimeZone
    case .locale: return try Locale(node, in: self) as NSLocale
    case .value: return try NSValue.special(stored: node, in: self).boxed
    case .indexPath: return try IndexPath(node, in: self) as NSIndexPath
    case .indexSet:
      let indexes = try IndexSet(node, in: self)
      return known.isMutable ? NSMutableIndexSet(indexSet: indexes) : NSIndexSet(indexSet: indexes)
    default: return NSNull()
    }
  }

  func collectionObject(_ node: Node, _ known: FoundationClass, member: (Node) throws -> Any) throws -> AnyObject {
    switch known.family {
    case .array:
      let members = try map(elements(of: node), member)
      return known.isMutable ? NSMutableArray(array: members) : NSArray(array: members)
    case .set:
      let members = try hashable(elements(of: node), member)
      return known.isMutable ? NSMutableSet(array: members) : NSSet(array: members)
    case .orderedSet:
      let members = try hashable(elements(of: node), member)
      return known.isMutable ? NSMutableOrderedSet(array: members) : NSOrderedSet(array: members)
    case .countedSet: return try countedSet(node, member)
    case .attributedString:
      let text = try attributedString(node, member)
      return known.isMutable ? text : NSAttributedString(attributedString: text)
    default:
      let entries = try entries(of: node)
      let (keys, values) = try (dictionaryKeys(entries.keys, member), map(entries.values, member))
      let dictionary = NSDictionary.make(keys: keys, values: values, isMutable: known.isMutable)
      guard dictionary.count == keys.count else { throw ArchiveError.equalKeys }
      return dictionary
    }
  }

  func dictionaryKeys(_ elements: Elements, _ member: (Node) throws -> Any) throws -> [NSObject] {
    let keys = try hashable(elements, member)
    if keys.contains(where: { $0 is NSArray || $0 is NSDictionary }) {
      try refuseOnLinux("casts an NSDictionary whose key is a collection", instead: "a typed Swift dictionary")
    }
    return keys
  }

  private func number(_ node: Node) throws -> NSNumber {
    switch node.kind {
    case .bool: return NSNumber(value: try bool(node))
    case .real where node.object.count == 4: return NSNumber(value: try rounded(node) as Float)
    case .real: return NSNumber(value: try double(node))
    case .integer:
      let (bits, isNegative) = try plist.integer(node.object)
      return isNegative || bits <= Int64.max ? NSNumber(value: Int64(bitPattern: bits)) : NSNumber(value: bits)
    default:
      // Archives from before Mac OS X 10.4 have numbers as objects.
      guard
        let inner = try field("NS.intval", of: node) ?? field("NS.dblval", of: node) ?? field("NS.boolval", of: node),
        inner.kind != .dictionary
      else { throw mismatch(node, expected: "a number") }
      return try number(inner)
    }
  }

  private func hashable(_ elements: Elements, _ member: (Node) throws -> Any) throws -> [NSObject] {
    let members = try hashing {
      try map(elements) { node in
        let value = try member(node)
        if type(of: value) is NSObject.Type, let object = value as? NSObject { return object }
        guard let key = value as? AnyHashable else { throw mismatch(node, expected: "a hashable value") }
        return key as NSObject
      }
    }
    if hashingDepth > 0, members.contains(where: { $0 is NSArray || $0 is NSDictionary }) {
      try refuseOnLinux("compares sets that hold collections", instead: "a typed Swift set")
    }
    try check(keys: members, mayReachObjects: true)
    return members
  }

  private func countedSet(_ node: Node, _ member: (Node) throws -> Any) throws -> NSCountedSet {
    let size: Int = try field("NS.count", of: node).map(integer) ?? 0
    let members = try hashable(numbered("NS.object", in: node, count: size), member)
    let counts: [Int] = try map(numbered("NS.count", in: node, count: size), integer)
    let set = NSCountedSet()
    for (member, count) in zip(members, counts) {
      guard count > 0 else { throw ArchiveError.malformed("a counted set has a count below one") }
      // Foundation can only add one at a time.
      try charge(values: count)
      if let text = member as? NSString { try charge(bytes: count * min(text.length, 1 << 20)) }
      for _ in 0..<count { set.add(member) }
    }
    return set
  }

  private func attributedString(_ node: Node, _ member: (Node) throws -> Any) throws -> NSMutableAttributedString {
    let plain = try string(requiredField("NSString", of: node))
    try charge(bytes: 2 * plain.utf8.count)
    let text = NSMutableAttributedString(string: plain)
    guard let stored = try field("NSAttributes", of: node), stored.kind != .null else { return text }
    func attributes(_ node: Node) throws -> [NSAttributedString.Key: Any] {
      let entries = try entries(of: node)
      let keys = try texts(of: entries.keys).map { NSAttributedString.Key($0) }
      // Foundation compares the values of neighbouring runs.
      return try Dictionary(zip(keys, hashing { try map(entries.values, member) })) { _, _ in
        throw ArchiveError.equalKeys
      }
    }
    guard let info = try field("NSAttributeInfo", of: node), info.kind != .null else {
      if text.length > 0 {
        text.setAttributes(try attributes(stored), range: NSRange(location: 0, length: text.length))
      }
      return text
    }
    let (tables, runs) = try (elements(of: stored), unpacked(info))
    var start = 0
    for position in stride(from: 0, to: runs.count, by: 2) {
      guard position + 1 < runs.count, (0...text.length - start).contains(runs[position]),
        (0..<tables.count).contains(runs[position + 1])
      else { throw ArchiveError.malformed("an attributed string's runs do not fit it") }
      let range = NSRange(location: start, length: runs[position])
      if range.length > 0 { text.setAttributes(try attributes(element(runs[position + 1], of: tables)), range: range) }
      start += range.length
    }
    return text
  }
}

extension NSDictionary {
  fileprivate static func make(keys: [NSObject], values: [Any], isMutable: Bool) -> NSDictionary {
    let dictionary = NSMutableDictionary(capacity: keys.count)
    for (key, value) in zip(keys, values) { dictionary[key] = value }
    return isMutable ? dictionary : dictionary.copy() as? NSDictionary ?? dictionary
  }
}

/// For objects that would end the process once the model's code touched them.
func refuseOnLinux(_ action: String, instead type: String) throws {
  #if !canImport(ObjectiveC)
    throw ArchiveError(
      .unsupported, "on Linux, Foundation crashes when it \(action)", remedy: "Declare it as \(type).")
  #endif
}
