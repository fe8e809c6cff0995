extension Archives {
  /// Frees the space of expired values, which writes also do as they go by. Returns how many it removed.
  @discardableResult
  public func removeExpired() throws -> Int { try sweeping.run() }

  /// Frees the space of expired values, which writes also do as they go by. Returns how many it removed.
  @discardableResult
  public nonisolated(nonsending) func removeExpired() async throws -> Int { try await sweeping.run() }

  /// Replaces the clock by which values expire, for all copies of this value. For tests.
  public func setClock(_ now: @escaping @Sendable () -> Date) {
    store.records.clock.withLock { $0 = Callback(call: now) }
    Observers.noteWrite()
  }

  private var sweeping: Call<Int, Int> {
    store.call(.maintenance) { try $0.maintain { try $0.removeExpired(atMost: .max) } }
  }
}
