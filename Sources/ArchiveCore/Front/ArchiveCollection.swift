/// The values of one type under one name. In the store, their keys are `name:key`.
public struct ArchiveCollection<Value>: Sendable {
  let archives: Archives
  private let prefix: String

  init(name: String, archives: Archives) {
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
  public func load(forKey key: String) throws -> Value? { try archives.load(Value.self, forKey: storeKey(for: key)) }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``.
  public func loadWithRevision(forKey key: String) throws -> (value: Value, revision: Revision)? {
    try archives.loadWithRevision(Value.self, forKey: storeKey(for: key))
  }

  /// Whether a value is stored under a key.
  public func contains(key: String) throws -> Bool { try archives.contains(key: storeKey(for: key)) }

  /// Saves a value.
  public func save(_ value: Value, forKey key: String, if condition: WriteCondition? = nil) throws {
    try archives.save(value, forKey: storeKey(for: key), if: condition)
  }

  /// Replaces a value with one computed from it, atomically. `transform` may run more than once.
  @discardableResult
  public func update(forKey key: String, _ transform: (Value?) throws -> Value) throws -> Value {
    try archives.update(Value.self, forKey: storeKey(for: key), transform)
  }

  /// Removes a key, if it is there.
  public func remove(forKey key: String, if condition: WriteCondition? = nil) throws {
    try archives.remove(forKey: storeKey(for: key), if: condition)
  }

  /// Removes all values of the collection in one batch.
  public func removeAll() throws { try archives.removeAll(prefix: prefix) }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public func keys(prefix: String = "", after: String? = nil, limit: Int = .max) throws -> [String] {
    try archives.keys(prefix: self.prefix + prefix, after: after.map { self.prefix + $0 }, limit: limit).map(ownKey)
  }

  /// Visits each value in key order, one in memory at a time. It is no snapshot: `body` may change the store.
  public func forEach(_ body: (_ key: String, _ value: Value) throws -> Void) throws {
    try archives.store.forEachPage(prefix: prefix) { page in
      for key in page {
        if let stored = try archives.loadWithRevision(Value.self, forKey: key) { try body(ownKey(key), stored.value) }
      }
    }
  }

  private func ownKey(_ storeKey: String) -> String {
    String(decoding: storeKey.utf8.dropFirst(prefix.utf8.count), as: UTF8.self)
  }
}

extension ArchiveCollection {
  /// The value under a key, or nil.
  public nonisolated(nonsending) func load(forKey key: String) async throws -> Value? {
    try await archives.load(Value.self, forKey: storeKey(for: key))
  }

  /// The stored value with the revision for ``WriteCondition/unchanged(since:)``.
  public nonisolated(nonsending) func loadWithRevision(forKey key: String) async throws -> (
    value: Value, revision: Revision
  )? {
    try await archives.loadWithRevision(Value.self, forKey: storeKey(for: key))
  }

  /// Whether a value is stored under a key.
  public nonisolated(nonsending) func contains(key: String) async throws -> Bool {
    try await archives.contains(key: storeKey(for: key))
  }

  /// Saves a value.
  public nonisolated(nonsending) func save(_ value: Value, forKey key: String, if condition: WriteCondition? = nil)
    async throws
  {
    try await archives.save(value, forKey: storeKey(for: key), if: condition)
  }

  /// Replaces a value with one computed from it, atomically. `transform` may run more than once.
  @discardableResult
  public nonisolated(nonsending) func update(forKey key: String, _ transform: (Value?) throws -> Value) async throws
    -> Value
  {
    try await archives.update(Value.self, forKey: storeKey(for: key), transform)
  }

  /// Removes a key, if it is there.
  public nonisolated(nonsending) func remove(forKey key: String, if condition: WriteCondition? = nil) async throws {
    try await archives.remove(forKey: storeKey(for: key), if: condition)
  }

  /// Removes all values of the collection in one batch.
  public nonisolated(nonsending) func removeAll() async throws { try await archives.removeAll(prefix: prefix) }

  /// Keys in the order of their UTF-8 bytes. For the next page, pass the last key as `after`.
  public nonisolated(nonsending) func keys(prefix: String = "", after: String? = nil, limit: Int = .max) async throws
    -> [String]
  {
    try await archives.keys(prefix: self.prefix + prefix, after: after.map { self.prefix + $0 }, limit: limit).map(
      ownKey)
  }

  /// Visits each value in key order, one in memory at a time. It is no snapshot: `body` may change the store.
  public nonisolated(nonsending) func forEach(_ body: (_ key: String, _ value: Value) throws -> Void) async throws {
    // Without this overload, a closure that never waits would select the blocking form.
    try await forEach { key, value async throws in try body(key, value) }
  }

  /// The same, with a body that may wait.
  public nonisolated(nonsending) func forEach(
    _ body: nonisolated(nonsending) (_ key: String, _ value: Value) async throws -> Void
  ) async throws {
    var after: String?
    repeat {
      let page = try await keys(after: after, limit: GuardedStore.pageSize)
      for key in page {
        if let stored = try await archives.loadWithRevision(Value.self, forKey: prefix + key) {
          try await body(key, stored.value)
        }
      }
      after = page.count < GuardedStore.pageSize ? nil : page.last
    } while after != nil
  }
}
