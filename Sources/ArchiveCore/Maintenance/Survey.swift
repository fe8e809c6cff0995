/// A pass over all values of a store that goes on past the damaged ones. It sees one state where the store can lend one.
struct Survey {
  /// What a pass could not use.
  struct Findings {
    let damaged: [ArchiveError]
    /// The names of what other programs keep in the store's folder.
    let skipped: [String]
  }

  let state: any StoreSnapshot
  let records: RecordKeeper
  private(set) var catalog = Catalog()
  var damaged: [ArchiveError] = []
  private var skipped: [String] = []

  static func run(on store: GuardedStore, _ body: (inout Survey) throws -> Void) throws -> Findings {
    try store.operations.run(.maintenance) {
      try store.admission.admitClosure {
        try naming(nil) {
          let records = store.records
          let unlistedDamage = try records.store.unlistedDamage()
          let unlistedItems = try records.lineage.folder?.unlistedItems() ?? []
          func survey(_ state: any StoreSnapshot) throws -> Findings {
            var survey = Survey(state: state, records: records)
            survey.catalog = try survey.tolerating { try records.catalog(in: state).catalog } ?? Catalog()
            try body(&survey)
            return Findings(
              damaged: survey.damaged + unlistedDamage, skipped: (survey.skipped + unlistedItems).sorted())
          }
          return try records.capabilities.contains(.snapshots) ? records.withSnapshot(survey) : survey(records.latest)
        }
      }
    }
  }

  private init(state: any StoreSnapshot, records: RecordKeeper) {
    self.state = state
    self.records = records
  }

  /// Passes on the values that can be read and pass `check`, a few megabytes at a time. `progress` counts all keys.
  mutating func forEachGroup(
    in scan: KeyScan = KeyScan(), check: (StoredEntry) throws -> Void = { _ in }, progress: (Int) -> Void = { _ in },
    _ body: (inout Survey, [StoredEntry]) throws -> Void
  ) throws {
    var (prefetch, done, state) = (Prefetch(), 0, state)
    try state.forEachPage(of: scan) { page in
      var keys = page[...]
      while let first = keys.first {
        let values = try tolerating(first) { try prefetch.values(of: keys, read: state.read) } ?? [nil]
        var sound: [StoredEntry] = []
        for (key, value) in zip(keys, values) {
          if let value, try tolerating(key, { try check((key, value)) }) != nil { sound.append((key, value)) }
        }
        try body(&self, sound)
        for _ in values {
          done += 1
          progress(done)
        }
        keys = keys.dropFirst(values.count)
      }
      return true
    }
  }

  /// Nil if this part of the store is damaged, or is another program's file. Any other failure throws.
  mutating func tolerating<Result>(_ key: String? = nil, _ read: () throws -> Result) throws -> Result? {
    do {
      do {
        return .some(try naming(key, read))
      } catch let error as ArchiveError where error.kind == .storage {
        // A failure that passes says nothing about the value.
        return .some(try naming(key, read))
      }
    } catch let error as ArchiveError where ![.closed, .conflict, .configuration].contains(error.kind) {
      let isUnreadableDisk = error.isErrno(EIO)
      if let key, !isUnreadableDisk, try records.ownership(ofKey: key) == .other {
        skipped.append(key)
        return nil
      }
      guard error.isAboutValue || key != nil && (error.kind != .storage || isUnreadableDisk) else { throw error }
      // If the whole disk has failed, so does this.
      if isUnreadableDisk { _ = try state.keys(in: KeyScan(limit: 1)) }
      damaged.append(error)
      return nil
    }
  }
}
