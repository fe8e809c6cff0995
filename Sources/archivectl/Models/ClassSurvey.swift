import ArchiveKit

/// The narrowest Swift type that holds all values seen in one place.
indirect enum StoredType: Equatable {
  /// Only nil was seen, or nothing.
  case unseen
  case simple(String)
  case object(className: String)
  /// Objects of several classes.
  case anyObject
  case list(StoredType, hasNil: Bool)
  case table(key: String, StoredType, hasNil: Bool)
  /// Nothing narrower than `ArchivedValue`.
  case kept

  func joined(with other: StoredType) -> StoredType {
    switch (self, other) {
    case _ where self == other: self
    case (.unseen, let known), (let known, .unseen): known
    case (.simple("Int"), .simple("Double")), (.simple("Double"), .simple("Int")): .simple("Double")
    case (.simple("Int"), .simple("Int64")), (.simple("Int64"), .simple("Int")): .simple("Int64")
    case (.object, .object), (.object, .anyObject), (.anyObject, .object): .anyObject
    case (.list(let one, let a), .list(let two, let b)): .list(one.joined(with: two), hasNil: a || b)
    case (.table(let key, let one, let a), .table(let otherKey, let two, let b)) where key == otherKey:
      .table(key: key, one.joined(with: two), hasNil: a || b)
    default: .kept
    }
  }
}

/// The classes of an archive, with the types of their fields.
struct ClassSurvey {
  typealias Fields = [String: StoredType]

  private(set) var classes: [String: Fields] = [:]
  private(set) var versions: [String: Int64] = [:]
  private(set) var top: Fields = [:]
  private let graph: ArchiveGraph
  /// For each object that is no collection, the Swift type that ArchiveKit has read it as.
  private let valueTypes: [UInt32: String]
  private var known: [UInt32: StoredType] = [:]
  private var remainingValues: Int
  private let limits: ArchiveLimits

  init(_ graph: ArchiveGraph, limits: ArchiveLimits) throws {
    (self.graph, self.limits, valueTypes) = (graph, limits, try graph.valueTypes(limits: limits))
    remainingValues = limits.valueBudget(forSize: limits.usableSize / 16)
    top = try types(of: graph.top, joining: [:])
    for id in graph.objectIDs {
      guard case .object(let name) = try type(of: .uid(id)), case .object(let object) = try graph.node(.uid(id)) else {
        continue
      }
      classes[name] = try types(of: object.fields, joining: classes[name] ?? [:])
      if case .integer(let version) = object.fields["AK.version." + name] {
        versions[name] = max(versions[name] ?? 1, version)
      }
    }
  }

  private mutating func types(of stored: PlistDictionary, joining earlier: Fields) throws -> Fields {
    var fields = earlier
    for (key, value) in stored.entries {
      guard let key = key.string, !key.hasPrefix("AK.") else { continue }
      let name = key.hasPrefix("$$") ? String(key.dropFirst()) : key
      fields[name] = try type(of: value).joined(with: fields[name] ?? .unseen)
    }
    return fields
  }

  private mutating func type(of value: PlistValue, depth: Int = 0) throws -> StoredType {
    remainingValues -= 1
    guard remainingValues >= 0 else { throw limits.expansionError }
    // Deeper types help nobody, and a collection may contain itself.
    guard depth < 6 else { return .kept }
    switch value {
    case .null: return .unseen
    case .bool: return .simple("Bool")
    // Beyond this, an integer cannot share a property with reals.
    case .integer(let number): return .simple(number.magnitude < 1 << 53 ? "Int" : "Int64")
    case .unsignedInteger: return .simple("UInt64")
    case .real: return .simple("Double")
    case .string: return .simple("String")
    case .data: return .simple("Data")
    case .date: return .simple("Date")
    case .array(let members), .set(let members): return try list(members, depth: depth)
    case .dictionary: return .kept
    case .uid(let id):
      if let type = known[id], depth == 0 || type.isFlat { return type }
      let type = try entryType(id, depth: depth)
      if depth == 0 || type.isFlat { known[id] = type }
      return type
    }
  }

  private mutating func entryType(_ id: UInt32, depth: Int) throws -> StoredType {
    if let name = valueTypes[id] { return .simple(name) }
    switch try graph.node(.uid(id)) {
    case .null: return .unseen
    case .value(.uid): return .kept
    case .value(let value): return try type(of: value, depth: depth)
    case .object(let object):
      switch (object.className.replacing("NSMutable", with: "NS"), object.fields["NS.objects"]) {
      case ("NSNull", _): return .unseen
      case ("NSArray", .array(let members)), ("NSSet", .array(let members)): return try list(members, depth: depth)
      case ("NSDictionary", .array(let values)):
        guard case .array(let keys) = object.fields["NS.keys"], let key = try keyType(keys),
          case .list(let type, let hasNil) = try list(values, depth: depth)
        else { return .kept }
        return .table(key: key, type, hasNil: hasNil)
      default:
        let isOurs = object.fields["AK.case"] != nil || object.fields["AK.value"] != nil
        return isOurs || ArchiveGraph.isReadNatively(object.className) ? .kept : .object(className: object.className)
      }
    }
  }

  private mutating func list(_ members: [PlistValue], depth: Int) throws -> StoredType {
    let types = try members.map { try type(of: $0, depth: depth + 1) }
    return .list(types.reduce(.unseen) { $0.joined(with: $1) }, hasNil: types.contains(.unseen))
  }

  /// Nil unless the keys are all text or all integers, and Swift tells them apart.
  private func keyType(_ keys: [PlistValue]) throws -> String? {
    var (texts, numbers): (Set<String>, Set<Int64>) = ([], [])
    for key in keys {
      switch try graph.node(key) {
      case .value(.string(let text)): texts.insert(text)
      case .value(.integer(let number)): numbers.insert(number)
      default: return nil
      }
    }
    return texts.count == keys.count ? "String" : numbers.count == keys.count ? "Int64" : nil
  }
}

extension StoredType {
  fileprivate var isFlat: Bool {
    switch self {
    case .list, .table, .kept: false
    default: true
    }
  }
}
