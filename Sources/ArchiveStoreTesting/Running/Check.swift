/// A promise, and the code that tries to break it.
struct Check: Sendable {
  let promise: Promise
  let body: @Sendable (Trial) throws -> Void

  init(_ promise: Promise, _ body: @escaping @Sendable (Trial) throws -> Void) {
    self.promise = promise
    self.body = body
  }

  /// All checks, in stages from the simplest to the most complex.
  ///
  /// A stage runs only if those before it have passed. Otherwise it would report the same mistake again, less clearly.
  static let stages: [[Check]] = [
    [Check(.values, HistoryChecks.values)],
    [
      Check(.keys, HistoryChecks.keys),
      Check(.listing, HistoryChecks.listing),
      Check(.conditions, HistoryChecks.conditions),
      Check(.persistence, HistoryChecks.persistence),
      Check(.sharing, HistoryChecks.sharing),
      Check(.reservedRecords, HistoryChecks.reservedRecords),
    ],
    [
      Check(.manyKeys, HistoryChecks.manyKeys),
      Check(.largeValues, HistoryChecks.largeValues),
      Check(.snapshots, SnapshotChecks.snapshots),
      Check(.exclusiveWrites, SnapshotChecks.exclusiveWrites),
      Check(.flags, CapabilityChecks.flags),
      Check(.compaction, HistoryChecks.compaction),
      Check(.nativeValues, CapabilityChecks.nativeValues),
      Check(.sharedFolder, CapabilityChecks.sharedFolder),
      Check(.remote, RemoteChecks.all),
      Check(.declaredCapabilities, SettingsChecks.declaredCapabilities),
      Check(.lateCreation, SettingsChecks.lateCreation),
      Check(.mustExist, SettingsChecks.mustExist),
      Check(.readOnly, SettingsChecks.readOnly),
      Check(.sizeLimit, SettingsChecks.sizeLimit),
      Check(.privateFiles, SettingsChecks.privateFiles),
      Check(.closing, SettingsChecks.closing),
      Check(.damage, DamageCheck.run),
      Check(.layerForwarding, LayerChecks.forwarding),
      Check(.layerErrors, LayerChecks.errors),
      Check(.layerSizeLimit, LayerChecks.sizeLimit),
      Check(.layerCapabilities, LayerChecks.capabilities),
      Check(.layerDamagedBytes, LayerChecks.damagedBytes),
    ],
    [
      Check(.randomHistories, HistoryChecks.randomHistories),
      Check(.atomicBatches, ReaderRaces.atomicBatches),
      Check(.racingWriters, WriterRaces.all),
      Check(.racingOpens, ReaderRaces.openingBesideWriters),
      Check(.racingCompaction, ReaderRaces.compactionBesideWriters),
      Check(.hints, CapabilityChecks.hints),
      Check(.backup, CapabilityChecks.backup),
    ],
    [Check(.transactions, WorkloadChecks.transactions), Check(.workload, WorkloadChecks.workload)],
    [
      Check(.otherProcesses, ProcessChecks.sharing),
      Check(.racingProcesses, ProcessChecks.exclusion),
      Check(.hintsFromProcesses, ProcessChecks.hints),
      Check(.kills, ProcessChecks.kills),
      Check(.durability, DiskChecks.crashes),
      Check(.relaxedDurability, DiskChecks.relaxedCrashes),
      Check(.failingCalls, DiskChecks.failingCalls),
    ],
  ]
}
