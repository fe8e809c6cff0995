/// The result of running a program's code on the first and last values of a collection, for a trial of `IndexRoles`.
struct IndexSample {
  /// The number of sampled values that agree with the stored index, or nil if any disagrees.
  private(set) var agreementCount: Int? = 0
  /// The versions of the types that the model does not declare.
  private(set) var undeclaredVersions: [String: Int] = [:]

  private static var countAtEachEnd: Int { 16 }

  /// Reads and evaluates the sample. This runs the app's code.
  init(of source: IndexSource, in index: StoredIndex, of state: any StoreSnapshot) throws {
    try Self.forEachGroup(of: source, in: index, of: state) { items in
      try undeclaredVersions.merge(source.undeclaredVersions(items), uniquingKeysWith: max)
      guard let count = agreementCount else { return }
      let more = try Self.agreements(of: source.values(of: items), for: items, with: index, in: state)
      agreementCount = more.map { count + $0 }
    }
  }

  /// Samples only the undeclared versions, for an index that is about to be added to its `IndexList`. This reads the
  /// same values as a trial, but does not run the index's closure.
  static func undeclaredVersions(of source: IndexSource, in index: StoredIndex?, of state: any StoreSnapshot) throws
    -> [String: Int]
  {
    var versions: [String: Int] = [:]
    try forEachGroup(of: source, in: index, of: state) { items in
      try versions.merge(source.undeclaredVersions(items), uniquingKeysWith: max)
    }
    return versions
  }

  /// Returns the first and last few values that `changes` save in the index's collection.
  static func items(among changes: [Change], of definition: IndexDefinition) -> [Cursor.Item] {
    let saves = changes.filter { $0.data != nil && definition.covers($0.key) }
    let ends = saves.prefix(countAtEachEnd) + saves.dropFirst(countAtEachEnd).suffix(countAtEachEnd)
    return ends.map { Cursor.Item(key: $0.key, value: $0.data.map { StoredValue($0) }) }
  }

  /// Returns the number of items for which the index has stored the same `values`, or nil if it has different ones for
  /// any.
  ///
  /// An item is ignored if its element of `values` is nil, or if the index has no values for exactly its bytes.
  static func agreements(
    of values: [IndexKeys?], for items: [Cursor.Item], with index: StoredIndex, in state: any StoreSnapshot
  ) throws -> Int? {
    var count = 0
    for ((item, values), summary) in zip(zip(items, values), try Summary.stored(for: items.map(\.key), in: state)) {
      guard let data = item.soundValue?.data, let values, let entered = summary?.values(inIndex: index.id, for: data)
      else { continue }
      guard entered == values || Set(entered) == Set(values) else { return nil }
      count += 1
    }
    return count
  }

  private static func forEachGroup(
    of source: IndexSource, in index: StoredIndex?, of state: any StoreSnapshot, visit: ([Cursor.Item]) throws -> Void
  ) throws {
    // Any value reveals its types, but only an indexed one can reveal a changed closure. So sample both kinds.
    var keys = try ends(source.definition.prefix, in: state)
    if let index { keys += try enteredKeys(of: index, in: state) }
    var rest = Set(keys).sorted().filter { Key.problem(with: $0) == nil }[...]
    // Read a few at a time, since values can be large. Call `visit` at least once, since the program's allowed types
    // have versions even without any value.
    repeat {
      try visit(state.readEach(Array(rest.prefix(8))))
      rest = rest.dropFirst(8)
    } while !rest.isEmpty
  }

  private static func enteredKeys(of index: StoredIndex, in state: any StoreSnapshot) throws -> [String] {
    let keys = try ends(Summary.family[index.definition.prefix], in: state).map(Summary.family.key)
    guard !index.isBuilt else { return keys }
    // During a build, the only indexed values may lie between the collection's two ends. Find some through the index's
    // entries.
    let layout = IndexEntries(of: index)
    var cursor = Cursor(layout.all)
    let entries = try cursor.nextScanned(in: state, atMost: countAtEachEnd).flatMap(layout.entries) ?? []
    return keys + entries.map(\.key)
  }

  private static func ends(_ prefix: String, in state: any StoreSnapshot) throws -> [String] {
    try [false, true].flatMap { try state.keys(in: KeyScan(prefix: prefix, limit: countAtEachEnd, descending: $0)) }
  }
}
