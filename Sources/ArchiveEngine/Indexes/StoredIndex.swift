/// One index in a collection's `IndexList`: its definition, and the state of its build.
struct StoredIndex: Codable, Equatable, Sendable {
  /// The number in the names of the index's records. A rebuilt index gets a new one, so old records cannot be mistaken
  /// for its own.
  let id: Int
  var definition: IndexDefinition
  /// Whether writers must keep the index's values unique. A query can build a unique index, but never makes it binding.
  var isBinding = false
  /// Whether the build has reached all keys.
  var isBuilt = false
  /// Whether there may be `marks`. If false, readers need not look for them.
  var hasMarks = false
  /// Whether there may be `undecodable` records. If false, readers need not look for them.
  var hasUndecodable = false
  /// When this index replaced one that had the same version but gave other values, in seconds since 1970.
  var replacementTime: Double?

  /// The records of keys that were saved by a writer that could not index them. Queries decode those values one by one.
  var marks: RecordFamily { RecordFamily("\(id):m") }
  /// The records of keys whose values a build could not decode.
  var undecodable: RecordFamily { RecordFamily("\(id):u") }
  /// The name of the record that holds the last key that the build has reached.
  var cursorKey: String { RecordFamily("\(id)")["cursor"] }

  /// The scan of all indexes' records. Their names start with a digit, so they sort just before the summaries.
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
