import StoreSupport

/// What `rewrite` of ``Archives`` did.
public struct RewriteReport: Sendable {
  /// How many values were stored again.
  public internal(set) var rewrittenCount = 0
  /// An error for each value or reserved record that was left as it is, because it could not be read.
  public internal(set) var damaged: [ArchiveError] = []
}

extension Archives {
  /// Stores every value again under today's layers and keys, in short commits, while other writers go on.
  ///
  /// What loads stays the same, deadlines and indexes included. Revisions can change.
  ///
  /// - Parameter progress: Gets the number of values done so far.
  public func rewrite(progress: (Int) -> Void = { _ in }) throws -> RewriteReport {
    try store.operations.run(.maintenance) { try store.maintain { try $0.rewrite(progress: progress) } }
  }

  /// The same, with `progress` on a storage thread.
  public nonisolated(nonsending) func rewrite(progress: @escaping @Sendable (Int) -> Void = { _ in }) async throws
    -> RewriteReport
  {
    try await store.call(.maintenance) { try $0.maintain { try $0.rewrite(progress: progress) } }.run()
  }

  /// How many values and reserved records need each key, the unused ones included. Nil unless the store is encrypted.
  ///
  /// What is not encrypted counts under the empty name.
  package func keyUse() throws -> (counts: [String: Int], known: [String])? {
    guard let (transform, base) = store.records.store.confidentialLayer else { return nil }
    let known = try transform.keyIDs()
    var (counts, prefetch) = (Dictionary(known.map { ($0, 0) }) { $1 }, Prefetch())
    let damaged = try store.admitting {
      try base.visitAll { keys in
        let values = try prefetch.values(of: keys, read: LatestState(store: base).read)
        for case let value? in values { counts[transform.keyID(of: value.data) ?? "", default: 0] += 1 }
        return values.count
      }
    }
    if !damaged.isEmpty { counts["?"] = damaged.count }
    return (counts, known)
  }
}

extension RecordKeeper {
  fileprivate func rewrite(progress: (Int) -> Void) throws -> RewriteReport {
    var (report, prefetch) = (RewriteReport(), Prefetch())
    let unlisted = try naming(nil, store.unlistedDamage)
    if try !catalog(in: LatestState(store: store)).catalog.indexes.isEmpty { try checkAllowsIndexes() }
    report.damaged =
      try unlisted
      + store.visitAll { keys in
        var (readCount, userCount) = (0, 0)
        func batch(in state: any StoreSnapshot) throws -> StoreBatch {
          let values = try prefetch.values(of: keys, read: state.read)
          var batch = StoreBatch()
          for case (let key, let value?) in zip(keys, values) {
            batch.changes.append(.init(key: key, data: value.data))
            batch.changes[batch.changes.count - 1].isNative = value.isNative
            if !capabilities.contains(.exclusiveWrites) {
              batch.conditions.append(.init(key: key, revision: value.revision))
            }
          }
          (readCount, userCount) = (values.count, batch.changes.count { !ReservedKey.contains($0.key) })
          return batch
        }
        do {
          try capabilities.contains(.exclusiveWrites)
            ? store.applyExclusively(batch) : store.apply(batch(in: LatestState(store: store)))
        } catch let error as ArchiveError where error.kind == .conflict {
          prefetch.shrink()
          return 0
        }
        report.rewrittenCount += userCount
        progress(report.rewrittenCount)
        return readCount
      }
    return report
  }
}

extension ArchiveStore {
  /// The scans of all users' keys and of all reserved ones.
  var wholeScans: [KeyScan] {
    [KeyScan()] + (capabilities.contains(.records) ? [KeyScan(prefix: ReservedKey.prefix)] : [])
  }

  /// Offers all keys to `step`, which says how many it took. Returns the errors that it threw about a first key.
  fileprivate func visitAll(_ step: (ArraySlice<String>) throws -> Int) throws -> [ArchiveError] {
    var damaged: [ArchiveError] = []
    for scan in wholeScans {
      try LatestState(store: self).forEachPage(of: scan) { page in
        var keys = page[...]
        while let first = keys.first {
          if StoreCall.current?.isCancelled == true { throw CancellationError() }
          do {
            keys = keys.dropFirst(try naming(nil) { try step(keys) })
          } catch let error as ArchiveError where error.isAboutValue && error.key == first {
            damaged.append(error)
            keys.removeFirst()
          }
        }
        return true
      }
    }
    return damaged
  }
}
