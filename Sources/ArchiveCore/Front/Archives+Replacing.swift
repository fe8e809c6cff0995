import StoreSupport

extension Archives {
  /// Offers each value of a scan to `replace`, a transaction of many at a time. Returns how many it replaced.
  func replace(
    _ scan: KeyScan, progress: (Int, String) -> Void, with replace: (String, Data, inout ArchiveBatch) throws -> Void
  ) throws -> Int {
    var (rest, prefetch, done, replaced) = (scan.limited(to: 10_000), Prefetch(), 0, 0)
    while case var keys = try store.admitting(nil, { try store.records.latest.keys(in: rest) })[...],
      let last = keys.last
    {
      rest.resume(after: last.utf8, count: 0)
      while !keys.isEmpty {
        if StoreCall.current?.isCancelled == true { throw CancellationError() }
        let (count, changes) = try transaction { transaction in
          let values = try prefetch.values(of: keys, read: transaction.read)
          for case (let key, let stored?) in zip(keys, values) {
            try transaction.change { try replace(key, stored.data, &$0) }
          }
          return (values.count, transaction.batch.commit.batch.changes.count)
        }
        (done, replaced) = (done + count, replaced + changes)
        progress(done, keys[keys.startIndex + count - 1])
        keys = keys.dropFirst(count)
      }
    }
    return replaced
  }
}
