import StoreSupport

/// Turns a store's values and reserved records into the changes that reproduce them in another store or in an export.
struct ContentReader {
  /// The result of reading one group of items.
  struct Reading {
    /// One change for each item. An item that is absent, damaged or left behind becomes a removal.
    var changes: [StoreBatch.Change] = []
    /// An error for each value or reserved record that cannot be transferred.
    var obstacles: [ArchiveError] = []
    /// Other programs' files in the source's folder.
    var leftBehind: [String] = []
  }

  let source: Engine
  /// The store that the changes are for. Nil for an export or a comparison.
  let destination: Engine?
  /// The limits within which a value has to parse as an archive or property list. See `Engine.checkIsSound`.
  let limits: ArchiveLimits
  /// Whether values are checked. If not, any readable bytes are transferred, but other programs' files are still left
  /// behind.
  let checksValues: Bool

  func read(_ items: [Cursor.Item], from state: any StoreSnapshot) throws -> Reading {
    let inspection = Inspection(state, engine: source)
    var reading = Reading()
    reading.changes.reserveCapacity(items.count)
    for item in items {
      guard let entry = try inspection.soundEntry(of: item, check: check) else {
        reading.changes.append(StoreBatch.Change(key: item.key, data: nil))
        continue
      }
      let change = try change(for: entry)
      if let refusal = try destination?.refusal(of: change) { reading.obstacles.append(refusal) }
      reading.changes.append(change)
    }
    // Damage to an expired value is no obstacle, since that value is absent for every reader.
    let damagedKeys = inspection.damaged.compactMap(\.key).filter { !ReservedKey.contains($0) }
    let hidden = try source.hidden(among: damagedKeys, in: state)
    reading.obstacles += inspection.damaged.filter { !hidden.contains($0.key ?? "") }.map(withRemedy)
    reading.leftBehind = inspection.skipped
    return reading
  }

  /// Calls `body` with all reserved records and values in ascending order, a few megabytes at a time. If `state` is
  /// nil, each step reads its own snapshot.
  func readAll(in state: (any StoreSnapshot)?, progress: ProgressHandler, _ body: (Reading) throws -> Void) throws {
    func withState<Result>(_ work: (any StoreSnapshot) throws -> Result) throws -> Result {
      try state.map(work) ?? source.storage.reading(work)
    }
    let recordScans = source.storage.keepsRecords ? Contents.recordScansOfAnyFormat : []
    for (stage, scans) in [(TransferProgress.Stage.records, recordScans), (.values, [KeyScan()])] {
      let total = try withState { try $0.count(in: scans) }
      var doneCount = 0
      for var rest in scans {
        while true {
          let reading = try withState { try read($0.firstItems(of: rest, count: 2000).items, from: $0) }
          guard let last = reading.changes.last else { break }
          try StoreCall.checkCancellation()
          try body(reading)
          rest.resume(after: last.key.utf8, count: 0)
          doneCount += reading.changes.count
          try progress(TransferProgress(stage, done: doneCount, of: total))
        }
      }
    }
  }

  private func check(_ entry: StoredEntry) throws {
    guard !ReservedKey.contains(entry.key) else { return }
    try source.options.limits.checkSize(entry.value.data.count)
    // A value that matches its checksum is exactly as the store encoded it, so it need not be parsed.
    guard Checksum.tag(of: entry.value.data) == nil else { return }
    guard try checksValues || source.ownership(ofKey: entry.key) == .other else { return }
    try source.checkIsSound(entry, limits: limits)
  }

  private func change(for entry: StoredEntry) throws -> StoreBatch.Change {
    guard !ReservedKey.contains(entry.key) else { return StoreBatch.Change(key: entry.key, data: entry.value.data) }
    var change = try StoreBatch.Change(
      copying: entry, from: source.storage.capabilities, to: destination?.storage.capabilities ?? [])
    change.isForeign = try destination?.layers.folder != nil && !source.isOwn(entry.key)
    return change
  }

  private func withRemedy(_ damage: ArchiveError) -> ArchiveError {
    guard damage.kind == .corrupt else { return damage }
    var error = damage
    error.remedy =
      ReservedKey.contains(damage.key ?? "")
      ? "Rewrite the store, which mends that."
      : "Save or remove the key. To carry its bytes as they are, pass --unchecked or checksValues: false."
    return error
  }
}

extension Engine {
  /// Returns a `limit` error if the value is too large for this store, and otherwise nil.
  func refusal(of change: StoreBatch.Change) throws -> ArchiveError? {
    guard let data = change.data, !ReservedKey.contains(change.key) else { return nil }
    // A layer can add a few bytes. Measuring that means encoding the value, so do it only near the limit.
    let isNearLimit = data.count + data.count / 64 + 256 > options.limits.maxSize
    let size = isNearLimit ? try layers.largestSize(of: data, forKey: change.key) : data.count
    guard size > options.limits.maxSize else { return nil }
    return ArchiveError(
      .limit, "the value takes \(size) bytes, and the destination holds at most \(options.limits.maxSize)",
      remedy: "Raise the destination's max_size, or remove the key.", key: change.key)
  }

  /// Throws if a transfer would miss or misread some of the store's values. Returns the names of the items in its
  /// folder that are not keys, such as subfolders and links.
  func checkCanBeCarried() throws -> [String] {
    if let damage = try storage.store.unlistedDamageInSteps().first { throw damage }
    try layers.checkIsComplete()
    try storage.reading(layers.checkNeedsNoDictionaries)
    return try layers.folder?.unlistedItems() ?? []
  }
}
