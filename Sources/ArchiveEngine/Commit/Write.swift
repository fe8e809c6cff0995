import StoreSupport

/// A write or removal of one key, with notes for the maintainers, such as its deadline.
package struct Change: Sendable {
  package var stored: StoreBatch.Change
  /// Each maintainer picks out those of its own type.
  package var notes: [any AnyObject & Sendable] = []
  /// Whether this only stores a value in another form, and so is no use of it.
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
  /// In microseconds since 1970. Nil clears it.
  let time: Int64?
}

/// Changes to users' keys that are made together, if some conditions hold for what readers see.
package struct Write: Sendable {
  /// Of two changes to one key, the later one counts.
  package var changes: [Change]
  package var conditions: [StoreBatch.Condition]
  /// Their keys are normalised, and none is among those of the changes.
  package var touches: [Touch] = []
  /// Hidden values that the write has taken for absent. They go with it, so that no touch which is under way revives one.
  var hiddenKeys: [String] = []

  package init(_ changes: [Change] = [], conditions: [StoreBatch.Condition] = []) {
    self.changes = changes
    self.conditions = conditions
  }

  package var changesAnything: Bool { !changes.isEmpty || !touches.isEmpty }

  package var onlyKey: String? { changes.count == 1 ? changes[0].key : nil }

  /// Whether sending it twice costs little more than a round trip.
  var isSmall: Bool { changes.count <= 16 && changes.reduce(0) { $0 + ($1.data?.count ?? 0) } <= 256 << 10 }

  /// Brings the keys into the form that backends get, and leaves one change for each.
  package mutating func normalise(limits: ArchiveLimits) throws {
    for index in conditions.indices { conditions[index].key = try Key.canonical(conditions[index].key) }
    var isAscending = true
    for index in changes.indices {
      let key = try Key.canonical(changes[index].key)
      try naming(key) { try limits.checkSize(changes[index].data?.count ?? 0) }
      // Most keys are in that form already, and changing one copies the array.
      if !changes[index].key.isASCII { changes[index].stored.key = key }
      isAscending = isAscending && (index == 0 || changes[index - 1].key < key)
    }
    guard !isAscending else { return }
    var seen = Set<String>(minimumCapacity: changes.count)
    changes = changes.reversed().filter { seen.insert($0.key).inserted }.reversed()
  }
}

extension Engine {
  /// Commits a normalised write. Throws a stale read if `reads` no longer hold.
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
    // Without the lock, each summary is read twice: to plan, and to check that it still holds.
    let readsMuch = write.changes.count >= 100 && catalogCache.lastSeen?.catalog != nil
    let locksAtOnce = isWriting && options.capacity != nil || readsMuch
    // Eviction reads the summaries of other keys, which do exist.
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

  /// Commits what `plan` puts into a draft, with all that the maintainers add. See `Storage.commit`.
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
