/// A store whose values pass through a transform. Revisions stay those of the stored bytes.
package final class TransformedStore: ForwardingStore {
  /// A batch as the store below gets it.
  private struct EncodedBatch {
    var batch: StoreBatch
    /// Whether it writes a record of the layer's own, such as a dictionary. Two writers must not do that at once.
    var addsRecords: Bool
  }

  package let base: any ArchiveStore
  package let transform: any ValueTransform
  /// Set if the transform encrypts.
  let keyGuard: KeyGuard?
  private let recordKeeping: (any RecordKeepingTransform)?
  private let limits: ArchiveLimits

  package init(base: any ArchiveStore, transform: any ValueTransform, limits: ArchiveLimits) {
    self.base = base
    self.transform = transform
    self.limits = limits
    recordKeeping = transform as? any RecordKeepingTransform
    // A store has one list of keys, which belongs to the lowest layer that encrypts.
    let keepsKeyList = base.capabilities.contains(.records) && base.confidentialLayer == nil
    keyGuard = (transform as? any ConfidentialTransform).map { KeyGuard($0, keepsList: keepsKeyList) }
  }

  package var capabilities: StoreCapabilities { base.capabilities.intersection(.transformable) }
  package var isRemote: Bool { base.isRemote }

  package func read(_ key: String) throws -> StoredValue? {
    try readingAgain { try base.read(key).map { try decoded($0, forKey: key, read: base.read) } }
  }

  package func read(_ keys: [String]) throws -> [StoredValue?] {
    try readingAgain { try decoded(base.read(keys), forKeys: keys, read: base.read) }
  }

  /// Between the read of a value and that of its record, a rewrite can replace the one and remove the other.
  private func readingAgain<Result>(_ read: () throws -> Result) throws -> Result {
    do {
      return try read()
    } catch let error as ArchiveError where error.kind == .corrupt && recordKeeping != nil {
      return try read()
    }
  }

  package func withSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withSnapshot { try body(Snapshot(base: $0, store: self)) }
  }

  package func withTentativeSnapshot<Result>(_ body: (any StoreSnapshot) throws -> Result) throws -> Result {
    try base.withTentativeSnapshot { try body(Snapshot(base: $0, store: self)) }
  }

  package func apply(_ batch: StoreBatch) throws {
    let encoded = try encoded(batch, in: LatestState(store: base))
    if !encoded.addsRecords {
      do {
        return try decodingFailedConditions { try base.apply(encoded.batch) }
      } catch let error as ArchiveError where keyGuard?.keepsList == true && error.mayBeConflict(over: KeyList.key) {
        // The store's keys have changed, so the values may need another one.
      }
    }
    try applyExclusively { _ in batch }
  }

  package func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try decodingFailedConditions {
      try applyLocked { try encoded(makeBatch(Snapshot(base: $0, store: self)), in: $0).batch }
    }
  }

  package func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
  ) throws {
    // A batch that adds a record of the layer's own has to keep all writers out, which a reservation does not.
    var postponed: StoreBatch?
    try decodingFailedConditions {
      try base.apply(reserving: earlier, for: lease) { state in
        let batch = try makeBatch(Snapshot(base: state, store: self))
        let encoded = try encoded(batch, in: state)
        postponed = encoded.addsRecords ? batch : nil
        return encoded.addsRecords ? StoreBatch() : encoded.batch
      }
    }
    if let postponed { try apply(postponed) }
  }

  /// The values that come back with a conflict are in the form of the store below.
  private func decodingFailedConditions(of write: () throws -> Void) throws {
    do {
      try write()
    } catch var error as ArchiveError {
      guard var failed = error.failedConditions else { throw error }
      if failed.keys.contains(KeyList.key) { keyGuard?.forgetList() }
      for case (let key, let value?) in failed.values {
        // One that cannot be decoded is left out. Whoever needs it reads it, and gets the error.
        failed.values[key] = (try? decoded(value, forKey: key, read: base.read)).map(Optional.some)
      }
      error.underlyingError = failed
      throw error
    }
  }

  /// A reserved record without content, such as an index entry, has nothing to hide or to check.
  static func skipsLayers(_ data: Data, forKey key: String) -> Bool { data.isEmpty && ReservedKey.isPacked(key) }

  /// Makes this handle's first key the store's only one, so that no writer saves under another from now on.
  func retireOtherKeys() throws {
    guard let keyGuard, keyGuard.keepsList, try base.contains(KeyList.key) || !base.keys(in: KeyRange(limit: 1)).isEmpty
    else { return }
    try applyLocked { state in
      let permit = try keyGuard.permit(in: state, retiringOtherKeys: true)
      guard permit.isStoreEncrypted, let list = permit.newList else { return StoreBatch() }
      return StoreBatch(changes: [.init(key: KeyList.key, data: list)])
    }
  }

  /// Applies a batch for the store below, which is made under its lock and from its latest list of keys.
  private func applyLocked(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    guard let keyGuard else { return try base.applyExclusively(makeBatch) }
    var addsOnlyKeyList = false
    do {
      try base.applyExclusively { state in
        keyGuard.forgetList()
        let batch = try makeBatch(state)
        let records = batch.changes.map(\.key).filter(ReservedKey.contains)
        if records.contains(KeyList.key) { keyGuard.forgetList() }
        addsOnlyKeyList = records == [KeyList.key]
        return batch
      }
    } catch let error as ArchiveError where error.kind == .unsupported && addsOnlyKeyList {
      // On PostgreSQL, only the table's owner may give it its first reserved record.
      keyGuard.stopKeepingList()
      try base.applyExclusively(makeBatch)
    }
  }

  private func encoded(_ batch: StoreBatch, in state: @autoclosure () -> any StoreSnapshot) throws -> EncodedBatch {
    guard !batch.changes.isEmpty else { return EncodedBatch(batch: batch, addsRecords: false) }
    let permit = try keyGuard?.permit(in: state())
    var added: [String: Data] = [:]
    if let permit, permit.isStoreEncrypted || batch.changes.contains(where: { $0.data != nil }) {
      added[KeyList.key] = permit.newList
    }
    func encode(_ data: Data, forKey key: String) throws -> Data {
      if Self.skipsLayers(data, forKey: key) { return data }
      if let recordKeeping { return try recordKeeping.encode(data, forKey: key, records: state(), adding: &added) }
      if let keyGuard, let permit { return try keyGuard.transform.encode(data, forKey: key, keyID: permit.keyID) }
      return try transform.encode(data, forKey: key)
    }
    let changes = try batch.changes.map { change in
      try naming(change.key) {
        let data = try change.data.map { try encode($0, forKey: change.key) }
        // A value can grow, and the store below refuses to read what is over the limit.
        if !ReservedKey.contains(change.key) { try limits.checkSize(data?.count ?? 0) }
        return StoreBatch.Change(key: change.key, data: data)
      }
    }
    guard added.isEmpty || base.capabilities.contains(.records) && added.keys.allSatisfy(ReservedKey.contains) else {
      throw ArchiveError(.unsupported, "\(type(of: transform)) needs reserved records, which the store below lacks")
    }
    var encoded = batch
    encoded.changes = added.map { .init(key: $0, data: $1) } + changes
    if let permit { encoded.conditions = permit.conditions + batch.conditions }
    return EncodedBatch(batch: encoded, addsRecords: !added.isEmpty)
  }

  private func decoded(_ value: StoredValue, forKey key: String, read: (String) throws -> StoredValue?) throws
    -> StoredValue
  {
    if Self.skipsLayers(value.data, forKey: key) { return value }
    do {
      let data =
        try recordKeeping?.decode(value.data, forKey: key) { try read($0)?.data }
        ?? transform.decode(value.data, forKey: key)
      return StoredValue(data, revision: value.revision)
    } catch var error as ArchiveError {
      error.key = error.key ?? key
      throw error
    } catch let error where !(error is CancellationError) {
      // A transform reports damage as `corrupt`. Any other failure, such as that of a key server, may pass.
      var failure = ArchiveError(
        .storage, "\(type(of: transform)) threw \(type(of: error))", remedy: "See underlyingError.", key: key)
      failure.underlyingError = error
      throw failure
    }
  }

  private func decoded(_ values: [StoredValue?], forKeys keys: [String], read: (String) throws -> StoredValue?) throws
    -> [StoredValue?]
  {
    try zip(keys, values).map { key, value in try value.map { try decoded($0, forKey: key, read: read) } }
  }

  private struct Snapshot: StoreSnapshot {
    let base: any StoreSnapshot
    let store: TransformedStore

    func read(_ key: String) throws -> StoredValue? {
      try base.read(key).map { try store.decoded($0, forKey: key, read: base.read) }
    }
    func read(_ keys: [String]) throws -> [StoredValue?] {
      try store.decoded(base.read(keys), forKeys: keys, read: base.read)
    }
    func contains(_ key: String) throws -> Bool { try base.contains(key) }

    func prefetch(keys: [String], listings: [KeyScan], scans: [KeyScan]) {
      base.prefetch(keys: keys, listings: listings, scans: scans)
    }

    func keys(in scan: KeyScan) throws -> [String] {
      guard let wider = try makingRoomForKeyList(scan) else { return try base.keys(in: scan) }
      return try Array(base.keys(in: wider).filter { $0 != KeyList.key }.prefix(scan.limit))
    }

    func count(in scan: KeyScan) throws -> Int {
      try makingRoomForKeyList(scan) == nil ? base.count(in: scan) : keys(in: scan).count
    }

    func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
      let wider = try makingRoomForKeyList(scan)
      var remaining = scan.limit
      try base.scan(wider ?? scan) { key, value in
        if wider != nil, key == KeyList.key { return true }
        remaining -= 1
        return try visit(key, store.decoded(value, forKey: key, read: base.read)) && remaining > 0
      }
    }

    /// The list of keys is the layer's own, and is left out. Nil for a scan that does not come across it.
    private func makingRoomForKeyList(_ scan: KeyScan) throws -> KeyScan? {
      guard store.keyGuard?.keepsList == true, scan.limit > 0, scan.isReserved, scan.contains(KeyList.key),
        try base.contains(KeyList.key)
      else { return nil }
      var wider = scan
      if wider.limit < .max { wider.limit += 1 }
      return wider
    }
  }
}

extension ArchiveStore {
  /// The outermost layer that encrypts and that no other kind of layer hides, with the store below it.
  var confidentialLayer: (transform: any ConfidentialTransform, base: any ArchiveStore)? {
    guard let layer = self as? TransformedStore else { return nil }
    return layer.keyGuard.map { ($0.transform, layer.base) } ?? layer.base.confidentialLayer
  }
}
