import ArchiveKit

/// Builds the `Outline` of one plist, and follows the references between its objects if it is a keyed archive.
final class GraphOutliner {
  /// Where in the output a value stands.
  struct Place {
    private(set) var depth = 0
    /// The number of archives that enclose the value's own archive, each of which holds the next as data.
    private(set) var nesting = 0
    /// The UIDs of the objects that enclose the value in its own archive. A reference to one of them is a cycle.
    fileprivate var enclosingEntries: [Int] = []

    var insideData: Place { Place(depth: depth + 1, nesting: nesting + 1) }
    fileprivate var below: Place { Place(depth: depth + 1, nesting: nesting, enclosingEntries: enclosingEntries) }
  }

  private typealias Value = StoredArchive.Value

  /// The depth from which objects are deferred: printed at the end, without indentation. This also keeps the JSON
  /// within the depth that jq can read.
  private static let maxDepth = 40

  private let archive: StoredArchive
  private let outliner: Outliner
  /// The number of references to each entry, capped at two. An object with more than one gets a label.
  private var referenceCounts: [UInt8]
  private var isSeen: [Bool]
  private var deferred: ArraySlice<Int> = []
  private var openedData: Set<Int32> = []

  init(_ archive: StoredArchive, outliner: Outliner) throws {
    self.archive = archive
    self.outliner = outliner
    referenceCounts = Array(repeating: 0, count: archive.entryCount)
    isSeen = Array(repeating: false, count: archive.entryCount)
    guard archive.isKeyed else { return }
    var pending: [Int] = []
    try countReferences(in: archive.top, pending: &pending)
    while let uid = pending.popLast() { try countReferences(in: archive.entry(uid), pending: &pending) }
  }

  func document(format: String, at place: Place) throws -> Outline.Document {
    Outline.Document(format: format, root: try outline(archive.top, at: place)) { [self] in
      guard let uid = deferred.popFirst() else { return nil }
      var outline = try entry(uid, at: place.below)
      outline.id = uid
      return outline
    }
  }

  private func countReferences(in value: Value, pending: inout [Int]) throws {
    if let uid = try archive.uid(of: value) {
      if referenceCounts[uid] == 0 { pending.append(uid) }
      referenceCounts[uid] = min(referenceCounts[uid] + 1, 2)
    }
    for position in 0..<(value.isList ? value.count : value.kind == .dictionary ? 2 * value.count : 0) {
      try countReferences(in: archive.member(position, of: value), pending: &pending)
    }
  }

  private func outline(_ value: Value, at place: Place) throws -> Outline {
    if let uid = try archive.uid(of: value) { return try follow(uid, at: place) }
    if value.isList {
      return Outline(content: list(count: value.count, at: place) { try self.archive.member($0, of: value) })
    }
    guard let leaf = try archive.leaf(value) else {
      return Outline(content: content(of: try archive.entries(of: value), at: place))
    }
    guard case .data(let data) = leaf, let (document, size) = outliner.nested(data, at: place) else {
      return Outline(content: .leaf(leaf))
    }
    if !openedData.insert(value.identity).inserted { try archive.charge(text: size) }
    return Outline(content: .nested(document))
  }

  private func list(count: Int, at place: Place, member: @escaping (Int) throws -> Value) -> Outline.Content {
    .list(Outline.Parts(count: count) { try self.outline(member($0), at: place.below) })
  }

  private func content(of entries: [(key: PlistValue, value: Value)], at place: Place) -> Outline.Content {
    func value(_ position: Int) throws -> Outline { try outline(entries[position].value, at: place.below) }
    guard entries.allSatisfy({ $0.key.string != nil }) else {
      return .pairs(Outline.Parts(count: entries.count) { (Outline(content: .leaf(entries[$0].key)), try value($0)) })
    }
    return .fields(Outline.Parts(count: entries.count) { (entries[$0].key.string ?? "", try value($0)) })
  }

  private func follow(_ uid: Int, at place: Place) throws -> Outline {
    guard !isSeen[uid] else {
      return Outline(content: .reference(uid, note: place.enclosingEntries.contains(uid) ? .cycle : .shared))
    }
    if try archive.isNull(uid) || archive.classID(ofEntry: uid).map(archive.className) == "NSNull" {
      return Outline(content: .leaf(.null))
    }
    if case let value = try archive.entry(uid), Self.isSmall(value) { return try outline(value, at: place) }
    isSeen[uid] = true
    guard place.depth < Self.maxDepth else {
      deferred.append(uid)
      return Outline(content: .reference(uid, note: .deferred))
    }
    var outline = try entry(uid, at: place)
    if referenceCounts[uid] != 1 { outline.id = uid }
    return outline
  }

