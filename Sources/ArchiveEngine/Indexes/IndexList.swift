import StoreSupport

/// The reserved record that lists one collection's indexes. Each collection has its own, so a save reads nothing about
/// other collections.
struct IndexList: Codable, Equatable, Sendable {
  static let family = RecordFamily("c")

  private(set) var indexes: [StoredIndex] = []
  /// The identifiers of indexes whose reserved records are still to be removed.
  var dropped: [Int] = []

  init() {}

  var isEmpty: Bool { indexes.isEmpty && dropped.isEmpty }

  /// The index with a name. Removing it, or replacing it with one of another identifier, adds it to `dropped`.
  subscript(name: String) -> StoredIndex? {
    get { indexes.first { $0.definition.name == name } }
    set {
      if let old = self[name], old.id != newValue?.id { dropped.append(old.id) }
      indexes.removeAll { $0.definition.name == name }
      if let newValue { indexes.insert(newValue, at: indexes.bisect { $0.id > newValue.id }) }
    }
  }

  subscript(id id: Int) -> StoredIndex? { indexes.first { $0.id == id } }

  static var loss: ArchiveError {
    ArchiveError(
      .corrupt, "a list of indexes is missing, so they bind no writer",
      remedy: "Build each of the app's indexes afresh.")
  }

  static func damage(of prefix: String) -> ArchiveError {
    ArchiveError(
      .corrupt, "the list of the indexes of \"\(prefix.dropLast())\" is damaged", remedy: "Build each of them afresh.")
  }
}

/// Caches each collection's parsed `IndexList`, so that most calls only compare its bytes.
final class IndexListCache: Sendable {
  private let known = Monitor<[String: (record: Data, list: IndexList)]>([:])

  private static var capacity: Int { 10_000 }

  /// Parses a list's reserved record, or reuses the cached result. Returns an empty list if the record is absent, and
  /// nil if the record is damaged.
  func list(of prefix: String, from record: Data?) -> IndexList? {
    guard let record else { return IndexList() }
    if let last = known.withLock({ $0[prefix] }), last.record == record { return last.list }
    guard let list = IndexList(record: record) else { return nil }
    known.withLock { known in
      if known.count >= Self.capacity { known = [:] }
      known[prefix] = (record, list)
    }
    return list
  }

  func list(of prefix: String, in state: any StoreSnapshot) throws -> IndexList? {
    let record = try state.readEach([IndexList.family[prefix]])[0]
    try record.checkEncryptionKeyIsKnown()
    return record.isReadable ? list(of: prefix, from: record.soundValue?.data) : nil
  }
}

extension Draft {
  /// Returns a collection's list, including this draft's changes, or nil if its record is damaged.
  func soundIndexList(of prefix: String) throws -> IndexList? {
    try engine.indexes.lists.list(of: prefix, from: record(IndexList.family[prefix]))
  }

  func indexList(of prefix: String) throws -> IndexList {
    guard let list = try soundIndexList(of: prefix) else { throw IndexList.damage(of: prefix) }
    return list
  }

  func set(_ list: IndexList, of prefix: String) throws {
    set(try list.isEmpty ? nil : list.record(), forRecord: IndexList.family[prefix])
  }

  /// Applies `change` to an index in its collection's `IndexList`, unless the index has been dropped or replaced.
  func change(_ index: StoredIndex, _ change: (inout StoredIndex) -> Void) throws {
    var list = try indexList(of: index.definition.prefix)
    guard let current = list[id: index.id] else { return }
    var changed = current
    change(&changed)
    guard changed != current else { return }
    list[index.definition.name] = changed
    try set(list, of: index.definition.prefix)
  }
}

extension Engine {
  /// Returns each collection's list, with nil for one that is damaged.
  func indexLists(in state: any StoreSnapshot) throws -> [(prefix: String, list: IndexList?)] {
    try state.keys(in: IndexList.family.all).map(IndexList.family.key).map {
      ($0, try indexes.lists.list(of: $0, in: state))
    }
  }

  /// Returns the indexes of all collections, in format 1 or 2.
  func allIndexes(in state: any StoreSnapshot) throws -> [StoredIndex] {
    guard storage.keepsRecords else { return [] }
    guard let earlier = try catalogCache.readableCatalog(in: state)?.indexes else {
      return try indexLists(in: state).flatMap { $0.list?.indexes ?? [] }
    }
    return earlier.map { earlier in
      var index = StoredIndex(earlier)
      index.isBuilt = earlier.isBuilt
      return index
    }
  }
}
