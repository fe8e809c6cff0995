/// Creates Foundation objects from their stored form without calling their `init(coder:)`, which traps on bad input.
struct FoundationObjectMaker {
  let session: DecodingSession
  private var reader: ArchiveReader { session.reader }

  func leafObject(_ node: Node, _ known: FoundationClass) throws -> AnyObject {
    switch known.family {
    case .string:
      let text = try reader.string(node)
      if text.utf8.count >= ArchiveReader.longLeaf { try reader.charge(bytes: text.utf8.count) }
      return known.isMutable ? NSMutableString(string: text) : NSString(string: text)
    case .data:
      let bytes = try reader.data(node)
      if bytes.count >= ArchiveReader.longLeaf { try reader.charge(bytes: bytes.count) }
      return known.isMutable ? NSMutableData(data: bytes) : NSData(data: bytes)
    case .number: return try number(node)
    case .decimal: return NSDecimalNumber(decimal: try Decimal(node, in: session))
    case .date: return try Date(node, in: session) as NSDate
    case .url: return try URL(node, in: session) as NSURL
    case .uuid: return try UUID(node, in: session) as NSUUID
    case .timeZone: return try TimeZone(node, in: session) as NSTimeZone
    case .locale: return try Locale(node, in: session) as NSLocale
    case .value: return try NSValue.special(stored: node, in: session.reader).boxed
    case .indexPath: return try IndexPath(node, in: session) as NSIndexPath
    case .indexSet:
      let indexes = try IndexSet(node, in: session)
      return known.isMutable ? NSMutableIndexSet(indexSet: indexes) : NSIndexSet(indexSet: indexes)
    default: return NSNull()
    }
  }

  func collectionObject(_ node: Node, _ known: FoundationClass, member: (Node) throws -> Any) throws -> AnyObject {
    switch known.family {
    case .array:
      let members = try reader.map(reader.elements(of: node), member)
      return known.isMutable ? NSMutableArray(array: members) : NSArray(array: members)
    case .set:
      let members = try hashable(reader.elements(of: node), member)
      return known.isMutable ? NSMutableSet(array: members) : NSSet(array: members)
    case .orderedSet:
      let members = try hashable(reader.elements(of: node), member)
      return known.isMutable ? NSMutableOrderedSet(array: members) : NSOrderedSet(array: members)
    case .countedSet: return try countedSet(node, member)
    case .attributedString:
      let text = try attributedString(node, member)
      return known.isMutable ? text : NSAttributedString(attributedString: text)
    default:
      let entries = try reader.entries(of: node)
      session.readings.noteFullReading(of: node)
      let keys = try dictionaryKeys(entries.keys, member)
      let values = try reader.map(entries.values, member)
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
    #if canImport(ObjectiveC)
      guard keys.allSatisfy({ $0 is any NSCopying }) else {
        throw ArchiveError(
          .unsupported, "an NSDictionary cannot copy its key", remedy: "Declare it as a typed Swift dictionary.")
      }
    #endif
    return keys
  }

  private func number(_ node: Node) throws -> NSNumber {
    switch node.kind {
    case .bool: return NSNumber(value: try reader.bool(node))
    case .real where node.object.count == 4: return NSNumber(value: try reader.rounded(node) as Float)
    case .real: return NSNumber(value: try reader.double(node))
    case .integer:
      let (bits, isNegative) = try reader.plist.integer(node.object)
      return isNegative || bits <= Int64.max ? NSNumber(value: Int64(bitPattern: bits)) : NSNumber(value: bits)
    default:
      // Archives from before Mac OS X 10.4 have numbers as objects.
      guard
        let inner = try reader.field("NS.intval", of: node) ?? reader.field("NS.dblval", of: node)
          ?? reader.field("NS.boolval", of: node),
        inner.kind != .dictionary
      else { throw reader.mismatch(node, expected: "a number") }
      return try number(inner)
    }
  }

  private func hashable(_ elements: Elements, _ member: (Node) throws -> Any) throws -> [NSObject] {
    let members = try reader.hashing {
      try reader.map(elements) { node in
        let value = try member(node)
        if type(of: value) is NSObject.Type, let object = value as? NSObject { return object }
        guard let key = value as? AnyHashable else { throw reader.mismatch(node, expected: "a hashable value") }
        return key as NSObject
      }
    }
    if reader.hashingDepth > 0, members.contains(where: { $0 is NSArray || $0 is NSDictionary }) {
      try refuseOnLinux("compares sets that hold collections", instead: "a typed Swift set")
    }
    try session.checkKeys(members, mayReachObjects: true)
    return members
  }

  private func countedSet(_ node: Node, _ member: (Node) throws -> Any) throws -> NSCountedSet {
    let size: Int = try reader.field("NS.count", of: node).map(reader.integer) ?? 0
    let members = try hashable(reader.numbered("NS.object", in: node, count: size), member)
    let counts: [Int] = try reader.map(reader.numbered("NS.count", in: node, count: size), reader.integer)
    let set = NSCountedSet()
    for (member, count) in zip(members, counts) {
      guard count > 0 else { throw ArchiveError.malformed("a counted set has a count below one") }
      // `NSCountedSet` can raise a count only by one at a time, so count each addition against the budget.
      try reader.charge(values: count)
      if let text = member as? NSString { try reader.charge(bytes: count * min(text.length, 1 << 20)) }
      for _ in 0..<count { set.add(member) }
    }
    return set
  }

  /// Creates an attributed string. An attribute whose class is not allowed is not instantiated: it becomes an
  /// `ArchivedColor`, `ArchivedFont`, `URL` or `ArchivedValue` instead.
  private func attributedString(_ node: Node, _ member: (Node) throws -> Any) throws -> NSMutableAttributedString {
    var kept: [Int32: (value: Any, cost: Int)] = [:]
    func attribute(_ node: Node) throws -> Any {
      if kept[node.object.index] == nil {
        do {
          return try member(node)
        } catch let error as ArchiveError where error.kind == .disallowedClass {
          let whole = try ArchivedValue(node, in: session)
          kept[node.object.index] = (try ArchivedText.ownAttribute(node, in: session) ?? whole, whole.extent)
          try reader.charge(values: whole.extent)
        }
      }
      try reader.charge(values: (kept[node.object.index]?.cost ?? 0) / 32)
      return kept[node.object.index]?.value ?? NSNull()
    }
    let (plain, runs) = try reader.attributeRuns(of: node)
    let text = NSMutableAttributedString(string: plain)
    for case (let range, let table?) in runs where !range.isEmpty {
      let entries = try reader.entries(of: table)
      let keys = try reader.texts(of: entries.keys).map { NSAttributedString.Key($0) }
      // Foundation compares the attributes of neighbouring runs, so read the attributes under the same rules as hashed
      // keys.
      let attributes = try Dictionary(zip(keys, reader.hashing { try reader.map(entries.values, attribute) })) { _, _ in
        throw ArchiveError.equalKeys
      }
      text.setAttributes(attributes, range: NSRange(range))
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

/// Throws `unsupported` on Linux, and does nothing on Apple's platforms. Call it before creating an object that would
/// crash Foundation on Linux once the model's code used it.
func refuseOnLinux(_ action: String, instead type: String) throws {
  #if !canImport(ObjectiveC)
    throw ArchiveError(
      .unsupported, "on Linux, Foundation crashes when it \(action)", remedy: "Declare it as \(type).")
  #endif
}
