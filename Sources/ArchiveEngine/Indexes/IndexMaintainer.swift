import StoreSupport

/// Keeps the entries of all indexes in the catalog.
///
/// An index is listed there before anything else. From then on every writer either enters its keys or marks them as
/// waiting, so a build only has to enter the values that have not changed since it read them.
struct IndexMaintainer: Maintainer {
  /// The unique indexes whose waiting keys this handle has examined.
  private let reexamined = Monitor(Set<Int>())

  func owns(_ record: String) -> Bool {
    let name = record.dropFirst().prefix { $0 != ":" }
    return name.first == "i" && Int(name.dropFirst()) != nil
  }

  func update(for changes: [Change], in draft: Draft) throws {
    for source in sources(of: changes) where try !isReady(for: source, in: draft) {
      // A unique index has to be complete before it can judge a write. Any other can be finished by its first query.
      draft.putOff { try source.definition.isUnique ? $0.build(source, for: .write) : $0.define(source.definition) }
    }
    guard !draft.isPutOff else { return }
    for index in draft.catalog.indexes {
      let covered = changes.filter { index.definition.covers($0.key) }
      if !covered.isEmpty { try IndexWriter(index, in: draft).follow(covered) }
    }
  }

  /// The indexes that the writer of some changes knows.
  private func sources(of changes: [Change]) -> [IndexSource] {
    var sources: [IndexSource] = []
    for change in changes {
      for case let note as IndexValues in change.notes
      where !sources.contains(where: { $0.definition == note.definition }) {
        if let source = note.source { sources.append(source) }
      }
    }
    return sources
  }

  private func isReady(for source: IndexSource, in draft: Draft) throws -> Bool {
    try draft.engine.checkAllowsIndexes()
    if draft.catalog.supersedes(source.definition) { return true }
    guard let index = try draft.catalog.index(source.definition) else { return false }
    if index.isBuilt || !index.definition.isUnique { return true }
    guard index.unreached(after: try draft.record(index.cursorKey)) == nil else { return false }
    let waiting = try index.waitingKeys(in: draft.state)
    guard !waiting.contains(where: { $0.wait == .unexamined }) else { return false }
    // This program may be able to decode what another could not. And once no key waits, a build makes writes cheap again.
    guard draft.mayBePutOff else { return true }
    return !waiting.isEmpty && !reexamined.withLock { $0.insert(index.id).inserted }
  }
}

extension StoredIndex {
  func waitingKeys(in state: any StoreSnapshot) throws -> [(key: String, wait: Wait)] {
    var cursor = Cursor(waiting.all)
    var keys: [(key: String, wait: Wait)] = []
    while let records = try cursor.nextScanned(in: state) {
      keys += records.map { (waiting.key(of: $0.key), Wait($0.soundValue?.data)) }
    }
    return keys
  }

  var damagedEntry: ArchiveError {
    ArchiveError(.corrupt, "\(definition.title) has a damaged entry", remedy: "Build the index afresh.")
  }

  func duplicateError(key: String, rival: String) -> ArchiveError {
    ArchiveError(
      .conflict, "\"\(rival)\" and \"\(key)\" have the same value in \(definition.title), which is unique",
      remedy: "Change or remove one of them.", key: key)
  }
}

extension Engine {
  func checkAllowsIndexes() throws {
    try require(.records, for: "an index")
    guard layers.refusesIndexes else { return }
    throw ArchiveError(
      .unsupported, "an index would expose its values, which are not encrypted",
      remedy: "To accept that, add indexes=exposed to the URL.")
  }
}
