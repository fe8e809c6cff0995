/// A validated property list or keyed archive, for tools such as `archivectl` that inspect it without its models.
/// Values are read from the bytes on demand.
package final class StoredArchive {
  /// One object of the plist. If it is a UID, it is the reference itself and not the entry that it refers to.
  package struct Value {
    fileprivate let object: BinaryPlist.Object

    /// The object's index in the plist, which is the same wherever the object is used.
    package var identity: Int32 { object.index }
    package var kind: BinaryPlist.Kind { object.kind }
    /// The number of members, pairs, characters or bytes, depending on `kind`.
    package var count: Int { object.count }
    package var isList: Bool { kind == .array || kind == .set }
    package var isText: Bool { kind == .asciiString || kind == .utf16String }
  }

  /// The length up to which text and data are not counted against the budget of `charge(text:)`.
  package static var shortText: Int { 256 }

  private let session: DecodingSession
  private var reader: ArchiveReader { session.reader }
  private var remainingLongText: Int
  /// A cache of facts about classes, by the UID of the class's description.
  private var classes: [Int: (name: String, isColorOrFont: Bool)] = [:]

  /// Throws unless the data is a valid property list or keyed archive. Returns whether it is a keyed archive.
  @discardableResult
  package static func check(_ data: Data, limits: ArchiveLimits = ArchiveLimits()) throws -> Bool {
    try ArchiveReader.check(data, limits: limits)
  }

  package init(_ data: Data, limits: ArchiveLimits) throws {
    session = try DecodingSession(
      copying: BinaryPlist.data(ofDocument: data, limits: limits), options: Unarchiver(limits: limits),
      root: PlanCache.plan(for: Any.self))
    remainingLongText = 32 * min(limits.maxExpansion, .max / 64) + 4 * data.count
    try reader.check()
  }

  deinit { session.close() }

  package var isKeyed: Bool { reader.isKeyed }
  package var entryCount: Int { reader.objectCount }

  /// The `$top` dictionary of a keyed archive, or the root of a plain plist.
  package var top: Value {
    get throws { Value(object: try reader.rootNode(key: nil).object) }
  }

  package func entry(_ uid: Int) throws -> Value { Value(object: try reader.entry(uid).object) }

  /// Whether an entry of `$objects` stands for nil.
  package func isNull(_ uid: Int) throws -> Bool { try reader.entry(uid).kind == .null }

  /// The UID of the entry that `value` refers to, or nil if it is not a reference in a keyed archive.
  package func uid(of value: Value) throws -> Int? {
    isKeyed && value.kind == .uid ? try reader.plist.uid(value.object) : nil
  }

  /// The value of a plist object, or nil if it is a container. Long text and data are counted by `charge(text:)`, which
  /// can throw.
  package func leaf(_ value: Value) throws -> PlistValue? {
    if value.isText || value.kind == .data { try charge(text: value.count) }
    return try reader.plist.leaf(value.object)
  }

  /// Counts one use of some text, and throws `limit` when the budget is spent. Without the budget, a small file that
  /// refers to one long string many times could produce huge output.
  package func charge(text length: Int) throws {
    guard length > Self.shortText else { return }
    guard length <= remainingLongText else { throw reader.limits.expansionError }
    remainingLongText -= length
  }

  package func member(_ position: Int, of list: Value) throws -> Value {
    Value(object: try reader.plist.object(reader.plist.reference(in: list.object, at: position)))
  }

  /// A dictionary's entries, sorted by key. Of two equal keys the first wins.
  package func entries(of dictionary: Value) throws -> [(key: PlistValue, value: Value)] {
    let positions = try (0..<dictionary.count).reversed().map { pair in
      (key: try leaf(member(pair, of: dictionary)) ?? .null, value: PlistValue.integer(Int64(pair)))
    }
    return try PlistDictionary(positions).sortedEntries.compactMap { key, position in
      guard case .integer(let pair) = position else { return nil }
      return (key, try member(dictionary.count + Int(pair), of: dictionary))
    }
  }

  /// An object's entries, without `$class`.
  package func fields(of object: Value) throws -> [(key: PlistValue, value: Value)] {
    try entries(of: object).filter { $0.key != .string("$class") }
  }

  /// The UID of the class description of the entry `uid`, or nil if that entry is not an object.
  package func classID(ofEntry uid: Int) throws -> Int? { try reader.classUID(of: reader.entry(uid)) }

  package func className(_ classID: Int) throws -> String { try classes[classID]?.name ?? reader.className(classID) }

  /// Whether this is one of the Foundation classes that ArchiveKit always reads itself, and never as a user's model.
  package func isReadNatively(_ classID: Int) throws -> Bool { try reader.foundationClass(described: classID) != nil }

  /// The number of objects of each class.
  package func classCounts() throws -> [String: Int] {
    var counts: [Int: Int] = [:]
    for uid in 0..<entryCount {
      if let classID = try classID(ofEntry: uid) { counts[classID, default: 0] += 1 }
    }
    let named = try counts.map { classID, count in
      let name = try className(classID)
      try charge(text: name.utf8.count)
      return (name, count)
    }
    return Dictionary(named, uniquingKeysWith: +)
  }

  /// Readable text for an entry of `$objects` that is a date, URL, colour or other simple value.
  ///
  /// Returns nil for any other entry, and also for a damaged one, so that the caller can show its fields instead.
  package func plainText(ofEntry uid: Int) throws -> String? {
    let node = try reader.entry(uid)
    guard let text = try? colorOrFont(node).map({ "\($0)" }) ?? plainText(of: node) else { return nil }
    try charge(text: text.utf8.count)
    return text
  }

  /// The name of the Swift value type that an entry of `$objects` can be decoded as, or nil if there is none or the
  /// entry is damaged.
  package func valueType(ofEntry uid: Int) throws -> String? {
    let node = try reader.entry(uid)
    guard let family = try reader.foundationClass(of: node)?.family else {
      return (try? colorOrFont(node)).map { "\(type(of: $0))" }
    }
    guard let type = Self.valueTypes[family] else { return nil }
    return (try? PlanCache.plan(forErased: type).decodeErased(node, from: session)).map { _ in "\(type)" }
  }

  private static let valueTypes: [FoundationClass.Family: Any.Type] = [
    .string: String.self, .data: Data.self, .date: Date.self, .url: URL.self, .uuid: UUID.self, .decimal: Decimal.self,
    .attributedString: ArchivedText.self,
  ]

  private func colorOrFont(_ node: Node) throws -> Any? {
    guard let classID = try reader.classUID(of: node) else { return nil }
    if classes[classID] == nil {
      // If the list of superclasses is damaged, treat the class as neither a colour nor a font, so that its objects are
      // shown by their fields.
      let names = ArchivedColor.classNames + ArchivedFont.classNames
      classes[classID] = (
        try className(classID), (try? reader.ancestry(of: node))?.contains(where: names.contains) == true
      )
    }
    return classes[classID]?.isColorOrFont == true ? try ArchivedText.ownAttribute(node, in: session) : nil
  }

  private func plainText(of node: Node) throws -> String? {
    switch try reader.foundationClass(of: node)?.family {
    case .date: PlistValue.displayText(of: try Date(node, in: session))
    case .decimal: try Decimal(node, in: session).description
    case .url: try URL(node, in: session).absoluteString
    case .uuid: try UUID(node, in: session).uuidString
    case .timeZone: try reader.string(reader.requiredField("NS.name", of: node))
    case .locale: try Locale(node, in: session).identifier
    case .indexPath: try IndexPath(node, in: session).map(String.init).joined(separator: ".")
    case .indexSet:
      try IndexSet(node, in: session).rangeView.map { $0.count == 1 ? "\($0.lowerBound)" : "\($0)" }.joined(
        separator: ", ")
    case .value:
      try reader.geometryText(of: node).map(reader.string) ?? "\(NSValue.special(stored: node, in: session.reader))"
    default: nil
    }
  }
}
