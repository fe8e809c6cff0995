/// A view of a state in which expired values are absent. Reserved records are passed through unchanged.
///
/// Only a read reveals whether the store has reserved records, and so possibly deadlines. While the store seems to have
/// none, each method reads first and then checks `mayHoldRecords` again.
///
/// The catalog says whether there are deadlines. Reading it also checks that the store has not moved.
final class UnexpiredState: StateView {
  let stored: any StoreSnapshot
  private let expiry: Expiry
  private let storage: Storage
  /// The time that deadlines are compared with. It is read once, so that no value expires between two reads.
  private lazy var now = expiry.now
  private var passedDeadlines: PassedDeadlines?
  private var catalogCheck = CatalogCheck.unneeded
  /// The keys that were asked for by name and reported absent, although their expired values are still stored.
  private(set) var keysFoundExpired = Set<String>()

  /// What a search of the `Timeline` for passed deadlines has found.
  private enum PassedDeadlines {
    /// The keys of all expired values.
    case few([String])
    /// There were more expired values than the search lists, or the catalog is unreadable or of format 1.
    case many
  }

  /// Whether the catalog still has to be read, to check that the store has not moved.
  private enum CatalogCheck {
    /// Nothing has been read.
    case unneeded
    /// Something has been read, but not the catalog.
    case due
    case done
  }

  /// The most expired keys to list. Beyond this it is quicker to check each key that is read. Writes remove expired
  /// values, so there are seldom so many.
  private static var maxListedKeys: Int { 2000 }

  init(_ stored: any StoreSnapshot, expiry: Expiry, storage: Storage) {
    self.stored = stored
    self.expiry = expiry
    self.storage = storage
  }

  /// Throws `moved` if the reads so far came from a store that has moved, even if a caller has caught that error
  /// before.
  func confirmStoreIsInUse() throws {
    guard catalogCheck == .due, storage.mayHaveMoved else { return }
    _ = try readCatalog()
  }

