/// What ``Archives/copy(to:overwrite:dryRun:checksValues:progress:)`` did, or in a dry run would do.
public struct CopyReport: Sendable {
  /// How many values were written and read back.
  public internal(set) var copiedCount = 0
  /// How many values the destination had already.
  public internal(set) var identicalCount = 0
  /// The keys that were left alone, because the destination has another value for them.
  public internal(set) var differingKeys: [String] = []
  /// An error for each value that could not be read or is too large for the destination, with its key.
  public internal(set) var damaged: [ArchiveError] = []
}

extension Archives {
  /// Copies every sound value to another store, in bounded memory, and reads each back.
  ///
  /// After an interruption, run it again: values that are there already are skipped.
  ///
  /// - Parameters:
  ///   - destination: The store to fill. Its other keys are kept.
  ///   - overwrite: Whether to replace values that differ.
  ///   - dryRun: Whether to report only, and write nothing.
  ///   - checksValues: Whether to leave out bytes that are no sound archive or property list.
  ///   - progress: Gets the number of keys done so far.
  /// - Returns: The counts, and the keys that were not copied.
  /// - Throws: If either store fails as a whole.
  public func copy(
    to destination: Archives, overwrite: Bool = false, dryRun: Bool = false, checksValues: Bool = true,
    progress: (Int) -> Void = { _ in }
  ) throws -> CopyReport {
    var report = CopyReport()
    var pending: [(key: String, data: Data)] = []
    var (pendingBytes, done) = (0, 0)
    func flush() throws {
      try destination.receive(pending, overwrite: overwrite, dryRun: dryRun, report: &report)
      (pending, pendingBytes) = ([], 0)
    }
    try store.forEachPage(prefix: "") { page in
      for key in page {
        let data = try data(forKey: key, damaged: &report.damaged) { data in
          if checksValues { try ArchiveGraph.check(data, limits: unarchiver.limits) }
          try destination.store.limits.checkSize(data.count)
        }
        if let data {
          pending.append((key, data))
          pendingBytes += data.count
        }
        if pending.count >= 500 || pendingBytes >= 8 << 20 { try flush() }
        done += 1
        progress(done)
      }
    }
    try flush()
    report.damaged += try store.unlistedDamage()
    return report
  }

  private func receive(_ values: [(key: String, data: Data)], overwrite: Bool, dryRun: Bool, report: inout CopyReport)
    throws
  {
    var batch: StoreBatch
    var differing: [String]
    repeat {
      (batch, differing) = (StoreBatch(), [])
      for (key, data) in values {
        let (existing, isReadable) = try tolerantRead(key)
        if existing?.data == data { continue }
        guard overwrite || (existing == nil && isReadable) else {
          differing.append(key)
          continue
        }
        batch.changes.append(.init(key: key, data: data))
        if !overwrite { batch.conditions.append(.init(key: key, revision: nil)) }
      }
    } while try !dryRun && !store.applyUnlessConflict(batch)
    for change in batch.changes where try !dryRun && loadData(forKey: change.key) != change.data {
      throw ArchiveError(
        .conflict, "the copy differs from what was written", remedy: "Stop other writers, and check the disk.",
        key: change.key)
    }
    report.copiedCount += batch.changes.count
    report.differingKeys += differing
    report.identicalCount += values.count - batch.changes.count - differing.count
  }

  /// A damaged value in the destination counts as one that differs.
  private func tolerantRead(_ key: String) throws -> (StoredValue?, isReadable: Bool) {
    do {
      return (try store.read(key), true)
    } catch let error as ArchiveError where error.kind == .corrupt || error.kind == .limit {
      _ = try keys(limit: 1)
      return (nil, false)
    }
  }
}
