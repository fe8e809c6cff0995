/// An engine presented as an `ArchiveStore`, for a layer or for a program that opens a store without `Archives`.
///
/// Such code may know nothing of reserved records. So reads of one key and listings of a `KeyRange` hide expired
/// values, and `apply(_:)` keeps deadlines and indexes right and enforces `max_size`. But snapshots and reads of
/// several keys show expired values, and exclusive writes and batches that name a reserved record leave deadlines and
/// indexes to the caller. All writes enforce `readonly=true`.
package struct ExposedStore: ForwardingStore {
  package let engine: Engine

  package init(_ engine: Engine) { self.engine = engine }

  package var base: any ArchiveStore { engine.storage.store }

  package func read(_ key: String) throws -> StoredValue? { try engine.read(key) }
  package func contains(_ key: String) throws -> Bool { try engine.contains(key) }
  package func keys(in range: KeyRange) throws -> [String] { try engine.keys(in: range) }

  package func apply(_ batch: StoreBatch) throws {
    if !batch.changes.isEmpty { try engine.checkWritable() }
    for change in batch.changes where !ReservedKey.contains(change.key) {
      try naming(change.key) { try engine.options.limits.checkSize(change.data?.count ?? 0) }
    }
    guard !batch.namesRecords else {
      try base.apply(batch)
      return
    }
    try engine.apply(Write(batch.changes.map(Change.init), conditions: batch.conditions))
  }

  package func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try engine.checkWritable()
    try base.applyExclusively { state in
      var batch = try makeBatch(state)
      guard !batch.changes.isEmpty, !batch.namesRecords, engine.storage.keepsRecords else { return batch }
      // This throws if the store has moved.
      let catalog = try engine.catalogCache.readableCatalog(in: state)
      let move = try catalog.map(\.move) ?? MoveState(copyIn: state)
      ChangeLog(environment: engine.storage.environment).addNotes(to: &batch.changes, during: move)
      return batch
    }
  }

  package func compact() throws {
    try engine.checkWritable()
    try engine.checkIsInUse()
    try base.compact()
  }

  package func backup(to path: String) throws {
    try engine.checkIsInUse()
    try engine.layers.backUp(to: path)
  }
}

extension StoreBatch {
  /// Whether the batch names a reserved record. Its caller is then taken to maintain all reserved records itself, so
  /// the batch bypasses every `Maintainer`.
  fileprivate var namesRecords: Bool {
    (conditions.map(\.key) + changes.map(\.key)).contains(where: ReservedKey.contains)
  }
}
