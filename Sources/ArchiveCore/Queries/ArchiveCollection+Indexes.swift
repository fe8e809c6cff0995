extension ArchiveCollection {
  /// This collection with one more index, which its writes keep up. Nothing is stored before its first use.
  public func indexed<Key>(by index: ArchiveIndex<Value, Key>) -> ArchiveCollection {
    var collection = self
    collection.indexes = BoundIndexes((indexes?.others(than: index.name) ?? []) + [bound(index)])
    return collection
  }

  /// Builds an index now instead of on first use, or goes on with a build that was interrupted.
  ///
  /// `afresh` discards what it holds, for when another program has changed values. `progress` gets the number done.
  public func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: (Int) -> Void = { _ in }
  ) throws {
    try archives.maintain { try $0.buildIndex(bound(index).source, afresh: afresh, progress: progress) }
  }

  /// Builds an index now instead of on first use, or goes on with a build that was interrupted.
  ///
  /// `afresh` discards what it holds, for when another program has changed values. `progress` gets the number done.
  public nonisolated(nonsending) func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: @escaping @Sendable (Int) -> Void = { _ in }
  ) async throws {
    let source = bound(index).source
    try await archives.store.call(.maintenance) { store in
      try store.maintaining { try $0.buildIndex(source, afresh: afresh, progress: progress) }
    }.run()
  }

  /// Removes an index from the store. A program that still uses it builds it again.
  public func dropIndex(named name: String) throws { try dropping(name).run() }

  /// Removes an index from the store. A program that still uses it builds it again.
  public nonisolated(nonsending) func dropIndex(named name: String) async throws { try await dropping(name).run() }

  private func bound<Key>(_ index: ArchiveIndex<Value, Key>) -> BoundIndex<Value> { index.bound(to: self) }

  private func dropping(_ name: String) -> Call<Void, Void> {
    archives.store.call(.maintenance) { [prefix] in try $0.maintaining { try $0.dropIndex(named: name, of: prefix) } }
  }
}
