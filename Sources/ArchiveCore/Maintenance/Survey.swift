/// A pass over all values of a store that goes on past the damaged ones. It sees one state where the store can lend one.
struct Survey {
  let state: any StoreSnapshot
  private(set) var catalog = Catalog()
  var damaged: [ArchiveError] = []
  private let records: RecordKeeper

  /// Returns the damage.
  static func run(on store: GuardedStore, _ body: (inout Survey) throws -> Void) throws -> [ArchiveError] {
    try store.operations.run(.maintenance) {
      try store.admission.admitClosure {
        let records = store.records
        func survey(_ state: any StoreSnapshot) throws -> [ArchiveError] {
          var survey = Survey(state: state, records: records)
          survey.catalog = try survey.tolerating { try records.catalog(in: state).catalog } ?? Catalog()
          try body(&survey)
          return survey.damaged
        }
        return try naming(nil) {
          let unlisted = try records.store.unlistedDamage()
          return try (records.capabilities.contains(.snapshots) ? records.withSnapshot(survey) : survey(records.latest))
            + unlisted
        }
      }
    }
  }

  private init(state: any StoreSnapshot, records: RecordKeeper) { (self.state, self.records) = (state, records) }

  /// Passes on the values that can be read and pass `check`, a few megabytes at a time. `progress` counts all keys.
  mutating func forEachGroup(
    in scan: KeyScan = KeyScan(), check: (Data) throws -> Void = { _ in }, progress: (Int) -> Void = { _ in },
    _ body: (inout Survey, [StoredEntry]) throws -> Void
  ) throws {
    var (prefetch, done, state) = (Prefetch(), 0, state)
    try state.forEachPage(of: scan) { page in
      var keys = page[...]
      while let first = keys.first {
        let values = try tolerating(first) { try prefetch.values(of: keys, read: state.read) } ?? [nil]
        var sound: [StoredEntry] = []
        for (key, value) in zip(keys, values) {
          if let value, try tolerating(key, { try check(value.data) }) != nil { sound.append((key, value)) }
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

  /// Nil if this part of the store is damaged. A failure of the whole store throws.
  mutating func tolerating<Result>(_ key: String? = nil, _ read: () throws -> Result) throws -> Result? {
    do {
      return .some(try naming(key, read))
    } catch let error as ArchiveError
      where error.kind != .closed && error.kind != .conflict && (key != nil || error.isAboutValue)
    {
      if error.kind == .storage { _ = try state.keys(in: KeyScan(limit: 1)) }
      damaged.append(error)
      return nil
    }
  }
}
