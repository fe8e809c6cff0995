import ArchiveKit

/// The classes of an archive, with the field types inferred from their instances. `ModelPrinter` prints them as Swift.
struct ClassInventory {
  typealias Fields = [String: StoredType]

  struct Class {
    let name: String
    var version: Int64?
    var fields: Fields = [:]
  }

  private typealias Value = StoredArchive.Value

  /// How deeply collection types may nest. Deeper types would be of no use, and a collection may contain itself.
  private static let maxDepth = 6

  private(set) var classes: [Class] = []
  private(set) var top: Fields = [:]
  private let archive: StoredArchive
  private var indicesByName: [String: Int] = [:]
  private var indicesByID: [Int: Int] = [:]
  /// A cache of inferred types, keyed by an entry's UID and its depth, so that a shared collection is not examined
  /// again.
  private var known: [Int: StoredType] = [:]

  init(_ archive: StoredArchive) throws {
    guard archive.isKeyed else {
      throw ArchiveError(.typeMismatch, "this is a plain property list, not a keyed archive")
    }
    self.archive = archive
    for (name, type) in try types(of: archive.entries(of: archive.top)) { top[name] = type }
    for uid in 0..<archive.entryCount where try archive.classID(ofEntry: uid) != nil {
      guard case .object(let place) = try type(ofEntry: uid, depth: 0) else { continue }
      let fields = try archive.fields(of: archive.entry(uid))
      for (name, type) in try types(of: fields) {
        classes[place].fields[name] = type.joined(with: classes[place].fields[name] ?? .unseen)
      }
      try noteVersion(in: fields, ofClass: place)
    }
  }

  private mutating func noteVersion(in fields: [(key: PlistValue, value: Value)], ofClass place: Int) throws {
    let prefix = "AK.version."
    for case (.string(let key), let value) in fields where key.hasPrefix(prefix) {
      guard key.dropFirst(prefix.count) == classes[place].name, case .integer(let version) = try archive.leaf(value)
      else { continue }
      classes[place].version = max(classes[place].version ?? 1, version)
    }
  }

  private mutating func types(of fields: [(key: PlistValue, value: Value)]) throws -> [(String, StoredType)] {
    try fields.compactMap { key, value in
      guard let key = key.string, !key.hasPrefix("AK.") else { return nil }
      return (key.hasPrefix("$$") ? String(key.dropFirst()) : key, try type(of: value, depth: 0))
    }
  }

  private mutating func type(of value: Value, depth: Int) throws -> StoredType {
    if let uid = try archive.uid(of: value) { return try type(ofEntry: uid, depth: depth) }
    return try type(ofPlain: value)
  }

  private func type(ofPlain value: Value) throws -> StoredType {
    switch value.kind {
    case .null: .unseen
    case .bool: .simple("Bool")
    case .integer: if case .integer = try archive.leaf(value) { .simple("Int") } else { .simple("UInt64") }
    case .real: .simple("Double")
    case .asciiString, .utf16String: .simple("String")
    case .data: .simple("Data")
    // `Date`, `Array` and the like would be saved as objects, not as the plain plist values that are stored here.
    case .date, .array, .set, .dictionary, .uid: .kept
    }
  }

  private mutating func type(ofEntry uid: Int, depth: Int) throws -> StoredType {
    guard let classID = try archive.classID(ofEntry: uid) else {
      return try archive.isNull(uid) ? .unseen : type(ofPlain: archive.entry(uid))
    }
    guard depth < Self.maxDepth else { return .tooDeep }
    if let type = known[uid * Self.maxDepth + depth] { return type }
    let type =
      try archive.valueType(ofEntry: uid).map(StoredType.simple) ?? type(ofObject: uid, classID: classID, depth: depth)
    known[uid * Self.maxDepth + depth] = type
    return type
  }

  private mutating func type(ofObject uid: Int, classID: Int, depth: Int) throws -> StoredType {
    let fields = try archive.fields(of: archive.entry(uid))
    func field(_ key: String) -> Value? { fields.first { $0.key == .string(key) }?.value }
    guard try archive.isReadNatively(classID) else {
      return field("AK.case") != nil || field("AK.value") != nil ? .kept : .object(try place(ofClass: classID))
    }
    let family = try archive.className(classID).replacing("NSMutable", with: "NS")
    if family == "NSNull" { return .unseen }
    guard let members = field("NS.objects"), members.isList else { return .kept }
    let (type, hasNil) = try type(ofMembers: members, depth: depth)
    guard type != .tooDeep else { return type }
    switch family {
    case "NSArray": return .list(type, hasNil: hasNil)
    case "NSSet": return try hasNil || type == .simple("String") && keyType(members) == nil ? .kept : .set(of: type)
    case "NSDictionary":
      guard let keys = field("NS.keys"), keys.isList, keys.count == members.count, let key = try keyType(keys) else {
        return .kept
      }
      return .table(key: key, type, hasNil: hasNil)
    default: return .kept
    }
  }

  private mutating func type(ofMembers list: Value, depth: Int) throws -> (type: StoredType, hasNil: Bool) {
    var joined = StoredType.unseen
    var hasNil = false
    for position in 0..<list.count {
      let member = try type(of: archive.member(position, of: list), depth: depth + 1)
      joined = joined.joined(with: member)
      if member == .unseen { hasNil = true }
    }
    return (joined, hasNil)
  }

  /// Returns the index of a class in `classes`, and adds the class if it is new.
  private mutating func place(ofClass classID: Int) throws -> Int {
    if let place = indicesByID[classID] { return place }
    let name = try archive.className(classID)
    try archive.charge(text: name.utf8.count)
    let place = indicesByName[name] ?? classes.count
    if place == classes.count { classes.append(Class(name: name)) }
    indicesByName[name] = place
    indicesByID[classID] = place
    return place
  }

  /// Returns the Swift type of a dictionary's keys or a set's members: "String", "Int", or "" if there are none.
  ///
  /// Returns nil if they have another type or mixed types, or if Swift would consider two of them equal.
  private func keyType(_ keys: Value) throws -> String? {
    var texts: Set<String> = []
    var numbers: Set<Int64> = []
    for position in 0..<keys.count {
      guard let uid = try archive.uid(of: archive.member(position, of: keys)), try !archive.isNull(uid) else {
        return nil
      }
      switch try archive.leaf(archive.entry(uid)) {
      case .string(let text): texts.insert(text)
      case .integer(let number): numbers.insert(number)
      default: return nil
      }
    }
    return keys.count == 0 ? "" : texts.count == keys.count ? "String" : numbers.count == keys.count ? "Int" : nil
  }
}
