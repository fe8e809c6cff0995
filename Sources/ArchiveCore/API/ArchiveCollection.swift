/// The values of one type under one name. In the store, their keys are `name:key`.
public struct ArchiveCollection<Value>: Sendable {
  var archives: Archives
  let prefix: String
  let type: Value.Type
  var indexes: BoundIndexes<Value>?

  init(name: String, of type: Value.Type, archives: Archives) {
    self.type = type
    self.archives = archives
    // Escaped, so that no collection's keys start with another's prefix.
    prefix = name.composed.unicodeScalars.map { $0 == "%" ? "%25" : $0 == ":" ? "%3A" : String($0) }.joined() + ":"
  }

  /// The key in the store, for fallbacks and for reading the bytes.
  public func storeKey(for key: String) throws -> String {
    // With the prefix, an empty key would pass the store's check.
    try prefix + (key.isEmpty ? Key.canonical(key) : key)
  }

  /// The value under a key, or nil.
  public func load(forKey key: String) throws -> Value? {
    try archives.load(type, forKey: storeKey(for: key))
  }

  /// The value under a key, or nil.
  public nonisolated(nonsending) func load(forKey key: String) async throws -> Value? {
    try await archives.load(type, forKey: storeKey(for: key))
  }

  /// The values under some keys, all from one state. Keys without a value are left out.
  public func load(forKeys keys: [String]) throws -> [String: Value] {
    try archives.loading(type, forKeys: keys.map(storeKey)).then(byOwnKey).run()
  }

  /// The values under some keys, all from one state. Keys without a value are left out.
  public nonisolated(nonsending) func load(forKeys keys: [String]) async throws -> [String: Value] {
    try await archives.loading(type, forKeys: keys.map(storeKey)).then(byOwnKey).run()
  }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``.
  public func loadWithRevision(forKey key: String) throws -> (value: Value, revision: Revision)? {
    try archives.loadingWithRevision(type, forKey: storeKey(for: key)).run()
  }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``.
  public nonisolated(nonsending) func loadWithRevision(forKey key: String) async throws -> (
    value: Value, revision: Revision
  )? { try await archives.loadingWithRevision(type, forKey: storeKey(for: key)).run() }

  /// Whether a value is stored under a key.
  public func contains(key: String) throws -> Bool { try archives.finding(storeKey(for: key)).run() }

  /// Whether a value is stored under a key.
  public nonisolated(nonsending) func contains(key: String) async throws -> Bool {
    try await archives.finding(storeKey(for: key)).run()
  }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try listing(prefix: prefix, after: after, limit: limit).run()
  }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public nonisolated(nonsending) func keys(prefix: String = "", after: String? = nil, limit: Int = .max) async throws
    -> [String]
  { try await listing(prefix: prefix, after: after, limit: limit).run() }

  /// The number of keys that start with `prefix`.
  public func count(prefix: String = "") throws -> Int { try archives.counting(prefix: self.prefix + prefix).run() }

  /// The number of keys that start with `prefix`.
  public nonisolated(nonsending) func count(prefix: String = "") async throws -> Int {
    try await archives.counting(prefix: self.prefix + prefix).run()
  }

  /// Keys with their values, in key order and all from one state. For the next page, pass the last key as `after`.
  public func entries(prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false) throws
    -> [ArchiveEntry<Value>]
  {
    try scanning(KeyScan.page(in: self.prefix, prefix: prefix, after: after, limit: limit, descending: descending))
      .run()
  }

  /// Keys with their values, in key order and all from one state. For the next page, pass the last key as `after`.
  public nonisolated(nonsending) func entries(
    prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await scanning(
      KeyScan.page(in: self.prefix, prefix: prefix, after: after, limit: limit, descending: descending)
    ).run()
  }

  func ownKey(_ storeKey: String) -> String { storeKey.droppingBytes(prefix.utf8.count) }

  func byOwnKey(_ values: [String: Value]) -> [String: Value] {
    Dictionary(values.map { (ownKey($0), $1) }) { first, _ in first }
  }

  /// Throws unless this is a collection of the store that a batch or a snapshot is of.
  func checkIsOf(_ archives: Archives) throws {
    guard self.archives.store === archives.store else {
      throw ArchiveError(
        .configuration, "the collection is from another Archives",
        remedy: "Get both from one Archives, or from its copies.")
    }
  }

  func checked(in archives: Archives) throws -> Self {
    try checkIsOf(archives)
    return self
  }

  private func listing(prefix: String, after: String?, limit: Int) -> Call<[String], [String]> {
    archives.listing(prefix: self.prefix + prefix, after: after.map { self.prefix + $0 }, limit: limit).then {
      $0.map(ownKey)
    }
  }

  private func scanning(_ scan: KeyScan) -> Call<[StoredEntry], [ArchiveEntry<Value>]> {
    archives.scanning(type, scan, dropping: prefix)
  }
}
