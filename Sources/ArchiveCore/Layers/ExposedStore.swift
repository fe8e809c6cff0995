/// A store as it is handed to a layer, or to a program that opens it without ``Archives``.
///
/// Such code may know nothing of reserved records. Its reads still hide what has expired, and its writes keep
/// deadlines and indexes right. It cannot get round `readonly=true` or `max_size` either.
struct ExposedStore: ForwardingStore {
  let records: RecordKeeper

  var base: any ArchiveStore { records.store }

  func read(_ key: String) throws -> StoredValue? { try records.read(key) }
  func contains(_ key: String) throws -> Bool { try records.contains(key) }
  func keys(in range: KeyRange) throws -> [String] { try records.keys(in: range) }

  func apply(_ batch: StoreBatch) throws {
    if !batch.changes.isEmpty { try records.checkWritable() }
    for change in batch.changes where !ReservedKey.contains(change.key) {
      try naming(change.key) { try records.limits.checkSize(change.data?.count ?? 0) }
    }
    // A caller that names a reserved record keeps them all itself.
    let keepsRecords =
      batch.conditions.contains { ReservedKey.contains($0.key) }
      || batch.changes.contains { ReservedKey.contains($0.key) }
    try keepsRecords ? base.apply(batch) : records.apply(Commit(batch))
  }

  func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
    try records.checkWritable()
    try base.applyExclusively(makeBatch)
  }

  func compact() throws {
    try records.checkWritable()
    try base.compact()
  }

  func backup(to path: String) throws { try records.backup(to: path) }
}
