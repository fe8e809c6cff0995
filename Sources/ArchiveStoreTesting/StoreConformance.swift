/// Checks that a store keeps the promises of ``ArchiveStore``.
///
///     @Test func conforms() throws {
///       try StoreConformance.run { name in try MyStore(table: name) }
///     }
public enum StoreConformance {
  /// Runs the checks for all stores and for each declared capability, and throws a ``TestFailure`` that lists those which failed.
  ///
  /// - Parameters:
  ///   - isPersistent: Whether opening a name again, even while it is open, reaches the same values.
  ///   - seed: Chooses the random operations.
  ///   - open: Opens the store with a name of letters and digits. A name that is new must give an empty store.
  /// - Throws: A ``TestFailure`` if a promise is broken.
  public static func run(isPersistent: Bool = true, seed: UInt64 = 1, open: (_ name: String) throws -> any ArchiveStore)
    throws
  {
    let run = String(UInt32.random(in: 0 ... .max), radix: 36)
    var problems: [String] = []
    func check(
      _ title: String, if needed: StoreCapabilities = [],
      _ body: (any ArchiveStore, _ reopen: () throws -> any ArchiveStore) throws -> Void
    ) {
      let name = title.filter(\.isLetter) + run
      do {
        let store = try open(name)
        if store.capabilities.contains(needed) {
          try withoutActuallyEscaping(open) { open in
            try body(store) { isPersistent ? try open(name) : store }
          }
        }
        try store.close()
      } catch {
        problems.append("\(title): \(error)")
      }
    }
    check("values") { store, _ in try checkValues(store) }
    check("keys") { store, _ in try checkKeys(store) }
    check("listing") { store, _ in try checkListing(store) }
    check("conditions") { store, _ in try checkConditions(store) }
    check("random operations") { store, _ in try checkRandomOperations(store, seed: seed) }
    check("concurrent updates") { store, reopen in try checkUpdates([store, reopen()]) }
    check("concurrent batches") { store, reopen in try checkBatches([store, reopen()]) }
    if isPersistent { check("persistence", checkPersistence) }
    check("snapshots", if: .snapshots) { try checkSnapshots($0, writer: $1()) }
    check("exclusive writes", if: .exclusiveWrites) { try checkExclusiveWrites([$0, $1()]) }
    check("reserved records", if: .reservedRecords) { try checkReservedRecords($0, other: $1()) }
    check("hints", if: .hints) { try checkHints($0, writer: $1()) }
    check("backup", if: .backup) { store, _ in try checkBackup(store) }
    check("compaction", if: .compaction) { store, _ in try checkCompaction(store) }
    check("native values", if: .nativeValues) { store, _ in try checkNativeValues(store) }
    check("transactions", if: [.snapshots, .exclusiveWrites]) { try checkHistories([$0, $1()], seed: seed) }
    check("indexes and deadlines", if: .records) { store, _ in try checkIndexesAndDeadlines(store, seed: seed) }
    guard problems.isEmpty else { throw TestFailure(problems: problems) }
  }
}

extension ArchiveStore {
  func set(_ key: String, _ data: Data?) throws { try apply(StoreBatch(changes: [.init(key: key, data: data)])) }

  /// False if the batch is refused with a conflict.
  func accepts(_ batch: StoreBatch) throws -> Bool {
    do {
      try apply(batch)
      return true
    } catch let error as ArchiveError where error.kind == .conflict {
      return false
    }
  }

  /// As bytes, since `==` would accept another Unicode spelling.
  func lists(_ expected: some Sequence<String>, in range: KeyRange = KeyRange()) throws -> Bool {
    let matching = expected.filter {
      $0.utf8.starts(with: range.prefix.utf8) && range.after?.precedesInBytes($0) != false
    }
    return try keys(in: range).map { Array($0.utf8) }
      == matching.sorted { $0.precedesInBytes($1) }.prefix(range.limit).map { Array($0.utf8) }
  }
}
