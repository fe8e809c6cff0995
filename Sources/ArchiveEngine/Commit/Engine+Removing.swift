import StoreSupport

extension Engine {
  /// Lists the keys and removes them in one commit, so that it takes all or nothing of another writer's batch.
  package func removeAll(in scan: KeyScan) throws {
    try checkWritable()
    // A commit would create a store that does not exist.
    guard try storage.reading({ try $0.hasKeys(in: scan) }) else { return try checkIsInUse() }
    do {
      try commit(locksAtOnce: true) { draft in
        let keys = try draft.state.keys(in: scan).filter(isOwn)
        // Without a lock, only the revisions that a commit has read keep it from splitting a batch.
        if !storage.canLock { _ = try draft.state.readEach(keys) }
        try draft.remove(keys)
      }
    } catch let error as ArchiveError where error.isLackOfSpace {
      var cursor = Cursor(scan)
      try removeInSteps { size in
        guard try cursor.hasMore(in: storage.latest, where: isOwn) else { return false }
        let keys = Array(cursor.upcomingKeys.prefix(size))
        try commit { try $0.remove(keys) }
        cursor.advance(by: keys.count)
        return true
      }
    }
  }

  /// Calls `step` with a number of values to remove, until it returns false.
  ///
  /// A commit needs room of its own. On a full disk the steps get shorter, and each makes room for the next.
  func removeInSteps(_ step: (_ size: Int) throws -> Bool) throws {
    var size = 1000
    while true {
      do {
        guard try step(size) else { return }
      } catch let error as ArchiveError where error.isLackOfSpace && size > 1 {
        size /= 2
      }
    }
  }
}
