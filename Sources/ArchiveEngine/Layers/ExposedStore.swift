/// A store as it is handed to a layer, or to a program that opens it without `Archives`.
///
/// Such code may know nothing of reserved records. Its reads still hide what has expired, and its writes keep
/// deadlines and indexes right. It cannot get round `readonly=true` or `max_size` either.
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
    guard !batch.namesRecords else { return try base.apply(batch) }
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
  /// A caller that names a reserved record keeps them all itself.
  fileprivate var namesRecords: Bool {
    (conditions.map(\.key) + changes.map(\.key)).contains(where: ReservedKey.contains)
  }
}
