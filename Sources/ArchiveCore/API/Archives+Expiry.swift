extension Archives {
  /// Gives a value a new lifetime from now, or with nil an endless one. The value is not written again.
  ///
  /// Returns false, and changes nothing, if the key has no value. A lifetime that is not positive removes the value.
  @discardableResult
  public func touch(forKey key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try touching(key, expiresIn: lifetime).run()
  }

  /// Gives a value a new lifetime from now, or with nil an endless one. The value is not written again.
  ///
  /// Returns false, and changes nothing, if the key has no value. A lifetime that is not positive removes the value.
  @discardableResult
  public nonisolated(nonsending) func touch(forKey key: String, expiresIn lifetime: Duration?) async throws -> Bool {
    try await touching(key, expiresIn: lifetime).run()
  }

  /// When a key's value expires. Nil if it never does, or if there is none.
  public func deadline(forKey key: String) throws -> Date? { try findingDeadline(of: key).run() }

  /// When a key's value expires. Nil if it never does, or if there is none.
  public nonisolated(nonsending) func deadline(forKey key: String) async throws -> Date? {
    try await findingDeadline(of: key).run()
  }

  /// Frees the space of expired values, which writes also do as they go by. Returns how many it removed.
  @discardableResult
  public func removeExpired() throws -> Int { try sweeping.run() }

  /// Frees the space of expired values, which writes also do as they go by. Returns how many it removed.
  @discardableResult
  public nonisolated(nonsending) func removeExpired() async throws -> Int { try await sweeping.run() }

  /// Replaces the clock by which values expire, for all copies of this value. For tests.
  public func setClock(_ now: @escaping @Sendable () -> Date) {
    store.follower.setClock(now)
    // What observers see may have changed.
    store.runtime.noteCommit()
  }

  private var sweeping: Call<Int, Int> { store.call(.maintenance) { try $0.maintaining { try $0.removeExpired() } } }

  private func touching(_ key: String, expiresIn lifetime: Duration?) -> Call<Bool, Bool> {
    store.call(.write) { store in
      try store.admitting(key) { try $0.touch(Key.canonical(key), expiresIn: lifetime) }
    }
  }

  private func findingDeadline(of key: String) -> Call<Date?, Date?> {
    store.call(.read) { store in
      try store.admitting(key) { engine in
        let key = try Key.canonical(key)
        return try engine.reading { try engine.deadline(ofKey: key, in: $0) }.map(Date.init(deadline:))
      }
    }
  }
}

extension ArchiveCollection {
  /// Gives a value a new lifetime from now, or with nil an endless one. False if the key has no value.
  @discardableResult
  public func touch(forKey key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try archives.touch(forKey: storeKey(for: key), expiresIn: lifetime)
  }

  /// Gives a value a new lifetime from now, or with nil an endless one. False if the key has no value.
  @discardableResult
  public nonisolated(nonsending) func touch(forKey key: String, expiresIn lifetime: Duration?) async throws -> Bool {
    try await archives.touch(forKey: storeKey(for: key), expiresIn: lifetime)
  }

  /// When a key's value expires. Nil if it never does, or if there is none.
  public func deadline(forKey key: String) throws -> Date? { try archives.deadline(forKey: storeKey(for: key)) }

  /// When a key's value expires. Nil if it never does, or if there is none.
  public nonisolated(nonsending) func deadline(forKey key: String) async throws -> Date? {
    try await archives.deadline(forKey: storeKey(for: key))
  }
}

extension ArchiveSnapshot {
  /// When a key's value expires. Nil if it never does, or if there is none.
  public func deadline(forKey key: String) throws -> Date? {
    try withState(key) { state in
      let key = try Key.canonical(key)
      guard let transaction = state as? Transaction else {
        return try engine.deadline(ofKey: key, in: state)
      }
      return try transaction.deadline(ofKey: key)
    }.map(Date.init(deadline:))
  }

  /// When a value of a collection expires. Nil if it never does, or if there is none.
  public func deadline<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws -> Date? {
    try deadline(forKey: archives.storeKey(for: key, in: collection))
  }
}

extension Date {
  fileprivate init(deadline microseconds: Int64) { self.init(timeIntervalSince1970: Double(microseconds) / 1e6) }
}
