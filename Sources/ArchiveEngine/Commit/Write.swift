import StoreSupport

/// A save or removal of one key, with attachments for each `Maintainer`, such as a deadline.
package struct Change: Sendable {
  package var stored: StoreBatch.Change
  /// Attachments, such as a `DeadlineNote` or an `IndexNote`. Each `Maintainer` picks out its own by type.
  package var notes: [any AnyObject & Sendable] = []
  /// Whether this is maintenance that only stores a value in another form. A cache does not count it as a use.
  package var isUpkeep = false

  package init(_ stored: StoreBatch.Change) { self.stored = stored }

  package init(key: String, data: Data?) { stored = StoreBatch.Change(key: key, data: data) }

  package var key: String { stored.key }
  package var data: Data? { stored.data }

  @inline(__always)
  func note<Note: AnyObject>(_ type: Note.Type) -> Note? {
    for case let note as Note in notes { return note }
    return nil
  }
}

/// A new deadline for a value that is not written again.
package struct Touch: Sendable {
  let key: String
  /// The new deadline in microseconds since 1970, or nil to clear the deadline.
  let time: Int64?
}

/// Changes to users' keys that are committed atomically, provided that `conditions` hold for what readers see.
package struct Write: Sendable {
  /// The saves and removals. If two have the same key, the later one wins.
  package var changes: [Change]
  package var conditions: [StoreBatch.Condition]
  /// Changes of deadlines alone. Their keys are normalised, and none of them is also in `changes`.
  package var touches: [Touch] = []
  /// Keys that the writer found absent because their values had expired. The commit removes those values, so that a
  /// concurrent touch cannot revive one.
  var hiddenKeys: [String] = []

  package init(_ changes: [Change] = [], conditions: [StoreBatch.Condition] = []) {
    self.changes = changes
    self.conditions = conditions
  }

  package var changesAnything: Bool { !changes.isEmpty || !touches.isEmpty }

  package var onlyKey: String? { changes.count == 1 ? changes[0].key : nil }

  /// Whether the write is so small that sending it twice to a server costs little more than the extra round trip.
  var isSmall: Bool { changes.count <= 16 && changes.reduce(0) { $0 + ($1.data?.count ?? 0) } <= 256 << 10 }

  /// Validates and normalises the keys, checks the values' sizes, and keeps only the last change of each key.
  package mutating func normalise(limits: ArchiveLimits) throws {
    for index in conditions.indices { conditions[index].key = try Key.canonical(conditions[index].key) }
    var isAscending = true
    for index in changes.indices {
      let key = try Key.canonical(changes[index].key)
      try naming(key) { try limits.checkSize(changes[index].data?.count ?? 0) }
      // An ASCII key is normalised already. Skip the assignment, which would copy the array.
      if !changes[index].key.isASCII { changes[index].stored.key = key }
      isAscending = isAscending && (index == 0 || changes[index - 1].key < key)
    }
    guard !isAscending else { return }
    var seen = Set<String>(minimumCapacity: changes.count)
    changes = changes.reversed().filter { seen.insert($0.key).inserted }.reversed()
  }
}

extension Engine {
  /// Commits a normalised write. Throws `StaleRead` if `reads` are out of date.
  package func apply(_ write: Write, given reads: ReadSet = ReadSet(), under lock: WriteLock? = nil) throws {
    if write.changesAnything { try checkWritable() }
    if reads.hasRanges { try require(.exclusiveWrites, for: "a transaction that lists keys") }
    do {
      try commit(write, given: reads, under: lock)
    } catch let scan as PrecommitScan {
      try commit(write, after: scan, given: reads, under: lock)
    }
  }

  func commit(_ write: Write, given reads: ReadSet, under lock: WriteLock?) throws {
    let isWriting = write.changesAnything
    // Without the lock each key's `Summary` is read twice, once to build the batch and once to check it. So a large
    // write locks from the start.
    let readsMuch = write.changes.count >= 100 && catalogCache.lastSeen?.catalog != nil
    let locksAtOnce = isWriting && options.capacity != nil || readsMuch
    // `GuessingState` guesses that a key has no `Summary`. That would be wrong in a cache, where eviction reads
    // existing summaries.
    let mayGuess = storage.isRemote && write.isSmall && options.capacity == nil
    do {
      try commit(given: reads, under: lock, locksAtOnce: locksAtOnce, mayGuess: mayGuess, upgradesFirst: isWriting) {
        draft in
        try draft.check(write.conditions)
        if !write.touches.isEmpty { try expiry.apply(write.touches, to: draft) }
        try draft.add(write.changes)
        if !write.hiddenKeys.isEmpty { try draft.remove(write.hiddenKeys) }
      }
    } catch let refusals as Refusals {
      throw refusals.first.error
    }
  }

  /// Commits the changes that `plan` adds to a draft, together with the reserved records that follow from those
  /// changes.
  ///
  /// With `upgradesFirst`, a store of format 1 is upgraded before the plan runs. See `Storage.commit` for the other
  /// parameters.
  func commit(
    given reads: ReadSet = ReadSet(), under lock: WriteLock? = nil, locksAtOnce: Bool = false,
    mayGuess: Bool = false, upgradesFirst: Bool = true, _ plan: (Draft) throws -> Void
  ) throws {
    var lastDraft: Draft?
    defer { lastDraft?.end(isCommitted: false) }
    try storage.commit(given: reads, under: lock, locksAtOnce: locksAtOnce, mayGuess: mayGuess) { attempt in
      lastDraft.take()?.end(isCommitted: false)
      let draft = try Draft(attempt, engine: self, dependsOnRanges: reads.hasRanges)
      lastDraft = draft
      if upgradesFirst, mayNeedUpgrade(draft.catalog) {
        draft.putOff { try $0.upgradeIfNeeded() }
      } else {
        try plan(draft)
      }
      return try draft.finish()
    }
    lastDraft.take()?.end(isCommitted: true)
  }
}
