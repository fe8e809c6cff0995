extension Archives {
  /// Writes one state of the store to a new path, as it is stored. Open the copy with the same layers.
  public func backup(to path: String) throws { try backingUp(to: path).run() }

  /// Writes one state of the store to a new path, as it is stored. Open the copy with the same layers.
  public nonisolated(nonsending) func backup(to path: String) async throws { try await backingUp(to: path).run() }

  /// Gives unused space back, where the backend can.
  public func compact() throws { try compacting.run() }

  /// Gives unused space back, where the backend can.
  public nonisolated(nonsending) func compact() async throws { try await compacting.run() }

  private func backingUp(to path: String) -> Call<Void, Void> {
    store.call(.maintenance) { store in try store.admitting { try store.records.backup(to: path) } }
  }

  private var compacting: Call<Void, Void> {
    store.call(.maintenance) { store in try naming(nil) { try store.maintain { try $0.store.compact() } } }
  }
}