  /// Whether a value is clearer repeated than referred to.
  private static func isSmall(_ value: Value) -> Bool {
    switch value.kind {
    case .asciiString, .utf16String: value.count <= StoredArchive.shortText
    case .data: value.count <= 32
    case .array, .set, .dictionary, .uid: false
    case .null, .bool, .integer, .real, .date: true
    }
  }

  private func entry(_ uid: Int, at outer: Place) throws -> Outline {
    var place = outer
    place.enclosingEntries.append(uid)
    let value = try archive.entry(uid)
    if value.kind == .uid { return Outline(content: list(count: 1, at: place) { _ in value }) }
    guard let name = try archive.classID(ofEntry: uid).map(archive.className) else {
      return try outline(value, at: place)
    }
    try archive.charge(text: name.utf8.count)
    let shownName = name == "NSDecimalNumberPlaceholder" ? "NSDecimalNumber" : name
    if let text = try archive.plainText(ofEntry: uid) { return Outline(content: .plain(text), className: shownName) }
    let fields = try archive.fields(of: value)
    let content = try foundationContent(of: fields, className: name, at: place) ?? content(of: fields, at: place)
    return Outline(content: content, className: shownName)
  }

  /// Returns the content of a Foundation string, data object or collection, without storage keys such as `NS.objects`.
  ///
  /// Returns nil unless those keys are the object's only fields.
  private func foundationContent(of fields: [(key: PlistValue, value: Value)], className: String, at place: Place)
    throws
    -> Outline.Content?
  {
    guard fields.allSatisfy({ $0.key.string?.hasPrefix("NS.") == true }) else { return nil }
    let byKey = Dictionary(fields.map { ($0.key.string ?? "", $0.value) }) { first, _ in first }
    if fields.count == 2, let keys = byKey["NS.keys"], let values = byKey["NS.objects"], keys.isList, values.isList,
      keys.count == values.count
    {
      return try content(keys: keys, values: values, at: place)
    }
    let members = fields.indices.compactMap { byKey["NS.object.\($0)"] }
    if !members.isEmpty, members.count == fields.count { return list(count: members.count, at: place) { members[$0] } }
    guard fields.count == 1,
      let only = byKey["NS.objects"] ?? byKey["NS.string"] ?? byKey["NS.data"] ?? byKey["NS.bytes"],
      only.kind != .uid
    else { return nil }
    if className.hasSuffix("String"), only.kind == .data, case .data(let bytes) = try archive.leaf(only),
      let text = String(validating: bytes, as: UTF8.self)
    {
      return .leaf(.string(text))
    }
    return try outline(only, at: place).content
  }

  private func content(keys: Value, values: Value, at place: Place) throws -> Outline.Content {
    func part(_ position: Int, of list: Value) throws -> Outline {
      try outline(archive.member(position, of: list), at: place.below)
    }
    guard try (0..<keys.count).allSatisfy({ try text(ofKey: archive.member($0, of: keys)) != nil }) else {
      return .pairs(Outline.Parts(count: keys.count) { try (part($0, of: keys), part($0, of: values)) })
    }
    return .fields(
      Outline.Parts(count: keys.count) {
        try (self.text(ofKey: self.archive.member($0, of: keys)) ?? "", part($0, of: values))
      })
  }

  /// Returns a dictionary's key as text. Returns nil if it is not a string, or is a shared one that needs a label.
  private func text(ofKey key: Value) throws -> String? {
    guard let uid = try archive.uid(of: key) else { return try archive.leaf(key)?.string }
    let entry = try archive.entry(uid)
    guard try !archive.isNull(uid), Self.isSmall(entry) || referenceCounts[uid] == 1 else { return nil }
    guard entry.kind == .dictionary, entry.count == 2 else { return try archive.leaf(entry)?.string }
    return try archive.fields(of: entry).first { $0.key == .string("NS.string") }.flatMap {
      try archive.leaf($0.value)?.string
    }
  }
}
