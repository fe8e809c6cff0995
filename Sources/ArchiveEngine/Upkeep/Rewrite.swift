import StoreSupport

/// The result of rewriting a store, which repairs its reserved records and stores each value again.
public struct RewriteReport: Sendable {
  /// The number of values that were stored again.
  public internal(set) var rewrittenCount = 0
  /// An error for each value or reserved record that was left as it is, because it could not be read, written again or
  /// repaired.
  public internal(set) var damaged: [ArchiveError] = []
  /// The names of the files, subfolders and links that other programs keep in the store's folder, which were not
  /// rewritten.
  public internal(set) var skipped: [String] = []
}

extension Engine {
  /// Repairs the reserved records, and then stores every value and reserved record again through the current layers. It
  /// also retires all encryption keys but this handle's first. The bytes that readers get do not change.
  package func rewrite(progress: (Int) -> Void) throws -> RewriteReport {
    try checkWritable()
    let unlistedDamage = try storage.store.unlistedDamage()
    try checkIsInUse()
    // A missing zlib layer does no harm: compressed values can pass through the other layers as they are.
    if let layer = try layers.missingLayer(), layer != .zlib { throw layer.error }
    try checkLeavesNoPlainRecords()
    try checkLayersSuitRecords()
    WriteLock.releaseIfHeld(on: storage)
    let unmended = try mendRecords()
    for layer in layers.encryptingLayers { try layer.retireOtherKeys() }

    var skipped = try layers.folder?.unlistedItems() ?? []
    func isValue(_ key: String) throws -> Bool {
      guard try ownership(ofKey: key) < .likely else { return true }
      skipped.append(key)
      return false
    }
    var rewrittenCount = 0
    var damaged = try rewrite(KeyScan(), in: storage, where: isValue) { count in
      rewrittenCount += count
      progress(rewrittenCount)
    }
    if storage.keepsRecords {
      if damaged.isEmpty, unlistedDamage.isEmpty { try removeObsoleteRecords(unlessNeededBy: skipped) }
      let reserved = KeyScan(prefix: ReservedKey.prefix)
      damaged += try rewrite(reserved, in: storage, where: isMaintained)
      // A layer reads its own reserved records from the store below it. Rewrite them at that level, so that higher
      // layers do not transform them.
      let below = layers.layerRecordStore.map { Storage($0, environment: storage.environment) {} }
      damaged += try rewrite(reserved, in: below ?? storage, where: isLayerRecord)
    }
    // An ordinary commit checks the catalog, and so fails once the store has moved to another one. The commits above
    // skip that check, so make it now.
    try checkIsInUse()
    return RewriteReport(
      rewrittenCount: rewrittenCount, damaged: unlistedDamage + damaged + unmended, skipped: skipped.sorted())
  }

  /// Counts the values and reserved records that use each encryption key, including this handle's unused keys. Returns
  /// nil unless the store is encrypted.
  ///
  /// Plaintext is counted under the empty name, and whatever cannot be read under a question mark.
  package func keyUse() throws -> (counts: [String: Int], known: [String])? {
    guard let (transform, base) = storage.store.confidentialLayer else { return nil }
    let known = try transform.keyIDs()
    let state = LatestState(store: base)
    var counts = Dictionary(known.map { ($0, 0) }) { $1 }
    for scan in base.wholeScans {
      var cursor = Cursor(scan)
      while try cursor.hasMore(in: state, where: { try $0 != KeyList.key && ownership(ofKey: $0) >= .likely }) {
        for item in try cursor.next(in: state) ?? [] {
          if item.error?.isAboutValue == true {
            counts["?", default: 0] += 1
          } else if let value = try item.value, !TransformedStore.skipsLayers(value.data, forKey: item.key) {
            counts[transform.keyID(of: value.data) ?? "", default: 0] += 1
          }
        }
      }
    }
    return (counts, known)
  }

  /// Removes the layers' obsolete reserved records, unless a skipped file may need them. Call this only after all other
  /// values have been rewritten.
  private func removeObsoleteRecords(unlessNeededBy skipped: [String]) throws {
    let obsolete = try storage.reading(layers.obsoleteRecords)
    guard !obsolete.isEmpty else { return }
    let backend = LatestState(store: layers.backend)
    for key in skipped where Key.problem(with: key) == nil {
      let file = try backend.readEach([key])[0]
      // A file that is too large to read is also too large to have been compressed with a dictionary.
      guard file.error?.kind != .limit else { continue }
      if !file.isReadable || file.soundValue.map({ DataFormat(detecting: $0.data) }) == .zlib { return }
    }
    try commit { draft in for record in obsolete { draft.set(nil, forRecord: record) } }
  }

  private func isMaintained(_ key: String) -> Bool {
    key == Catalog.key || ReservedKey.isPacked(key) || Format1.scans.contains { $0.contains(key) }
  }

  private func isLayerRecord(_ key: String) -> Bool { !isMaintained(key) && key != KeyList.key }

  /// Throws if a layer below the encrypting one has reserved records in plaintext, which a rewrite would never encrypt.
  /// A zlib dictionary reveals a model's structure, and one from release 1.1 reveals a value.
  private func checkLeavesNoPlainRecords() throws {
    guard storage.keepsRecords, let below = layers.layerRecordStore, below.confidentialLayer == nil,
      let transform = layers.encryptingLayers.first?.keyGuard?.transform, !transform.detectsDamage
    else { return }
    let state = LatestState(store: below)
    var cursor = Cursor(KeyScan(prefix: ReservedKey.prefix))
    while let keys = try cursor.nextKeys(in: state) {
      let records = try state.readEach(keys.filter(isLayerRecord)).compactMap(\.soundValue)
      guard records.contains(where: { transform.keyID(of: $0.data) == nil }) else { continue }
      throw ArchiveError(
        .configuration,
        "a layer below encrypted+ keeps records, such as zlib's dictionaries, that would stay plaintext",
        remedy: "Name that layer first, as in zlib+encrypted+, or copy the store.")
    }
  }

  /// Stores the included keys of `scan` again, and returns an error for each that failed. `progress` gets the number of
  /// values in each commit.
  private func rewrite(
    _ scan: KeyScan, in storage: Storage, where isIncluded: (String) throws -> Bool,
    progress: (Int) -> Void = { _ in }
  ) throws -> [ArchiveError] {
    var damaged: [ArchiveError] = []
    var cursor = Cursor(scan)
    while try cursor.hasMore(in: storage.latest, where: isIncluded) {
      try StoreCall.checkCancellation()
      var items: [Cursor.Item] = []
      do {
        try storage.commit(locksAtOnce: true) { attempt in
          items = try cursor.read(in: attempt.state)
          let changes = try items.entries().map { key, value in
            var change = StoreBatch.Change(key: key, data: value.data)
            change.isNative = value.isNative
            change.isForeign = try origin(ofKey: key) != .store
            return change
          }
          return StoreBatch(changes: changes)
        }
        progress(items.count { $0.soundValue != nil })
        cursor.advance(by: items.count)
      } catch let error as ArchiveError where error.isAboutValue && items.contains(where: { $0.key == error.key }) {
        // One value is unreadable, or has become too large to write. Go one value at a time to isolate it.
        cursor.shortenSteps()
        guard items.count == 1 else { continue }
        damaged.append(error)
        cursor.advance(by: 1)
      }
    }
    return damaged
  }
}
