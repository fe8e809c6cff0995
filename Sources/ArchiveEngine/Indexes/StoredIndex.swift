/// One index in a collection's `IndexList`: its definition, and how far its build has come.
struct StoredIndex: Codable, Equatable, Sendable {
  /// The number in the names of the index's reserved records. A rebuilt index gets a new one, so old records cannot be
  /// mistaken for its own.
  let id: Int
  var definition: IndexDefinition
  /// Whether this unique index is enforced, so that a save which would add a duplicate is refused.
  ///
  /// A save through the index sets this, and so does `buildIndex` if it finds no duplicates. A query can build a unique
  /// index too, but leaves this false, since reading must not restrict writers.
  var isBinding = false
  /// Whether the build has reached all keys.
  var isBuilt = false
  /// Whether there may be `marks`. If false, readers need not look for them.
  var hasMarks = false
  /// Whether there may be `undecodable` records. If false, readers need not look for them.
  var hasUndecodable = false
  /// When this index replaced one that had the same version but gave other values, in seconds since 1970.
  var replacementTime: Double?

  /// The reserved records that mark keys as waiting to be indexed, usually because their writer could not index them.
  /// Queries decode the values of marked keys one by one.
  var marks: RecordFamily { RecordFamily("\(id):m") }
  /// The reserved records that name the keys whose values a build could not decode.
  var undecodable: RecordFamily { RecordFamily("\(id):u") }
  /// The name of the reserved record that holds the last key that the build has reached.
  var cursorKey: String { RecordFamily("\(id)")["cursor"] }

  /// The scan of all indexes' reserved records. Their names start with a digit, so they sort just before
  /// `Summary.family`.
  static var recordsOfAll: KeyScan {
    var scan = KeyScan(prefix: ReservedKey.packedPrefix + "1")
    scan.upperBound = Array(Summary.family.prefix.utf8)
    return scan
  }

  static func allRecords(of id: Int) -> KeyScan { RecordFamily("\(id)").all }

  /// Returns the scan of keys that the build has not reached, given the record under `cursorKey`. Nil if the index is
  /// built.
  func unreached(after cursor: Data?) -> KeyScan? {
    isBuilt ? nil : KeyScan(prefix: definition.prefix, after: RecordReader.text(in: cursor))
  }

  func unreached(in state: any StoreSnapshot) throws -> KeyScan? {
    isBuilt ? nil : unreached(after: try state.readEach([cursorKey])[0].soundValue?.data)
  }

  func markedKeys(in state: any StoreSnapshot) throws -> [String] { try hasMarks ? keys(of: marks, in: state) : [] }

  func undecodableKeys(in state: any StoreSnapshot) throws -> [String] {
    try hasUndecodable ? keys(of: undecodable, in: state) : []
  }

  func damage(_ problem: String, key: String? = nil) -> ArchiveError {
    ArchiveError(.corrupt, "\(definition.title) \(problem)", remedy: "Build the index afresh.", key: key)
  }

  private func keys(of family: RecordFamily, in state: any StoreSnapshot) throws -> [String] {
    try state.keys(in: family.all).map(family.key).filter { Key.problem(with: $0) == nil }
  }
}

extension StoredIndex {
  /// Converts an index of format 1. `isBuilt` starts as false, and the upgrade sets it once the records are converted.
  init(_ earlier: Format1.Index) {
    self.init(id: earlier.id, definition: earlier.definition, isBinding: earlier.definition.isUnique)
  }
}

extension IndexDefinition {
  func duplicateError(key: String, rival: String) -> ArchiveError {
    ArchiveError(
      .conflict, "\"\(rival)\" and \"\(key)\" have the same value in \(title), which is unique",
      remedy: "Change or remove one of them.", key: key)
  }
}
