import Synchronization

/// Stands below the layers of every handle, and keeps it from mixing plain and encrypted values by a mistaken URL.
final class PlaintextGuard: ForwardingStore {
  /// What the layers above do.
  enum Role: UInt8, AtomicRepresentable {
    case writesPlaintext
    case encrypts
    /// They encrypt, and also read plain values.
    case migrates
  }

  let base: any ArchiveStore
  /// That the store has no ``KeyList``. Empty if the backend could not keep one.
  private let conditions: [StoreBatch.Condition]
  private let zlibProbe: ZlibProbe
  private let role = Atomic(Role.writesPlaintext)
  private let hasSampled = Atomic(false)

  init(_ base: any ArchiveStore, zlibProbe: ZlibProbe) {
    self.base = base
    self.zlibProbe = zlibProbe
    conditions = base.capabilities.contains(.records) ? [.init(key: KeyList.key, revision: nil)] : []
  }

  /// For a handle that turns out to have an encrypting layer, while it is being opened.
  func assume(_ newRole: Role) { role.store(newRole, ordering: .relaxed) }

  var isRemote: Bool { base.isRemote }

  func apply(_ batch: StoreBatch) throws {
    guard !batch.changes.isEmpty else { return try base.apply(batch) }
    try guarding { try base.apply(guarded(batch)) }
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
      // The first encrypted value would keep the store's plain writers out for good.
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
  /// Whether this says that a condition on `record` failed. A backend need not name the key.
  func mayBeConflict(over record: String) -> Bool {
    kind == .conflict && (failedConditions?.keys.contains(record) ?? ((key ?? record) == record))
  }
}
