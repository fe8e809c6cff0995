import Synchronization

/// Stands below the layers of every handle that does not encrypt, and refuses its writes if the store is encrypted.
final class PlaintextGuard: ForwardingStore {
  let base: any ArchiveStore
  /// That the store has no ``KeyList``. Empty if the backend could not keep one.
  private let conditions: [StoreBatch.Condition]
  private let zlibProbe: ZlibProbe
  private let isEnabled = Atomic(true)
  private let hasSampled = Atomic(false)

  init(_ base: any ArchiveStore, zlibProbe: ZlibProbe) {
    self.base = base
    self.zlibProbe = zlibProbe
    conditions = base.capabilities.contains(.records) ? [.init(key: KeyList.key, revision: nil)] : []
  }

  /// For a handle that turns out to have an encrypting layer, while it is being opened.
  func disable() { isEnabled.store(false, ordering: .relaxed) }

  func apply(_ batch: StoreBatch) throws {
    guard isEnabled.load(ordering: .relaxed), !batch.changes.isEmpty else { return try base.apply(batch) }
    try guarding { try base.apply(guarded(batch)) }
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    guard isEnabled.load(ordering: .relaxed) else { return try base.applyExclusively(makeBatch) }
    try guarding { try base.applyExclusively { try guarded(makeBatch($0)) } }
  }

  /// Whether the store is encrypted although this handle lacks the layer.
  func isStoreEncrypted() throws -> Bool {
    try isEnabled.load(ordering: .relaxed) && (hasKeyList() || holdsEncryptedValues())
  }

  private func guarded(_ batch: StoreBatch) -> StoreBatch {
    batch.changes.isEmpty ? batch : StoreBatch(changes: batch.changes, conditions: conditions + batch.conditions)
  }

  private func guarding(_ write: () throws -> Void) throws {
    if !hasSampled.load(ordering: .relaxed) {
      guard try !holdsEncryptedValues() else { throw MissingLayer.encrypted.error }
      hasSampled.store(true, ordering: .relaxed)
    }
    do {
      try write()
    } catch let error as ArchiveError where error.mayBeConflict(over: KeyList.key) {
      throw try hasKeyList() ? MissingLayer.encrypted.error : error
    }
  }

  private func hasKeyList() throws -> Bool { try !conditions.isEmpty && base.contains(KeyList.key) }

  /// A store of release 1.1 has no list of keys, and neither has one without reserved records.
  ///
  /// The search goes on past a few plain values, and only so far past a folder's other files, which can be large.
  private func holdsEncryptedValues() throws -> Bool {
    var bytesLeft = 64 << 20
    var plainValuesLeft = 8
    for key in try base.keys(in: KeyRange(limit: 64)) where bytesLeft > 0 && plainValuesLeft > 0 {
      // A value that cannot be read shows nothing, and whoever needs it gets the error.
      guard let stored = try? base.read(key)?.data else { continue }
      let data = zlibProbe.contents(of: stored) ?? stored
      if MissingLayer(formOf: data) == .encrypted { return true }
      if data.hasFormOfValue { plainValuesLeft -= 1 }
      bytesLeft -= data.count
    }
    return false
  }
}

extension ArchiveError {
  /// Whether this says that a condition on `record` failed. A backend need not name the key.
  func mayBeConflict(over record: String) -> Bool { kind == .conflict && !isStaleRead && (key ?? record) == record }
}
