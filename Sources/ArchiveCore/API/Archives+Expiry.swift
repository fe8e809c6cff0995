extension Archives {
  /// Gives a value a new lifetime, without writing the value again.
  ///
  /// The new lifetime counts from now. With nil the value never expires, and a lifetime of zero or less removes it.
  ///
  /// - Returns: False if the key has no value or has already expired, in which case nothing changes.
  /// - Throws: An `unsupported` error if the store cannot keep deadlines, and the common and write errors listed under
  ///   ``Archives``.
  /// - Complexity: One read and one commit.
  @discardableResult
  public func touch(forKey key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try touching(key, expiresIn: lifetime).run()
  }

  /// Asynchronously gives a value a new lifetime, without writing the value again.
  ///
  /// The new lifetime counts from now. With nil the value never expires, and a lifetime of zero or less removes it.
  ///
  /// - Returns: False if the key has no value or has already expired, in which case nothing changes.
  /// - Throws: An `unsupported` error if the store cannot keep deadlines, and the common and write errors listed under
  ///   ``Archives``. Cancelling the task can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: One read and one commit.
  @discardableResult
  public nonisolated(nonsending) func touch(forKey key: String, expiresIn lifetime: Duration?) async throws -> Bool {
    try await touching(key, expiresIn: lifetime).run()
  }

  /// Returns the time at which a key's value expires, or nil if it never expires or the key has no value.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: Looks up the key and its deadline. The value is not decoded.
  public func deadline(forKey key: String) throws -> Date? { try findingDeadline(of: key).run() }

  /// Asynchronously returns the time at which a key's value expires, or nil if it never expires or the key has no
  /// value.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Looks up the key and its deadline. The value is not decoded.
  public nonisolated(nonsending) func deadline(forKey key: String) async throws -> Date? {
    try await findingDeadline(of: key).run()
  }

  /// Frees the space of all expired values, and returns how many it removed.
  ///
  /// Calling this is optional: expired values are already hidden from readers, and writes remove them a few at a time.
  ///
  /// - Throws: The common and write errors listed under ``Archives``.
  /// - Complexity: One commit for each 1,000 expired values.
  @discardableResult
  public func removeExpired() throws -> Int { try sweeping.run() }

  /// Asynchronously frees the space of all expired values, and returns how many it removed.
  ///
  /// Calling this is optional: expired values are already hidden from readers, and writes remove them a few at a time.
  ///
  /// - Throws: The common and write errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`, and keeps the commits made so far.
  /// - Complexity: One commit for each 1,000 expired values.
  @discardableResult
  public nonisolated(nonsending) func removeExpired() async throws -> Int { try await sweeping.run() }

  /// Replaces the clock that decides when values expire, so that tests need not wait.
  ///
  /// The clock applies to all copies of this value.
  public func setClock(_ now: @escaping @Sendable () -> Date) {
    store.follower.setClock(now)
    // Wake the observers as a commit would, since the new clock can hide or reveal values.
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
  /// Gives a value of the collection a new lifetime, without writing the value again.
  ///
  /// The new lifetime counts from now. With nil the value never expires, and a lifetime of zero or less removes it.
  ///
  /// - Returns: False if the key has no value or has already expired, in which case nothing changes.
  /// - Throws: An `unsupported` error if the store cannot keep deadlines, and the common and write errors listed under
  ///   ``Archives``.
  /// - Complexity: One read and one commit.
  @discardableResult
  public func touch(forKey key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try archives.touch(forKey: storeKey(for: key), expiresIn: lifetime)
  }

  /// Asynchronously gives a value of the collection a new lifetime, without writing the value again.
  ///
  /// The new lifetime counts from now. With nil the value never expires, and a lifetime of zero or less removes it.
  ///
  /// - Returns: False if the key has no value or has already expired, in which case nothing changes.
  /// - Throws: An `unsupported` error if the store cannot keep deadlines, and the common and write errors listed under
  ///   ``Archives``. Cancelling the task can throw `CancellationError`, in which case nothing was written.
  /// - Complexity: One read and one commit.
  @discardableResult
  public nonisolated(nonsending) func touch(forKey key: String, expiresIn lifetime: Duration?) async throws -> Bool {
    try await archives.touch(forKey: storeKey(for: key), expiresIn: lifetime)
  }

  /// Returns the time at which a value of the collection expires, or nil if it never expires or the key has no value.
  ///
  /// - Throws: The common errors listed under ``Archives``.
  /// - Complexity: Looks up the key and its deadline. The value is not decoded.
  public func deadline(forKey key: String) throws -> Date? { try archives.deadline(forKey: storeKey(for: key)) }

  /// Asynchronously returns the time at which a value of the collection expires, or nil if it never expires or the key
  /// has no value.
  ///
  /// - Throws: The common errors listed under ``Archives``. Cancelling the task can throw `CancellationError`.
  /// - Complexity: Looks up the key and its deadline. The value is not decoded.
  public nonisolated(nonsending) func deadline(forKey key: String) async throws -> Date? {
    try await archives.deadline(forKey: storeKey(for: key))
  }
}

extension ArchiveSnapshot {
  /// Returns the time at which a key's value expires, or nil if it never expires or the key has no value.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: Looks up the key and its deadline. The value is not decoded.
  public func deadline(forKey key: String) throws -> Date? {
    try withState(key) { state in
      let key = try Key.canonical(key)
      guard let transaction = state as? Transaction else {
        return try engine.deadline(ofKey: key, in: state)
      }
      return try transaction.deadline(ofKey: key)
    }.map(Date.init(deadline:))
  }

  /// Returns the time at which a value of a collection expires, or nil if it never expires or the key has no value.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``.
  /// - Complexity: Looks up the key and its deadline. The value is not decoded.
  public func deadline<Value>(forKey key: String, in collection: ArchiveCollection<Value>) throws -> Date? {
    try deadline(forKey: archives.storeKey(for: key, in: collection))
  }
}

extension Date {
  fileprivate init(deadline microseconds: Int64) { self.init(timeIntervalSince1970: Double(microseconds) / 1e6) }
}
