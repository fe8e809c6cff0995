extension ArchiveCollection {
  /// Returns a copy of this collection whose writes also maintain `index`.
  ///
  /// This does not access the store. The index is built on first use, or by `buildIndex`. It replaces any index of the
  /// same name in the copy.
  public func indexed<Key>(by index: ArchiveIndex<Value, Key>) -> ArchiveCollection {
    var collection = self
    collection.indexes = BoundIndexes((indexes?.others(than: index.name) ?? []) + [bound(index)])
    return collection
  }

  /// Builds an index now instead of on first use, or resumes a build that was interrupted.
  ///
  /// The build works in short commits while other writers go on.
  ///
  /// - Parameters:
  ///   - index: The index to build. It replaces any other version of it in the store.
  ///   - afresh: Whether to discard the existing entries first. Use this if a program has changed values without
  ///     ArchiveKit.
  ///   - progress: Called with the number of values indexed so far.
  /// - Throws: A `conflict` error if the index is unique and records already share a value; `configuration` if its
  ///   uniqueness has changed but its version has not; `unsupported` if the store cannot keep indexes, or is encrypted
  ///   without `indexes=exposed`; and the common and write errors listed under ``Archives``.
  /// - Complexity: Decodes every value of the collection that is not indexed yet.
  public func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: (Int) -> Void = { _ in }
  ) throws {
    try archives.maintain { try $0.buildIndex(bound(index).source, afresh: afresh, progress: progress) }
  }

  /// Asynchronously builds an index now instead of on first use, or resumes a build that was interrupted.
  ///
  /// The build works in short commits while other writers go on.
  ///
  /// It runs on a background thread, and so does `progress`. Values are decoded on the calling task.
  ///
  /// - Parameters:
  ///   - index: The index to build. It replaces any other version of it in the store.
  ///   - afresh: Whether to discard the existing entries first. Use this if a program has changed values without
  ///     ArchiveKit.
  ///   - progress: Called with the number of values indexed so far.
  /// - Throws: A `conflict` error if the index is unique and records already share a value; `configuration` if its
  ///   uniqueness has changed but its version has not; `unsupported` if the store cannot keep indexes, or is encrypted
  ///   without `indexes=exposed`; and the common and write errors listed under ``Archives``. Cancelling the task can
  ///   throw `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Decodes every value of the collection that is not indexed yet.
  public nonisolated(nonsending) func buildIndex<Key>(
    _ index: ArchiveIndex<Value, Key>, afresh: Bool = false, progress: @escaping @Sendable (Int) -> Void = { _ in }
  ) async throws {
    let source = bound(index).source
    try await archives.store.call(.maintenance) { store in
      try store.maintaining { try $0.buildIndex(source, afresh: afresh, progress: progress) }
    }.run()
  }

  /// Removes an index and its entries from the store.
  ///
  /// A program that still uses the index builds it again. Dropping an index that does not exist is not an error.
  ///
  /// - Throws: The common and write errors listed under ``Archives``.
  /// - Complexity: Linear in the size of the collection, in short commits. No values are decoded.
  public func dropIndex(named name: String) throws { try dropping(name).run() }

  /// Asynchronously removes an index and its entries from the store.
  ///
  /// A program that still uses the index builds it again. Dropping an index that does not exist is not an error.
  ///
  /// - Throws: The common and write errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Linear in the size of the collection, in short commits. No values are decoded.
  public nonisolated(nonsending) func dropIndex(named name: String) async throws { try await dropping(name).run() }

  private func bound<Key>(_ index: ArchiveIndex<Value, Key>) -> BoundIndex<Value> { index.bound(to: self) }

  private func dropping(_ name: String) -> Call<Void, Void> {
    archives.store.call(.maintenance) { [prefix] in try $0.maintaining { try $0.dropIndex(named: name, of: prefix) } }
  }
}