  func read(_ key: String) throws -> StoredValue? {
    noteRead()
    if ReservedKey.contains(key) { return try stored.read(key) }
    if !storage.mayHoldRecords {
      let value = try stored.read(key)
      if !storage.mayHoldRecords { return value }
    }
    return try read([key])[0]
  }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    guard !keys.isEmpty else { return [] }
    noteRead()
    if keys.allSatisfy(ReservedKey.contains) { return try stored.read(keys) }
    if !storage.mayHoldRecords {
      let values = try stored.read(keys)
      if !storage.mayHoldRecords { return values }
    }
    do {
      if let values = try readWithDeadlines(keys) { return values }
    } catch let error as ArchiveError where error.isAboutValue || error.kind == .configuration {
      // A value or a reserved record is unreadable. `readSlowly` reads the keys one by one, and finds out whether that
      // matters.
    }
    return try stored is LatestState ? storage.reading { try readSlowly(keys, in: $0) } : readSlowly(keys, in: stored)
  }

  /// Reads the values in one call to the store, together with each key's `Summary` if the cached catalog has deadlines,
  /// and usually with the catalog. Returns nil if those do not show which values have expired.
  private func readWithDeadlines(_ keys: [String]) throws -> [StoredValue?]? {
    let expected = expiry.catalogCache.lastSeen?.catalog
    let readsSummaries = expected?.hasDeadlines == true && expected?.isCurrent == true
    // A store never loses `hasDeadlines` or the current format. So when reading the latest state, the catalog is only
    // needed if the store may have moved.
    let knowsCatalog = readsSummaries && stored is LatestState && !storage.mayHaveMoved
    let readsCatalog = !knowsCatalog
    var names: [String] = []
    names.reserveCapacity(keys.count * (readsSummaries ? 2 : 1) + 1)
    names += keys
    // A reserved key has no `Summary`, so repeat the key itself. Each summary is then `keys.count` places after its
    // key.
    if readsSummaries { for key in keys { names.append(ReservedKey.contains(key) ? key : Summary.family[key]) } }
    if readsCatalog { names.append(Catalog.key) }
    var values = try stored.read(names)
    if readsCatalog {
      let catalog = try expiry.catalogCache.catalog(from: values.removeLast(), in: stored)
      catalogCheck = .done
      guard catalog?.hasDeadlines != true || readsSummaries && catalog?.isCurrent == true else { return nil }
    } else if storage.mayHaveMoved {
      return nil
    }
    guard readsSummaries else { return values }
    for index in keys.indices where values[index] != nil && !ReservedKey.contains(keys[index]) {
      guard let record = values[keys.count + index] else { continue }
      guard let summary = Summary(record.data) else { return nil }
      if let memory = storage.memory, keys.count == 1, stored is LatestState, let revision = values[index]?.revision {
        memory.note(HandleMemory.Load(revision: revision, summary: record), ofKey: keys[index])
      }
      guard summary.deadline ?? .max <= now else { continue }
      values[index] = nil
      keysFoundExpired.insert(keys[index])
    }
    values.removeLast(keys.count)
    return values
  }

  /// Reads the deadlines and the values separately. An expired value is absent, even if it is damaged.
  private func readSlowly(_ keys: [String], in state: any StoreSnapshot) throws -> [StoredValue?] {
    let expired = try expired(among: keys.filter { !ReservedKey.contains($0) }, in: state)
    keysFoundExpired.formUnion(expired)
    return try state.readEach(keys).map { expired.contains($0.key) ? nil : try $0.value }
  }

  func contains(_ key: String) throws -> Bool {
    noteRead()
    if storage.isRemote, storage.mayHoldRecords { stored.prefetch(keys: [Catalog.key, Summary.family[key]]) }
    guard try stored.contains(key) else { return false }
    guard storage.mayHoldRecords, !ReservedKey.contains(key), try unexpired(among: [key]).isEmpty else { return true }
    keysFoundExpired.insert(key)
    return false
  }

  func keys(in scan: KeyScan) throws -> [String] {
    noteRead()
    prefetchLookForExpiredValues()
    let firstPage = try stored.keys(in: scan)
    guard let last = firstPage.last, try hasExpired(in: scan) else { return firstPage }
    var keys = try unexpired(among: firstPage)
    guard firstPage.count == scan.limit else { return keys }
    var rest = scan
    rest.limit = .max
    var cursor = Cursor(rest)
    cursor.advance(past: last)
    while keys.count < scan.limit, let page = try cursor.nextKeys(in: stored, atMost: max(scan.limit, 200)) {
      keys += try unexpired(among: page)
    }
    return Array(keys.prefix(scan.limit))
  }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    noteRead()
    prefetchLookForExpiredValues(with: [scan])
    guard try !hasExpired(in: scan) else { return try scanSkippingExpired(scan, visit: visit) }
    var isChecked = passedDeadlines != nil || scan.isReserved
    var mustRestart = false
    // The scan's first value can reveal that the store has reserved records. If so, start again and check deadlines.
    try stored.scan(scan) { key, value in
      mustRestart = !isChecked && storage.mayHoldRecords
      isChecked = true
      return try !mustRestart && visit(key, value)
    }
    if mustRestart { try self.scan(scan, visit: visit) }
  }

  func count(in scan: KeyScan) throws -> Int {
    noteRead()
    prefetchLookForExpiredValues()
    let count = scan.limit == 0 ? 0 : try stored.count(in: scan)
    guard count > 0 else { return 0 }
    guard let hidden = try listHiddenKeys(in: scan) else { return try countKeyByKey(in: scan) }
    return try count - hidden.count(where: stored.contains)
  }

  func listHiddenKeys(in scan: KeyScan) throws -> [String]? {
    noteRead()
    prefetchLookForExpiredValues()
    guard try hasExpired(in: scan) else { return [] }
    return try keysWithPassedDeadlines().map { try expired(among: $0.filter(scan.contains), in: stored).sorted() }
  }

  /// Returns the keys whose deadlines have passed. Nil if there are too many, or if the catalog is unreadable or of
  /// format 1.
  private func keysWithPassedDeadlines() throws -> [String]? {
    if case .few(let keys) = passedDeadlines { return keys }
    guard try readCatalog()?.isCurrent == true else { return nil }
    let records = try stored.keys(in: Expiry.timeline.through(now).limited(to: Self.maxListedKeys))
    return records.count < Self.maxListedKeys ? records.map { Expiry.timeline.timeAndKey(of: $0).key } : nil
  }

  private func scanSkippingExpired(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    var all = scan
    all.limit = .max
    var cursor = Cursor(all)
    var wanted = scan.limit
    var stepSize = min(wanted, 500)
    while wanted > 0, let items = try cursor.nextScanned(in: stored, atMost: stepSize) {
      let expired = try expired(among: items.map(\.key), in: stored)
      for item in items where wanted > 0 && !expired.contains(item.key) {
        guard let value = try item.value else { continue }
        guard try visit(item.key, value) else { return }
        wanted -= 1
      }
      stepSize = min(stepSize * 2, 500)
    }
  }

  /// Whether any value in `scan` may have expired. A result of true can be wrong, but false cannot.
  private func hasExpired(in scan: KeyScan) throws -> Bool {
    guard !scan.isReserved, storage.mayHoldRecords else { return false }
    passedDeadlines = try passedDeadlines ?? lookForPassedDeadlines()
    guard case .few(let keys) = passedDeadlines else { return true }
    return keys.contains(where: scan.contains)
  }

  /// The scan that looks for passed deadlines. On a remote store it lists up to 200, since knowing the keys saves round
  /// trips. A local store only needs to know whether there are any.
  private var firstPassedDeadlines: KeyScan { Expiry.timeline.through(now).limited(to: storage.isRemote ? 200 : 1) }

  /// Prefetches the reads of `lookForPassedDeadlines()`, so that they share a round trip with the listing or scan that
  /// needs them.
  private func prefetchLookForExpiredValues(with scans: [KeyScan] = []) {
    guard storage.isRemote, storage.mayHoldRecords, passedDeadlines == nil else { return }
    let hasDeadlines = expiry.catalogCache.lastSeen?.catalog?.hasDeadlines != false
    stored.prefetch(keys: [Catalog.key], listings: hasDeadlines ? [firstPassedDeadlines] : [], scans: scans)
  }

  private func lookForPassedDeadlines() throws -> PassedDeadlines {
    let catalog = try readCatalog()
    guard catalog?.hasDeadlines != false else { return .few([]) }
    guard catalog?.isCurrent == true else { return .many }
    let scan = firstPassedDeadlines
    let records = try stored.keys(in: scan)
    return records.count < scan.limit ? .few(records.map { Expiry.timeline.timeAndKey(of: $0).key }) : .many
  }

  private func unexpired(among keys: [String]) throws -> [String] {
    let expired = try expired(among: keys, in: stored)
    return keys.filter { !expired.contains($0) }
  }

  private func expired(among keys: [String], in state: any StoreSnapshot) throws -> Set<String> {
    let expired = try expiry.expired(among: keys, at: now, in: state)
    // `Expiry.expired` has read the catalog, unless there were no keys.
    if !keys.isEmpty { catalogCheck = .done }
    return expired
  }

  private func readCatalog() throws -> Catalog? {
    let catalog = try expiry.catalogCache.readableCatalog(in: stored)
    catalogCheck = .done
    return catalog
  }

  private func noteRead() {
    guard catalogCheck == .unneeded else { return }
    catalogCheck = .due
    if storage.isRemote, storage.mayHaveMoved { stored.prefetch(keys: [Catalog.key]) }
  }
}
