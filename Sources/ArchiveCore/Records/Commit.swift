/// A batch of users' keys, with what the reserved records need to know about its values.
struct Commit: Sendable {
  struct Extras: Sendable {
    var deadline = Deadline.none
    /// Nil values are those that `copy` cannot vouch for.
    var indexValues: [IndexDefinition: [IndexKey]?] = [:]
  }

  var batch: StoreBatch
  /// Only for the keys that have any, so a plain write pays nothing.
  private(set) var extras: [String: Extras] = [:]
  /// What has to exist before the batch is applied.
  private(set) var indexes: [AnyIndex] = []

  init(_ batch: StoreBatch = StoreBatch()) { self.batch = batch }

  init(key: String, data: Data?, condition: WriteCondition?) {
    batch = StoreBatch(
      changes: [.init(key: key, data: data)],
      conditions: condition.map { [.init(key: key, revision: $0.revision)] } ?? [])
  }

  /// Of two changes to one key, the later one counts.
  mutating func add(_ change: StoreBatch.Change, _ extras: Extras? = nil, indexes: [AnyIndex] = []) {
    batch.changes.append(change)
    if extras != nil || !self.extras.isEmpty { self.extras[change.key] = extras }
    for index in indexes where !self.indexes.contains(where: { $0.definition == index.definition }) {
      self.indexes.append(index)
    }
  }

  var onlyKey: String? { batch.changes.count == 1 ? batch.changes[0].key : nil }

  var needsRecords: Bool {
    !extras.isEmpty && extras.values.contains { $0.deadline.time != nil || !$0.indexValues.isEmpty }
  }

  /// Brings the keys into the form that backends get, and leaves one change for each.
  mutating func normalise(limits: ArchiveLimits) throws {
    for index in batch.conditions.indices {
      batch.conditions[index].key = try Key.canonical(batch.conditions[index].key)
    }
    var isAscending = true
    for index in batch.changes.indices {
      let key = try Key.canonical(batch.changes[index].key)
      try naming(key) { try limits.checkSize(batch.changes[index].data?.count ?? 0) }
      batch.changes[index].key = key
      isAscending = isAscending && (index == 0 || batch.changes[index - 1].key < key)
    }
    guard !isAscending else { return }
    var seen = Set<String>(minimumCapacity: batch.changes.count)
    batch.changes = batch.changes.reversed().filter { seen.insert($0.key).inserted }.reversed()
  }
}
