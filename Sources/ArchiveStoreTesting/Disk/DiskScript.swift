/// The fixed steps during which `DiskChecks` simulates crashes and failures: a first write, batches, single changes, an
/// exclusive write and a compaction.
struct DiskScript {
  typealias Contents = [String: Data]

  let steps: [Step]

  init(for capabilities: StoreCapabilities) {
    let records = capabilities.sampleRecords
    // The values are longer than two pages, so that a write can be torn.
    func batch(_ number: UInt64, setting keys: [String], removing removed: [String] = [], exclusively: Bool = false)
      -> Step
    {
      let changes = keys.map {
        StoreBatch.Change(key: $0, data: Data(noise: ReservedKey.contains($0) ? 20 : 9000, seed: number))
      }
      return .write(
        Step.Write(
          changes: changes + removed.map { .init(key: $0, data: nil) },
          isExclusive: exclusively && capabilities.contains(.exclusiveWrites)))
    }
    let compaction: [Step] = capabilities.contains(.compaction) ? [.compact(via: .first)] : []
    steps =
      [
        batch(1, setting: ["a", "b/c", "d"]), batch(2, setting: ["a"]),
        batch(3, setting: ["e"] + records, removing: ["d"]), batch(4, setting: ["a", "d"], exclusively: true),
        batch(5, setting: [], removing: ["b/c"]),
      ] + compaction + [batch(6, setting: ["f"])]
  }

  func perform(_ position: Int, on store: WatchedStore) throws {
    guard case .write(let write) = steps[position] else {
      try store.compact()
      return
    }
    try store.apply(StoreBatch(changes: write.changes), exclusively: write.isExclusive)
  }

  /// Returns what a store holds if only the steps at `positions` take effect.
  func contents(after positions: some Sequence<Int>) -> Contents {
    var contents = Contents()
    for change in positions.flatMap(changes) { contents[change.key] = change.data }
    return contents
  }

  /// Lists a store, and reads each key that is listed or that the script names.
  func read(_ store: WatchedStore) throws -> Contents {
    let listed = try store.keys(in: KeyRange())
    var contents = Contents()
    for key in Set(listed + steps.indices.flatMap(changes).map(\.key)).sorted() {
      contents[key] = try store.read(key)?.data
    }
    let present = contents.keys.filter { !ReservedKey.contains($0) }.sorted()
    try require(listed == present, "the store lists \(listed.quoted), and has values for \(present.quoted)")
    return contents
  }

  /// Opens the store at `site`, and checks that it holds one of `states`, accepts a write, and keeps both when
  /// reopened.
  ///
  /// It closes the store afterwards. `wanted` describes the states in words, for the report.
  func checkRecovers(at site: Site, to states: [Contents], wanted: String, compacts: Bool = false, in trial: Trial)
    throws
  {
    // These copies never suffer a crash, so syncs would only cost time.
    let options = ["durability": "relaxed"]
    let store = try trial.open(site, options: options)
    var contents = try read(store)
    try require(states.contains(contents), "the store holds \(describe(contents)), instead of \(wanted)")
    try store.set("later", Data([1]))
    if compacts {
      trial.note("write, and compact")
      try store.compact()
    }
    try store.close()
    contents["later"] = Data([1])
    let reopened = try trial.open(site, options: options)
    let found = try read(reopened)
    try require(found == contents, "after one more write and reopening, the store holds \(describe(found))")
    try reopened.close()
  }

  /// Checks that the store holds one of `states` when it is opened with `readonly=true`, and so may not repair
  /// anything.
  func checkReadsAsItIs(at site: Site, states: [Contents], wanted: String, in trial: Trial) throws {
    guard let folder = site.folder, let fingerprint = changes(0).first?.data?.prefix(16) else { return }
    try FolderListing.checkUnchanged(FolderListing.files(holding: fingerprint, in: folder), in: folder) {
      let store = try trial.open(site, options: ["readonly": "true"])
      let contents = try read(store)
      try require(
        states.contains(contents), "with readonly=true, the store holds \(describe(contents)), instead of \(wanted)")
      try store.close()
    }
  }

  /// Throws ``NotChecked`` unless a copy of a closed store's folder holds what all steps have written.
  func checkIsPortable(copy site: Site, in trial: Trial) throws {
    let error = thrownError {
      try checkRecovers(at: site, to: [contents(after: steps.indices)], wanted: "the same", in: trial)
    }
    guard let error else { return }
    let reason = (error as? BrokenPromise)?.finding ?? "\(error)"
    throw NotChecked("a copy of {folder} does not open as the same store (\(reason))")
  }

  /// Says for each key which step has written its value.
  func describe(_ contents: Contents) -> String {
    let parts = contents.sorted { $0.key < $1.key }.map { key, data in
      let position = steps.indices.first { changes($0).contains { $0.key == key && $0.data == data } }
      return key.quoted + (position.map { " from step \($0 + 1)" } ?? " with \(Optional(data).summary)")
    }
    return parts.isEmpty ? "nothing" : parts.joined(separator: ", ")
  }

  private func changes(_ position: Int) -> [StoreBatch.Change] {
    guard case .write(let write) = steps[position] else { return [] }
    return write.changes
  }
}
