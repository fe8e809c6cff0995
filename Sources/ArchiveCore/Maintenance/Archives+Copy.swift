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
  /// The names of what other programs keep in the store's folder: their files, subfolders and links.
  public internal(set) var skipped: [String] = []
}

extension Archives {
  /// Copies every sound value of one state to another store, with deadlines and indexes, and reads each back.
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
    var pending: [Parcel] = []
    func flush() throws {
      try destination.receive(exchange(&pending, with: []), overwrite: overwrite, dryRun: dryRun, report: &report)
    }
    func check(_ entry: StoredEntry) throws {
      if checksValues { try store.records.checkIsSound(entry, limits: unarchiver.limits) }
      try destination.store.limits.checkSize(entry.value.data.count)
    }
    // A backend that has found itself damaged refuses to go on with a write.
    _ = try destination.store.admitting(nil, destination.store.records.store.unlistedDamage)
    let findings = try Survey.run(on: store) { survey in
      if checksValues { try survey.records.checkHasAllLayers() }
      try survey.records.checkNeedsNoDictionaries(in: survey.state)
      try survey.checkPassedDeadlines()
      for index in survey.catalog.indexes where !dryRun {
        try destination.store.maintain { try $0.define(index.definition) }
      }
      try survey.forEachGroup(check: check, progress: progress) { survey, values in
        pending += try survey.parcels(of: values, for: destination.store.records)
        if pending.count >= 500 || pending.reduce(0, { $0 + ($1.change.data?.count ?? 0) }) >= 8 << 20 { try flush() }
      }
      try flush()
    }
    report.damaged = findings.damaged
    report.skipped = findings.skipped
    return report
  }

  private func receive(_ parcels: [Parcel], overwrite: Bool, dryRun: Bool, report: inout CopyReport) throws {
    var commit: Commit
    var differing: [String]
    repeat {
      (commit, differing) = (Commit(), [])
      for (parcel, existing) in zip(parcels, try holdings(of: parcels.map(\.change.key))) {
        if parcel.change.gives(existing?.value), existing?.deadline == parcel.extras.deadline.time { continue }
        guard overwrite || existing == nil else {
          differing.append(parcel.change.key)
          continue
        }
        commit.add(parcel.change, parcel.extras)
      }
    } while try !dryRun && !applyUnlessStale(commit, ReadSet(absent: overwrite ? [] : commit.batch.changes.map(\.key)))
    for (change, copy) in zip(commit.batch.changes, dryRun ? [] : try holdings(of: commit.batch.changes.map(\.key)))
    where !change.gives(copy?.value) {
      let mayHaveGone = store.records.cache != nil || commit.extras[change.key]?.deadline.time != nil
      guard copy != nil || !mayHaveGone else { continue }
      throw ArchiveError(
        .conflict, "the copy differs from what was written", remedy: "Stop other writers, and check the disk.",
        key: change.key)
    }
    report.copiedCount += commit.batch.changes.count
    report.differingKeys += differing
    report.identicalCount += parcels.count - commit.batch.changes.count - differing.count
  }

  private func applyUnlessStale(_ commit: Commit, _ reads: ReadSet) throws -> Bool {
    do {
      try store.apply(commit, reads: reads)
      return true
    } catch let error as ArchiveError where error.isStaleRead {
      return false
    }
  }

  /// What the destination has. A damaged value is nil, and so differs.
  private func holdings(of keys: [String]) throws -> [(value: StoredValue?, deadline: Int64?)?] {
    do {
      return try store.admitting {
        let state = store.records.latest
        let values = try state.read(keys)
        let deadlines = store.records.mayHoldRecords ? try state.deadlines(of: keys) : keys.map { _ in nil }
        return zip(values, deadlines).map { value, deadline in value.map { ($0, deadline) } }
      }
    } catch let error as ArchiveError where error.isAboutValue {
      guard keys.count == 1 else { return try keys.flatMap { try holdings(of: [$0]) } }
      _ = try self.keys(limit: 1)
      return [(nil, nil)]
    }
  }
}

private typealias Parcel = (change: StoreBatch.Change, extras: Commit.Extras)

extension Survey {
  fileprivate func parcels(of values: [StoredEntry], for destination: RecordKeeper) throws -> [Parcel] {
    var parcels: [Parcel] = try values.map { entry in
      var change = try StoreBatch.Change(copying: entry, from: records.capabilities, to: destination.capabilities)
      change.isForeign = try destination.lineage.folder != nil && !records.isOwn(entry.key)
      return (change, Commit.Extras())
    }
    for (position, time) in try (catalog.hasDeadlines ? state.deadlines(of: values.map(\.key)) : []).enumerated() {
      parcels[position].extras.deadline = time.map(Deadline.at) ?? .none
    }
    for index in catalog.indexes {
      let own = values.indices.filter { values[$0].key.utf8.starts(with: index.definition.prefix.utf8) }
      for (position, receipt) in zip(own, try receipts(of: own.map { values[$0].key }, in: index)) {
        let isCurrent = receipt?.fingerprint == StoredIndex.Receipt.fingerprint(of: values[position].value.data)
        parcels[position].extras.indexValues[index.definition] = .some(isCurrent ? receipt?.values : nil)
      }
    }
    return parcels
  }
}
