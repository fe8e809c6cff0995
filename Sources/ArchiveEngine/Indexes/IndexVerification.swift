/// Checks that an index's reserved records agree with each other and with the values.
struct IndexVerification {
  private let index: StoredIndex
  private let entries: IndexEntries
  private let inspection: Inspection

  init(of index: StoredIndex, in inspection: Inspection) {
    self.index = index
    self.inspection = inspection
    entries = IndexEntries(of: index)
  }

  private var state: any StoreSnapshot { inspection.state }

  func run() throws {
    if let earlier = inspection.earlierForm(of: index) {
      // The upgrade rebuilds the entries from `Format1.Index.receipts`, so check only the receipts.
      let waiting = try state.keys(in: earlier.waiting.all).map(earlier.waiting.key)
      let marked = try state.keys(in: index.marks.all).map(index.marks.key)
      try verifyValues(except: Set(waiting + marked), checksEntries: false)
      return
    }
    let undecodable = try index.undecodableKeys(in: state)
    let waiting = try Set(index.markedKeys(in: state) + undecodable)
    try verifyValues(except: waiting, checksEntries: true)
    try verifyEntries(except: waiting)
    inspection.damaged += try entries.duplicates(in: state)
    let hidden = try inspection.engine.hidden(among: undecodable, in: state)
    for key in undecodable where !hidden.contains(key) && !inspection.hasRejected(key) {
      let problem = "\(index.definition.title) leaves out this value, which the app could not decode"
      inspection.damaged.append(ArchiveError(.corrupt, problem, remedy: "Save or remove the key.", key: key))
    }
  }

  /// Reports values that have not been indexed, or whose entries are missing.
  private func verifyValues(except waiting: Set<String>, checksEntries: Bool) throws {
    let unreached = try index.unreached(in: state)
    var cursor = Cursor(KeyScan(prefix: index.definition.prefix))
    while let items = try inspection.nextVisible(at: &cursor) {
      let stored = try items.filter {
        $0.isReadable && !waiting.contains($0.key) && unreached?.contains($0.key) != true
          && !inspection.hasRejected($0.key)
      }.entries()
      var expected: [IndexEntry] = []
      for ((key, _), values) in zip(stored, try inspection.enteredValues(of: stored, in: index)) {
        if values == nil { report("does not know this value, which another program has written", key: key) }
        expected += (values ?? []).map { IndexEntry(value: $0, key: key) }
      }
      guard checksEntries else { continue }
      for entry in try missing(among: expected) { report("lacks an entry", key: entry.key) }
    }
  }

  private func missing(among expected: [IndexEntry]) throws -> [IndexEntry] {
    var missing: [IndexEntry] = []
    var ordinary = expected
    if index.definition.isUnique {
      ordinary = []
      for (entry, record) in zip(expected, try state.readEach(expected.map { entries.uniqueName(of: $0.value) })) {
        if record.soundValue?.data == IndexEntries.sharedContent {
          ordinary.append(entry)
        } else if record.soundValue?.data != entries.uniqueContent(of: entry) {
          missing.append(entry)
        }
      }
    }
    let records = try state.readEach(ordinary.map(entries.ordinaryName))
    return missing + zip(ordinary, records).filter { $1.soundValue?.data != entries.ordinaryContent(of: $0) }.map(\.0)
  }

  /// Reports index entries that their key's `Summary` does not list. The `waiting` keys, which have yet to be indexed,
  /// are exempt: a key whose summary was rebuilt keeps its old entries until it is indexed again.
  private func verifyEntries(except waiting: Set<String>) throws {
    var cursor = Cursor(entries.all)
    while let records = try cursor.nextScanned(in: state) {
      var found: [IndexEntry] = []
      for record in records {
        switch entries.reading(of: record) {
        case .entry(let entry): if !waiting.contains(entry.key) { found.append(entry) }
        case .shared: break
        case .damaged: report("has a damaged entry")
        }
      }
      for (entry, record) in zip(found, try state.readEach(found.map { Summary.family[$0.key] })) {
        if Summary(in: record)?[indexID: index.id]?.contains(entry.value) != true {
          report("has an entry too many", key: entry.key)
        }
      }
    }
  }

  private func report(_ problem: String, key: String? = nil) {
    inspection.damaged.append(index.damage(problem, key: key))
  }
}
