/// A dictionary of what a store should hold, reserved records included.
///
/// Its methods compare a store with the dictionary, and throw a ``BrokenPromise`` at the first difference.
struct ExpectedContents: Sendable {
  private(set) var values: [String: Data] = [:]
  /// Every key that a step has named, so that comparisons also check that removed keys are absent.
  private(set) var knownKeys: Set<String> = ["never written"]

  /// Beyond this many keys only a sample is read one by one.
  private static var sampleSize: Int { 200 }

  /// Whether the values exceed 4 MiB in all. A comparison then reads them only once, since a slow store can take
  /// seconds.
  static func isLarge(_ values: [Data]) -> Bool { values.reduce(0) { $0 + $1.count } > 4 << 20 }

  subscript(key: String) -> Data? { values[key] }

  mutating func expectAbsent(unlessWritten keys: [String]) { knownKeys.formUnion(keys) }

  mutating func apply(_ changes: [StoreBatch.Change]) {
    for change in changes {
      knownKeys.insert(change.key)
      values[change.key] = change.data
    }
  }

  @discardableResult
  func read(_ key: String, in store: any ArchiveStore) throws -> StoredValue? {
    let value = try store.read(key)
    try check(value, forKey: key, from: "read")
    return value
  }

  /// Compares the store with the dictionary, through each method by which the store can be read.
  func compare(with store: any ArchiveStore) throws {
    let keys = sample
    let revisions = try keys.map { try read($0, in: store)?.revision }
    try check(store.keys(in: KeyRange()), are: sortedKeys(reserved: false), from: "keys(in:)")
    guard !Self.isLarge(Array(values.values)) else { return }
    for key in keys {
      let isPresent = values[key] != nil
      try require(store.contains(key) == isPresent, "contains(\(key.quoted)) is \(!isPresent)", methods: "contains")
    }
    if let damage = try store.unlistedDamage().first ?? store.unlistedDamageInSteps().first {
      throw BrokenPromise("a sound store reports \(damage)", methods: "unlistedDamage, unlistedDamageInSteps")
    }
    guard store.capabilities.contains(.snapshots) else { return }
    let repeating = keys + keys.prefix(5)
    try check(store.read(repeating), forKeys: repeating, from: "read of several keys", promise: .snapshots)
    try store.withSnapshot { snapshot in
      try compare(with: snapshot, providedBy: "withSnapshot", promise: .snapshots)
      try require(
        snapshot.read(keys).map { $0?.revision } == revisions, "a snapshot gives other revisions than read does",
        promise: .snapshots, methods: "read, of the store and of its snapshot")
    }
  }

  /// Compares a snapshot with the dictionary. `provider` names the method that gave the snapshot, for the report.
  func compare(with state: any StoreSnapshot, providedBy provider: String, promise: Promise) throws {
    let source = "the state that \(provider) lends"
    let keys = sample
    let repeating = keys + keys.prefix(5)
    try check(state.read(repeating), forKeys: repeating, from: "read of several keys, in \(source)", promise: promise)
    for key in keys.prefix(20) {
      try check(state.read(key), forKey: key, from: "read, in \(source)", promise: promise)
      let isPresent = values[key] != nil
      try require(
        state.contains(key) == isPresent, "contains(\(key.quoted)) is \(!isPresent)", promise: promise,
        methods: "contains, in \(source)")
    }
    for isReserved in knownKeys.contains(where: ReservedKey.contains) ? [false, true] : [false] {
      let scan = KeyScan(prefix: isReserved ? ReservedKey.prefix : "")
      // A backend or a layer may have reserved records of its own.
      let entries = try state.entries(in: scan).filter { !isReserved || knownKeys.contains($0.key) }
      let listed = try state.keys(in: scan)
      let own = listed.filter { !isReserved || knownKeys.contains($0) }
      try check(own, are: sortedKeys(reserved: isReserved), from: "keys(in:), in \(source)", promise: promise)
      try check(entries.map(\.key), are: own, from: "scan, in \(source)", promise: promise)
      try check(entries.map(\.value), forKeys: own, from: "scan, in \(source)", promise: promise)
      let count = try state.count(in: scan)
      try require(
        count == listed.count, "count gave \(count) for \(listed.count) keys", promise: promise,
        methods: "count, in \(source)")
    }
  }

  func sortedKeys(reserved isReserved: Bool) -> [String] {
    values.keys.filter { ReservedKey.contains($0) == isReserved }.sorted { $0.precedesInBytes($1) }
  }

  /// Throws unless `found` equals `keys`. It compares bytes, since `==` would accept another Unicode normalisation.
  func check(
    _ found: [String], are keys: [String], from method: String, for question: String = "all keys",
    promise: Promise? = nil
  )
    throws
  {
    guard !found.elementsEqual(keys, by: { $0.hasSameBytes(as: $1) }) else { return }
    let common = zip(found, keys).prefix { $0.hasSameBytes(as: $1) }.count
    let start = common > 2 ? "after \(common) right keys, " : ""
    let skipped = common > 2 ? common : 0
    throw BrokenPromise(
      "asked for \(question), \(method) gave \(start)\(Array(found[skipped...]).quoted) instead of \(Array(keys[skipped...]).quoted)",
      promise: promise
        ?? (found.contains(where: ReservedKey.contains) ? .reservedRecords : Set(found) == Set(keys) ? .listing : nil),
      methods: method)
  }

  private var sample: [String] {
    let keys = knownKeys.sorted()
    let distance = keys.count > Self.sampleSize ? keys.count / 40 : 1
    return stride(from: keys.count - 1, through: 0, by: -distance).map { keys[$0] }
  }

  private func check(_ found: [StoredValue?], forKeys keys: [String], from method: String, promise: Promise) throws {
    try require(
      found.count == keys.count, "\(method) gave \(found.count) values for \(keys.count) keys", promise: promise,
      methods: method)
    for (key, value) in zip(keys, found) { try check(value, forKey: key, from: method, promise: promise) }
  }

  private func check(_ found: StoredValue?, forKey key: String, from method: String, promise: Promise? = nil) throws {
    guard found?.data != values[key] else { return }
    throw BrokenPromise(
      "for \(key.quoted), \(method) gave \((found?.data).summary) instead of \(values[key].summary)", promise: promise,
      methods: promise == nil ? nil : method)
  }
}
