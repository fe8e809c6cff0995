extension Archives {
  /// Frees the space of expired values, which writes also do as they go by. Returns how many it removed.
  @discardableResult
  public func removeExpired() throws -> Int { try sweeping.run() }

  /// Frees the space of expired values, which writes also do as they go by. Returns how many it removed.
  @discardableResult
  public nonisolated(nonsending) func removeExpired() async throws -> Int { try await sweeping.run() }

  /// Replaces the clock by which values expire, for all copies of this value. For tests.
  public func setClock(_ now: @escaping @Sendable () -> Date) {
    store.engine.expiry.setClock(now)
    // What observers see may have changed.
    store.runtime.noteCommit()
  }

  private var sweeping: Call<Int, Int> { store.call(.maintenance) { try $0.maintaining { try $0.removeExpired() } } }
}
