/// A layer that passes values through a `ValueTransform`, such as compression or encryption, on their way to and from
/// the store below.
///
/// Revisions are passed on unchanged, so they identify the stored bytes.
package final class TransformedStore: ForwardingStore {
  /// A batch whose values are encoded for the store below.
  private struct EncodedBatch {
    var batch: StoreBatch
    /// Whether the batch writes one of the layer's own reserved records, such as a dictionary. That needs the exclusive
    /// write, so that two writers cannot do it at once.
    var addsRecords: Bool
  }

  package let base: any ArchiveStore
  package let transform: any ValueTransform
  /// Chooses the encryption key for each commit. Nil unless the transform encrypts.
  let keyGuard: KeyGuard?
  private let recordKeeping: (any RecordKeepingTransform)?
  private let limits: ArchiveLimits

  package init(base: any ArchiveStore, transform: any ValueTransform, limits: ArchiveLimits) {
    self.base = base
    self.transform = transform
    self.limits = limits
    recordKeeping = transform as? any RecordKeepingTransform
    // A store has one `KeyList`, which belongs to the lowest layer that encrypts.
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

  /// Retries a read once if it finds corruption. Between reading a value and reading the reserved record that it needs,
  /// such as a dictionary, a `rewrite` can replace the value and remove the record.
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
        try decodingFailedConditions { try base.apply(encoded.batch) }
        return
      } catch let error as ArchiveError where keyGuard?.keepsList == true && error.mayBeConflict(over: KeyList.key) {
        // The `KeyList` has changed, so the values may need another encryption key. Encode them again under the lock,
        // below.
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
    // Adding one of the layer's own reserved records needs the exclusive write, and a reservation is not enough. Such a
    // batch is applied after the reservation has ended.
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

  /// Runs `write`. If it throws a conflict with the current values attached, this decodes those values, which are in
  /// the form of the store below.
  private func decodingFailedConditions(of write: () throws -> Void) throws {
    do {
      try write()
    } catch var error as ArchiveError {
      guard var failed = error.failedConditions else { throw error }
      if failed.keys.contains(KeyList.key) { keyGuard?.forgetList() }
      for case (let key, let value?) in failed.values {
        // Leave out a value that cannot be decoded. A caller that needs it reads it, and gets the error then.
        failed.values[key] = (try? decoded(value, forKey: key, read: base.read)).map(Optional.some)
      }
      error.underlyingError = failed
      throw error
    }
  }

  /// Whether `data` is stored untransformed. That is so for an empty reserved record under `ReservedKey.packedPrefix`,
  /// such as an index entry, which has nothing to encrypt or check.
  static func skipsLayers(_ data: Data, forKey key: String) -> Bool { data.isEmpty && ReservedKey.isPacked(key) }

  /// Makes this handle's first encryption key the store's only active one, so that no writer can save with another.
  func retireOtherKeys() throws {
    guard let keyGuard, keyGuard.keepsList, try base.contains(KeyList.key) || !base.keys(in: KeyRange(limit: 1)).isEmpty
    else { return }
    try applyLocked { state in
      let permit = try keyGuard.permit(in: state, retiringOtherKeys: true)
      guard permit.isStoreEncrypted, let list = permit.newList else { return StoreBatch() }
      return StoreBatch(changes: [.init(key: KeyList.key, data: list)])
    }
  }

  /// Applies an encoded batch that `makeBatch` builds under the exclusive write of the store below, from a freshly read
  /// `KeyList`. If the backend does not let this user create that list, this tries again without one.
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
      // On PostgreSQL, only the table's owner may create its first reserved record. Carry on without a `KeyList`.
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
        // Encoding can make a value larger. Check it again, since the store below refuses to read one over the limit.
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
      // A transform reports damage as `corrupt`. Any other failure, such as that of a key server, may be temporary, so
      // it must not look like damage.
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

    /// Returns `scan` with its limit raised by one if it would list the `KeyList`, and otherwise nil. The list belongs
    /// to this layer, so callers filter it out.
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
  /// The outermost encrypting layer, with the store below it. The search stops at any layer that is not a
  /// `TransformedStore`.
  var confidentialLayer: (transform: any ConfidentialTransform, base: any ArchiveStore)? {
    guard let layer = self as? TransformedStore else { return nil }
    return layer.keyGuard.map { ($0.transform, layer.base) } ?? layer.base.confidentialLayer
  }
}
