import StoreSupport

extension GuardedStore {
  /// Lists the keys and removes them in one step, so that it takes all or nothing of another writer's batch.
  func removeAll(prefix: String) throws {
    try admitting { try records.checkWritable() }
    // A write would create a store that does not exist.
    guard try !keys(prefix: prefix, after: nil, limit: 1).isEmpty else { return }
    do {
      try removeInOneStep(KeyScan(in: prefix))
    } catch let error as ArchiveError where error.isLackOfSpace {
      let keys = try withState { try $0.keys(in: KeyScan(in: prefix)).filter(records.isOwn) }
      try removeInParts(keys[...])
    }
  }

  private func removeInOneStep(_ scan: KeyScan) throws {
    guard records.capabilities.contains(.exclusiveWrites) else { return try removeUnlessChanged(scan) }
    try admitting {
      Contender.noteWrite()
      try records.write { draft in
        try draft.add(Self.removal(of: draft.stored.keys(in: scan).filter(records.isOwn)))
      }
    }
  }

  /// For a store that cannot keep other writers out. It starts again if a value changes after the listing.
  private func removeUnlessChanged(_ scan: KeyScan) throws {
    for pause in Backoff() {
      if pause > 0 { Thread.sleep(forTimeInterval: pause) }
      let state = LatestState(store: records.store)
      let keys = try admitting { try state.keys(in: scan) }
      var commit = Self.removal(of: try admitting { try keys.filter(records.isOwn) })
      commit.batch.conditions = try admitting { try keys.compactMap(unchangedCondition) }
      // A batch that came between the listing and the reads shows in a second listing.
      guard try admitting(nil, { try state.keys(in: scan) }) == keys else { continue }
      do {
        return try apply(commit)
      } catch let error as ArchiveError where error.kind == .conflict {}
    }
    throw Backoff.exhausted(key: nil)
  }

  /// Nil for a damaged value, which has no revision and must be removable all the same.
  private func unchangedCondition(forKey key: String) throws -> StoreBatch.Condition? {
    do {
      return StoreBatch.Condition(key: key, revision: try records.store.read(key)?.revision)
    } catch let error as ArchiveError where error.isAboutValue {
      return nil
    }
  }

  /// A batch needs room of its own. On a full disk its parts go one by one, and each makes room for the next.
  private func removeInParts(_ keys: ArraySlice<String>) throws {
    do {
      try apply(Self.removal(of: keys))
    } catch let error as ArchiveError where keys.count > 1 && error.isLackOfSpace {
      try removeInParts(keys.prefix(keys.count / 2))
      try removeInParts(keys.dropFirst(keys.count / 2))
    }
  }

  private static func removal(of keys: some Sequence<String>) -> Commit {
    Commit(StoreBatch(changes: keys.map { StoreBatch.Change(key: $0, data: nil) }))
  }
}
