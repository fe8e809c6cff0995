import StoreSupport

/// What `rewrite` of ``Archives`` did.
public struct RewriteReport: Sendable {
  /// How many values were stored again.
  public internal(set) var rewrittenCount = 0
  /// An error for each value or reserved record that was left as it is, because it could not be read.
  public internal(set) var damaged: [ArchiveError] = []
  /// The names of what other programs keep in the store's folder: their files, subfolders and links.
  public internal(set) var skipped: [String] = []
}

extension Archives {
  /// Stores every value again under today's layers and keys, in short commits, while other writers go on.
  ///
  /// What loads stays the same, deadlines and indexes included. Revisions can change. From its start, no writer of an
  /// encrypted store saves under any key but this handle's first.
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
      try base.wholeScans.flatMap { scan in
        try base.visit(scan, where: { try $0 != KeyList.key && store.records.ownership(ofKey: $0) >= .likely }) {
          keys in
          let values = try prefetch.values(of: keys, read: LatestState(store: base).read)
          for case let value? in values { counts[transform.keyID(of: value.data) ?? "", default: 0] += 1 }
          return values.count
        }
      }
    }
    if !damaged.isEmpty { counts["?"] = damaged.count }
    return (counts, known)
  }
}

extension RecordKeeper {
  fileprivate func rewrite(progress: (Int) -> Void) throws -> RewriteReport {
    let unlistedDamage = try naming(nil, store.unlistedDamage)
    // Compressed values may pass through the other layers as they are.
    if let layer = try naming(nil, missingLayer), layer != .zlib { throw layer.error }
    try naming(nil, checkLeavesNoPlainRecords)
    if try !catalog(in: LatestState(store: store)).catalog.indexes.isEmpty { try checkAllowsIndexes() }
    for layer in lineage.encryptingLayers { try naming(nil, layer.retireOtherKeys) }

    var report = RewriteReport()
    report.skipped = try lineage.folder?.unlistedItems() ?? []
    func isValue(_ key: String) throws -> Bool {
      guard try ownership(ofKey: key) < .likely else { return true }
      report.skipped.append(key)
      return false
    }
    var damaged = try rewrite(KeyScan(), in: store, where: isValue) { count in
      report.rewrittenCount += count
      progress(report.rewrittenCount)
    }
    if keepsRecords {
      let reserved = KeyScan(prefix: ReservedKey.prefix)
      damaged += try rewrite(reserved, in: store, where: Catalog.describes)
      // A layer reads its own records from the store below it, so the layers above must not change them.
      damaged += try rewrite(reserved, in: lineage.layerRecordStore ?? store, where: Self.isLayerRecord)
    }
    report.damaged = unlistedDamage + damaged
    report.skipped.sort()
    return report
  }

  /// A zlib dictionary is part of a value. Encryption that is added above its layer would never reach it.
  private func checkLeavesNoPlainRecords() throws {
    guard keepsRecords, let below = lineage.layerRecordStore, below.confidentialLayer == nil,
      let transform = lineage.encryptingLayers.first?.keyGuard?.transform, !transform.detectsDamage
    else { return }
    _ = try below.visit(KeyScan(prefix: ReservedKey.prefix), where: Self.isLayerRecord) { keys in
      for case let record? in try below.read(Array(keys)) where transform.keyID(of: record.data) == nil {
        throw ArchiveError(
          .configuration,
          "a layer below encrypted+ keeps records, such as zlib's dictionaries, that would stay plaintext",
          remedy: "Name that layer first, as in zlib+encrypted+, or copy the store.")
      }
      return keys.count
    }
  }

  private static func isLayerRecord(_ key: String) -> Bool { !Catalog.describes(key) && key != KeyList.key }

  /// Returns the damage. `progress` gets the number of values in each commit.
  private func rewrite(
    _ scan: KeyScan, in store: any ArchiveStore, where isIncluded: (String) throws -> Bool,
    progress: (Int) -> Void = { _ in }
  ) throws -> [ArchiveError] {
    let isExclusive = store.capabilities.contains(.exclusiveWrites)
    var prefetch = Prefetch()
    return try store.visit(scan, where: isIncluded) { keys in
      var readCount = 0
      var writtenCount = 0
      func batch(in state: any StoreSnapshot) throws -> StoreBatch {
        let values = try prefetch.values(of: keys, read: state.read)
        var batch = StoreBatch()
        for case (let key, let value?) in zip(keys, values) {
          var change = StoreBatch.Change(key: key, data: value.data)
          change.isNative = value.isNative
          change.isForeign = try origin(ofKey: key) != .store
          batch.changes.append(change)
          if !isExclusive { batch.conditions.append(.init(key: key, revision: value.revision)) }
        }
        readCount = values.count
        writtenCount = batch.changes.count
        return batch
      }
      do {
        try isExclusive ? store.applyExclusively(batch) : store.apply(batch(in: LatestState(store: store)))
      } catch let error as ArchiveError where error.kind == .conflict {
        prefetch.shrink()
        return 0
      }
      progress(writtenCount)
      return readCount
    }
  }
}

extension ArchiveStore {
  /// The scans of all users' keys and of all reserved ones.
  var wholeScans: [KeyScan] {
    [KeyScan()] + (capabilities.contains(.records) ? [KeyScan(prefix: ReservedKey.prefix)] : [])
  }

  /// Offers some keys to `step`, which says how many it took. Returns the errors that it threw about a first key.
  fileprivate func visit(
    _ scan: KeyScan, where isIncluded: (String) throws -> Bool, _ step: (ArraySlice<String>) throws -> Int
  ) throws -> [ArchiveError] {
    var damaged: [ArchiveError] = []
    try LatestState(store: self).forEachPage(of: scan) { page in
      var keys = try page.filter(isIncluded)[...]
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
    return damaged
  }
}
