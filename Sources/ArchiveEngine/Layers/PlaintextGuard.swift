import Synchronization

/// Stops a handle with a mistaken URL from mixing plaintext and encrypted values in one store.
///
/// It wraps the backend, below all layers, of every store that is opened from a URL.
final class PlaintextGuard: ForwardingStore {
  /// What the layers above this guard do with values.
  enum Role: UInt8, AtomicRepresentable {
    case writesPlaintext
    case encrypts
    /// The layers encrypt new values, and also accept stored plaintext.
    case migrates
  }

  let base: any ArchiveStore
  /// The condition that the store has no `KeyList`, which is added to plaintext writes. Empty if the backend has no
  /// reserved records.
  private let conditions: [StoreBatch.Condition]
  private let zlibProbe: ZlibProbe
  private let role = Atomic(Role.writesPlaintext)
  private let hasSampled = Atomic(false)

  init(_ base: any ArchiveStore, zlibProbe: ZlibProbe) {
    self.base = base
    self.zlibProbe = zlibProbe
    conditions = base.capabilities.contains(.records) ? [.init(key: KeyList.key, revision: nil)] : []
  }

  /// Sets the role. `LayerStack` calls this when it adds an encrypting layer, while the handle is being opened.
  func assume(_ newRole: Role) { role.store(newRole, ordering: .relaxed) }

  var isRemote: Bool { base.isRemote }

  func apply(_ batch: StoreBatch) throws {
    if batch.changes.isEmpty {
      try base.apply(batch)
    } else {
      try guarding { try base.apply(guarded(batch)) }
    }
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try guarding { try base.applyExclusively { try guarded(makeBatch($0)) } }
  }

  func apply(
    reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
  ) throws {
    try guarding { try base.apply(reserving: guarded(earlier), for: lease) { try guarded(makeBatch($0)) } }
  }

  /// Whether the store is encrypted although this handle lacks the layer.
  func isStoreEncrypted() throws -> Bool { try writesPlaintext && (hasKeyList() || sample().showsEncryptedStore) }

  private var writesPlaintext: Bool { role.load(ordering: .relaxed) == .writesPlaintext }

  private func guarded(_ batch: StoreBatch) -> StoreBatch {
    guard writesPlaintext, !batch.changes.isEmpty else { return batch }
    var guarded = batch
    guarded.conditions = conditions + batch.conditions
    return guarded
  }

  private func guarding(_ write: () throws -> Void) throws {
    if !hasSampled.load(ordering: .relaxed) {
      try checkValuesFitRole()
      hasSampled.store(true, ordering: .relaxed)
    }
    do {
      try write()
    } catch let error as ArchiveError where writesPlaintext && error.mayBeConflict(over: KeyList.key) {
      throw try hasKeyList() ? MissingLayer.encrypted.error : error
    }
  }

  private func checkValuesFitRole() throws {
    switch role.load(ordering: .relaxed) {
    case .writesPlaintext:
      if try sample().showsEncryptedStore { throw MissingLayer.encrypted.error }
    case .encrypts:
      // Refuse to encrypt into a plaintext store, since the first encrypted value would lock that store's plaintext
      // writers out permanently.
      guard try !hasKeyList(), try sample().showsPlainStore else { return }
      throw ArchiveError(
        .unprotected, "this store's values are not encrypted",
        remedy: "To encrypt a store, copy it, or rewrite it with migrate=true.")
    case .migrates: return
    }
  }

  private func hasKeyList() throws -> Bool { try !conditions.isEmpty && base.contains(KeyList.key) }

  private func sample() throws -> ValueSample { try ValueSample(of: base, zlibProbe: zlibProbe) }
}

extension ArchiveError {
  /// Whether this error may mean that a condition on `record` failed. A conflict that names no key counts, since a
  /// backend need not name one.
  func mayBeConflict(over record: String) -> Bool {
    kind == .conflict && (failedConditions?.keys.contains(record) ?? ((key ?? record) == record))
  }
}
