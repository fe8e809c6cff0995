/// One walk over a collection that indexes the keys which a `StoredIndex` lacks, in short commits. Several processes
/// can share the work.
///
/// It indexes expired values too. It throws `StaleRead` if the index is dropped or replaced meanwhile.
struct IndexBuild {
  let index: StoredIndex
  let source: IndexSource
  let engine: Engine

  /// Runs the build. `progress` gets the number of values in each commit.
  func run(progress: (Int) -> Void) throws {
    let latest = engine.storage.latest
    if let unreached = try index.unreached(in: latest) {
      var cursor = Cursor(unreached)
      while let items = try cursor.next(in: latest), let last = items.last {
        let position = try enter(items, movingCursorTo: last.key)
        progress(items.count)
        guard let position else { break }
        cursor.advance(past: position)
      }
    }
    // Go over the keys in `StoredIndex.marks` and `undecodable` only once, so that the build ends however fast writers
    // add more.
    for family in index.hasUndecodable ? [index.undecodable, index.marks] : [index.marks] {
      var cursor = Cursor(family.all)
      while try cursor.hasMore(in: latest) {
        let records = cursor.upcomingKeys.prefix(100)
        try enter(latest.readEach(records.map(family.key)), movingCursorTo: nil)
        progress(records.count)
        cursor.advance(by: records.count)
      }
    }
    if !index.isBuilt || index.hasMarks || index.hasUndecodable { try finish() }
  }

  /// Indexes `items` in one commit, and advances the stored cursor to `key`.
  ///
  /// Returns the cursor's position, which is further on if another process is ahead. Returns nil if `key` is nil or the
  /// index is built.
  @discardableResult
  private func enter(_ items: [Cursor.Item], movingCursorTo key: String?) throws -> String? {
    let updates = zip(items, try source.values(of: items)).map { item, values in
      (item: item, status: IndexWriter.Status(of: item, values: values, otherwise: .undecodable))
    }
    var position: String?
    try committing { index, draft in
      // Skip values that have changed since they were decoded. Their writer has indexed them, or added them to
      // `StoredIndex.marks`.
      let current = try draft.state.readEach(items.map(\.key))
      let unchanged = zip(updates, current).filter { $1.holdsSame(as: $0.item) }.map(\.0)
      try IndexWriter.build(index.id, of: index.definition.prefix, from: unchanged, in: draft)
      position = nil
      guard let key, let unreached = index.unreached(after: try draft.record(index.cursorKey)) else { return }
      let reached = unreached.contains(key) ? key : String(decoding: unreached.lowerBound.dropLast(), as: UTF8.self)
      draft.set(RecordWriter.record(of: reached), forRecord: index.cursorKey)
      position = reached
    }
    return position
  }

  private func finish() throws {
    try committing { index, draft in
      let hasMarks = try index.hasMarks && draft.state.hasKeys(in: index.marks.all)
      let hasUndecodable = try index.hasUndecodable && draft.state.hasKeys(in: index.undecodable.all)
      if !index.isBuilt { draft.set(nil, forRecord: index.cursorKey) }
      try draft.change(index) { index in
        index.isBuilt = true
        index.hasMarks = hasMarks
        index.hasUndecodable = hasUndecodable
      }
    }
  }

  /// Commits `plan`, which gets the index as the `IndexList` currently has it. Throws `StaleRead` if the index has been
  /// dropped or replaced.
  private func committing(_ plan: (StoredIndex, Draft) throws -> Void) throws {
    var isListed = false
    try engine.commit(locksAtOnce: true) { draft in
      let current = try draft.indexList(of: index.definition.prefix)[id: index.id]
      isListed = current != nil
      if let current { try plan(current, draft) }
    }
    guard isListed else { throw StaleRead() }
  }
}

extension Cursor.Item {
  /// Whether the two reads found the same bytes. Revisions would not do, since they also change when a value is only
  /// encrypted again.
  fileprivate func holdsSame(as other: Cursor.Item) -> Bool {
    soundValue?.data == other.soundValue?.data && isReadable == other.isReadable
  }
}
