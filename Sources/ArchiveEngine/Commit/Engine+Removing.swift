import StoreSupport

extension Engine {
  /// Removes the store's own values in `scan`. The listing and the removal are one commit, so this removes either all
  /// or none of another writer's batch.
  ///
  /// If the disk is too full for that commit, this falls back to several smaller ones.
  package func removeAll(in scan: KeyScan) throws {
    try checkWritable()
    // Look first, because even an empty commit would create a store that does not exist yet.
    guard try storage.reading({ try $0.hasKeys(in: scan) }) else {
      try checkIsInUse()
      return
    }
    do {
      try commit(locksAtOnce: true) { draft in
        let keys = try draft.state.keys(in: scan).filter(isOwn)
        // Without exclusive writes, read the values to make their revisions conditions. Nothing else would stop this
        // commit from removing only a part of another writer's batch.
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

  /// Calls `step` with the number of values to remove in one commit, until it returns false.
  ///
  /// Even a removal needs free space. So on a full disk the size is halved until a step succeeds, and each step frees
  /// space for the next. If there is no room to remove even one value, this throws.
  func removeInSteps(_ step: (_ size: Int) throws -> Bool) throws {
    var size = 1000
    while true {
      do {
        let hasMore = try step(size)
        guard hasMore else { return }
      } catch let error as ArchiveError where error.isLackOfSpace && size > 1 {
        size /= 2
      }
    }
  }
}
