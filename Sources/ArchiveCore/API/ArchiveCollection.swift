/// A named group of values of one type in a store, with keys of its own.
///
/// Get one from ``Archives/collection(_:of:)``. In the store, a value's key is `name:key`. A collection can also have
/// indexes (see ``ArchiveIndex``) and be queried (see ``ArchiveQuery``). Its calls block, throw and cost as those of
/// ``Archives`` do.
public struct ArchiveCollection<Value>: Sendable {
  var archives: Archives
  let prefix: String
  let type: Value.Type
  var indexes: BoundIndexes<Value>?

  init(name: String, of type: Value.Type, archives: Archives) {
    self.type = type
    self.archives = archives
    // Colons in the name are percent-encoded, so that no collection's keys start with another collection's prefix.
    prefix = name.composed.unicodeScalars.map { $0 == "%" ? "%25" : $0 == ":" ? "%3A" : String($0) }.joined() + ":"
  }

  /// Returns the key under which the store holds a key of this collection.
  ///
  /// Use it with calls that only ``Archives`` has, such as registering a fallback or loading the raw bytes.
  ///
  /// - Throws: An `invalidKey` error if `key` is empty.
  public func storeKey(for key: String) throws -> String {
    // With the collection's prefix in front, an empty key would pass as valid, so let `Key.canonical` reject it here.
    try prefix + (key.isEmpty ? Key.canonical(key) : key)
  }

  /// Loads the value under a key of the collection, or returns nil if the key has no value and no fallback.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func load(forKey key: String) throws -> Value? {
    try archives.load(type, forKey: storeKey(for: key))
  }

  /// Asynchronously loads the value under a key of the collection, or returns nil if the key has no value and no
  /// fallback.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: One read, and decoding one value.
  public nonisolated(nonsending) func load(forKey key: String) async throws -> Value? {
    try await archives.load(type, forKey: storeKey(for: key))
  }

  /// Loads the values under several keys of the collection, all from one state of the store.
  ///
  /// Keys that have no value and no fallback are left out of the result.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``.
  /// - Complexity: Reads and decodes one value for each key, and holds them all in memory.
  public func load(forKeys keys: [String]) throws -> [String: Value] {
    try archives.loading(type, forKeys: keys.map(storeKey)).then(byOwnKey).run()
  }

  /// Asynchronously loads the values under several keys of the collection, all from one state of the store.
  ///
  /// Keys that have no value and no fallback are left out of the result.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: Reads and decodes one value for each key, and holds them all in memory.
  public nonisolated(nonsending) func load(forKeys keys: [String]) async throws -> [String: Value] {
    try await archives.loading(type, forKeys: keys.map(storeKey)).then(byOwnKey).run()
  }

  /// Loads a value of the collection together with its revision, or returns nil if the key has no value.
  ///
  /// Pass the revision to ``WriteCondition/unchanged(since:)`` to write only if the value has not changed. Fallbacks
  /// are ignored.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func loadWithRevision(forKey key: String) throws -> (value: Value, revision: Revision)? {
    try archives.loadingWithRevision(type, forKey: storeKey(for: key)).run()
  }

  /// Asynchronously loads a value of the collection together with its revision, or returns nil if the key has no value.
  ///
  /// Pass the revision to ``WriteCondition/unchanged(since:)`` to write only if the value has not changed. Fallbacks
  /// are ignored.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: One read, and decoding one value.
  public nonisolated(nonsending) func loadWithRevision(forKey key: String) async throws -> (
    value: Value, revision: Revision
  )? { try await archives.loadingWithRevision(type, forKey: storeKey(for: key)).run() }

  /// Returns whether the collection has a value under a key.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: One lookup. The value is not decoded.
  public func contains(key: String) throws -> Bool { try archives.finding(storeKey(for: key)).run() }

  /// Asynchronously returns whether the collection has a value under a key.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: One lookup. The value is not decoded.
  public nonisolated(nonsending) func contains(key: String) async throws -> Bool {
    try await archives.finding(storeKey(for: key)).run()
  }

  /// Returns up to `limit` of the collection's keys that start with `prefix`, in the order of their UTF-8 bytes.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: Linear in the number of keys returned, except on a backend that has to sort all its keys. No values
  ///   are decoded.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try listing(prefix: prefix, after: after, limit: limit).run()
  }

  /// Asynchronously returns up to `limit` of the collection's keys that start with `prefix`, in the order of their
  /// UTF-8 bytes.
  ///
  /// To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Linear in the number of keys returned, except on a backend that has to sort all its keys. No values
  ///   are decoded.
  public nonisolated(nonsending) func keys(prefix: String = "", after: String? = nil, limit: Int = .max) async throws
    -> [String]
  { try await listing(prefix: prefix, after: after, limit: limit).run() }

  /// Returns the number of the collection's keys that start with `prefix`.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: Up to linear in the number of keys counted. No values are decoded.
  public func count(prefix: String = "") throws -> Int { try archives.counting(prefix: self.prefix + prefix).run() }

  /// Asynchronously returns the number of the collection's keys that start with `prefix`.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Up to linear in the number of keys counted. No values are decoded.
  public nonisolated(nonsending) func count(prefix: String = "") async throws -> Int {
    try await archives.counting(prefix: self.prefix + prefix).run()
  }

  /// Loads the collection's keys that start with `prefix`, with their values, in key order.
  ///
  /// All entries come from one state of the store. To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Also `invalidKey` if `after` is a position
  ///   from a query.
  /// - Complexity: Reads and decodes up to `limit` values, and holds them all in memory.
  public func entries(prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false) throws
    -> [ArchiveEntry<Value>]
  {
    try scanning(KeyScan.page(in: self.prefix, prefix: prefix, after: after, limit: limit, descending: descending))
      .run()
  }

  /// Asynchronously loads the collection's keys that start with `prefix`, with their values, in key order.
  ///
  /// All entries come from one state of the store. To get the next page, pass the last key as `after`.
  ///
  /// - Throws: The common and decoding errors listed under ``Archives``. Also `invalidKey` if `after` is a position
  ///   from a query. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Reads and decodes up to `limit` values, and holds them all in memory.
  public nonisolated(nonsending) func entries(
    prefix: String = "", after: String? = nil, limit: Int = .max, descending: Bool = false
  ) async throws -> [ArchiveEntry<Value>] {
    try await scanning(
      KeyScan.page(in: self.prefix, prefix: prefix, after: after, limit: limit, descending: descending)
    ).run()
  }

  /// Removes the collection's prefix from a store key.
  func ownKey(_ storeKey: String) -> String { storeKey.droppingBytes(prefix.utf8.count) }

  func byOwnKey(_ values: [String: Value]) -> [String: Value] {
    Dictionary(values.map { (ownKey($0), $1) }) { first, _ in first }
  }

  /// Throws a `configuration` error unless this collection came from `archives` or one of its copies.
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
