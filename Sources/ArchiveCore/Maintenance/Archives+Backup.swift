extension Archives {
  /// Writes a consistent copy of the store to a new path, where the backend can.
  public func backup(to path: String) throws { try backingUp(to: path).run() }

  /// Writes a consistent copy of the store to a new path, where the backend can.
  public nonisolated(nonsending) func backup(to path: String) async throws { try await backingUp(to: path).run() }

  /// Gives unused space back, where the backend can.
  public func compact() throws { try compacting.run() }

  /// Gives unused space back, where the backend can.
  public nonisolated(nonsending) func compact() async throws { try await compacting.run() }

  private func backingUp(to path: String) -> Call<Void, Void> {
    store.call(.maintenance) { store in try store.admitting { try store.records.store.backup(to: path) } }
  }

  private var compacting: Call<Void, Void> {
    store.call(.maintenance) { store in try naming(nil) { try store.maintain { try $0.store.compact() } } }
  }
}
