// The accounts can differ from the values in two ways: a store had values before it was a cache, and another program, such
// as a disk cleaner, deletes some.
extension Cache {
  /// Gives an account to each value that lacks one, in short commits. Several processes can share the work.
  @Sendable func countEarlierValues(in engine: Engine) throws {
    try engine.require(.records, for: "a cache")
    var isDone = false
    while !isDone {
      try engine.commit(locksAtOnce: true) { draft in
        if draft.catalog.sizes != .counted { try countMore(in: draft) }
        isDone = draft.catalog.sizes == .counted
      }
    }
  }

  /// Removes the records of the values that have gone. The next time is set so that this takes a fiftieth of all.
  @Sendable func forgetDeletedValues(in engine: Engine) throws {
    let environment = engine.storage.environment
    let start = environment.uptime
    // Other threads need not do the same meanwhile.
    nextRecount.withLock { $0 = start + .seconds(60) }
    var cursor = Cursor(Self.byKey.all)
    while let deleted = try engine.storage.reading({ try nextDeletedKeys(at: &cursor, in: $0) }) {
      guard !deleted.isEmpty else { continue }
      try engine.commit(locksAtOnce: true) { draft in try draft.remove(deleted.filter { try !draft.state.contains($0) })
      }
    }
    nextRecount.withLock { $0 = start + (environment.uptime - start) * 50 }
  }

  private func countMore(in draft: Draft) throws {
    let pageSize = 500
    var cursor = Cursor(KeyScan())
    if let position = try draft.record(Self.cursorKey) {
      cursor.advance(past: String(decoding: position, as: UTF8.self))
    }
    let keys = try cursor.nextKeys(in: draft.state, atMost: pageSize) ?? []
    // What is not counted is never evicted, and so an app's own files stay.
    for (key, old) in zip(keys, try accounts(of: keys, in: draft)) where try old == nil && draft.engine.isOwn(key) {
      let size = try draft.state.readEach([key])[0].soundValue?.data.count ?? 0
      try replace(nil, with: Account(size: Int64(size), use: 0), forKey: key, in: draft)
    }
    let position = keys.count < pageSize ? nil : keys.last
    draft.catalog.sizes = position == nil ? .counted : .counting
    draft.set(position.map { Data($0.utf8) }, forRecord: Self.cursorKey)
  }

  /// Those of the next accounts that have no value. Nil at the end.
  private func nextDeletedKeys(at cursor: inout Cursor, in state: any StoreSnapshot) throws -> [String]? {
    let keys = try cursor.nextKeys(in: state)?.map(Self.byKey.key).filter { Key.problem(with: $0) == nil }
    guard let keys, let first = keys.first, let last = keys.last else { return keys }
    var range = KeyScan()
    range.lowerBound = Array(first.utf8)
    range.upperBound = last.utf8 + [0]
    let present = Set(try state.keys(in: range))
    return keys.filter { !present.contains($0) }
  }
}
