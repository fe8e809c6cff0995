/// An index as the store lists it.
struct StoredIndex: Codable, Equatable, Sendable {
  /// A rebuilt index gets a new one, so no old record can pass for one of its own.
  let id: Int
  var definition: IndexDefinition
  /// Whether its uniqueness is a rule for writers. A query can build a unique index, but never makes it one.
  var isBinding = false
  /// Whether the build has reached all keys.
  var isBuilt = false
  /// False if there are no ``marks``, which spares the look for them.
  var hasMarks = false
  /// The same for ``undecodable``.
  var hasUndecodable = false
  /// When it took the place of one that had the same version and other values, in seconds since 1970.
  var replacementTime: Double?

  /// The keys that were saved by a writer that could not enter them. Queries examine their values one by one.
  var marks: RecordFamily { RecordFamily("\(id):m") }
  /// The keys whose values a build could not decode.
  var undecodable: RecordFamily { RecordFamily("\(id):u") }
  /// The last key that the build has reached.
  var cursorKey: String { RecordFamily("\(id)")["cursor"] }

  /// Their names start with a number, and come just before the summaries.
  static var recordsOfAll: KeyScan {
    var scan = KeyScan(prefix: ReservedKey.packedPrefix + "1")
    scan.upperBound = Array(Summary.family.prefix.utf8)
    return scan
  }

  static func allRecords(of id: Int) -> KeyScan { RecordFamily("\(id)").all }

  /// The keys that the build has not reached, given its cursor's record. Nil if it has reached them all.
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
  /// It counts as built once its records have been converted.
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
