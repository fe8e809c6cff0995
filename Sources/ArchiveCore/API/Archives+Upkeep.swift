extension Archives {
  /// Writes a consistent copy of the store to a new path.
  ///
  /// Values stay compressed or encrypted, so open the copy with the same layers. A backend without a backup format of
  /// its own is copied as a `file:` store.
  ///
  /// - Throws: A `conflict` error if the path already holds data, `configuration` if it looks mistyped, `unsupported`
  ///   if the store has neither backups nor snapshots, and the common errors listed under ``Archives``.
  /// - Complexity: Copies the whole store.
  public func backup(to path: String) throws { try backingUp(to: path).run() }

  /// Asynchronously writes a consistent copy of the store to a new path.
  ///
  /// Values stay compressed or encrypted, so open the copy with the same layers. A backend without a backup format of
  /// its own is copied as a `file:` store.
  ///
  /// - Throws: A `conflict` error if the path already holds data, `configuration` if it looks mistyped, `unsupported`
  ///   if the store has neither backups nor snapshots, and the common errors listed under ``Archives``. Cancelling the
  ///   task can throw `CancellationError`.
  /// - Complexity: Copies the whole store.
  public nonisolated(nonsending) func backup(to path: String) async throws { try await backingUp(to: path).run() }

  /// Returns the store's unused space to the system.
  ///
  /// - Throws: An `unsupported` error if the backend cannot compact, `conflict` if another process or an open snapshot
  ///   is in the way, `readOnly` if the store was opened read-only, and the common errors listed under ``Archives``.
  /// - Complexity: Depends on the backend. It may rewrite the whole store, and make other calls wait meanwhile.
  public func compact() throws { try compacting.run() }

  /// Asynchronously returns the store's unused space to the system.
  ///
  /// - Throws: An `unsupported` error if the backend cannot compact, `conflict` if another process or an open snapshot
  ///   is in the way, `readOnly` if the store was opened read-only, and the common errors listed under ``Archives``.
  ///   Cancelling the task can throw `CancellationError`.
  /// - Complexity: Depends on the backend. It may rewrite the whole store, and make other calls wait meanwhile.
  public nonisolated(nonsending) func compact() async throws { try await compacting.run() }

  /// Checks that every value is a valid archive or property list, and that indexes and deadlines are consistent.
  ///
  /// Other bytes are accepted if a checksum shows that they were saved that way. No model is instantiated.
  ///
  /// - Parameter progress: Called with the number of values checked so far.
  /// - Returns: A report that lists the damaged values. Damage to a value is not thrown.
  /// - Throws: A `configuration` error if the store was opened without one of its layers, and the common errors listed
  ///   under ``Archives``.
  /// - Complexity: Reads the whole store, a few megabytes at a time, and blocks the thread until it is done.
  public func verify(progress: (Int) -> Void = { _ in }) throws -> VerifyReport {
    try maintain { try $0.verify(limits: unarchiver.limits, progress: progress) }
  }

  /// Copies all undamaged values from one state of this store to another store, with their deadlines and indexes.
  ///
  /// Each value is read back after it is written. After an interruption, call this again: values that the destination
  /// already has are skipped.
  ///
  /// - Parameters:
  ///   - destination: The store to copy to. Its other keys are kept.
  ///   - overwrite: Whether to replace values that differ in the destination.
  ///   - dryRun: Whether to only report, without writing anything.
  ///   - checksValues: Whether to leave out values that are not valid archives or property lists.
  ///   - progress: Called with the number of keys done so far.
  /// - Returns: The counts, and the keys that were not copied. A damaged or refused value is listed here, not thrown.
  /// - Throws: A `conflict` error if a value reads back differently, `configuration` if this store was opened without
  ///   one of its layers, and for either store the common and write errors listed under ``Archives``.
  /// - Complexity: Reads the whole store, writes it in commits of a few megabytes, and blocks the thread until it is
  ///   done.
  public func copy(
    to destination: Archives, overwrite: Bool = false, dryRun: Bool = false, checksValues: Bool = true,
    progress: (Int) -> Void = { _ in }
  ) throws -> CopyReport {
    try maintain { source in
      try destination.store.maintaining { destination in
        let copy = Copy(from: source, to: destination, overwrites: overwrite, isDryRun: dryRun)
        return try copy.run(checkingWithin: checksValues ? unarchiver.limits : nil, progress: progress)
      }
    }
  }

  /// Stores every value again with the current layers and encryption key, and repairs damaged reserved records.
  ///
  /// Reserved records are ArchiveKit's own data, such as indexes. Other writers go on meanwhile. Values, deadlines and
  /// indexes stay the same, but revisions can change.
  ///
  /// An encrypted store is rewritten with the first encryption key that this `Archives` was given. All other keys are
  /// retired as the rewrite starts: no writer saves with them afterwards, and a writer that has only retired keys gets
  /// an `unknownKey` error.
  ///
  /// - Parameter progress: Called with the number of values rewritten so far.
  /// - Returns: A report that lists the values left as they were because they could not be read.
  /// - Throws: A `configuration` error if the URL lacks the store's `encrypted+` or `checked+`, or if zlib dictionaries
  ///   would stay unencrypted because `zlib+` comes after `encrypted+`; `unsupported` if an encrypted store has indexes
  ///   without `indexes=exposed`; and the common and write errors listed under ``Archives``.
  /// - Complexity: Reads and writes the whole store, in commits of a few megabytes.
  public func rewrite(progress: (Int) -> Void = { _ in }) throws -> RewriteReport {
    try maintain { try $0.rewrite(progress: progress) }
  }

  /// Asynchronously stores every value again with the current layers and encryption key, and repairs damaged reserved
  /// records.
  ///
  /// Reserved records are ArchiveKit's own data, such as indexes. Other writers go on meanwhile. Values, deadlines and
  /// indexes stay the same, but revisions can change.
  ///
  /// An encrypted store is rewritten with the first encryption key that this `Archives` was given. All other keys are
  /// retired as the rewrite starts: no writer saves with them afterwards, and a writer that has only retired keys gets
  /// an `unknownKey` error.
  ///
  /// The work runs on a background thread, and so does `progress`.
  ///
  /// - Parameter progress: Called with the number of values rewritten so far.
  /// - Returns: A report that lists the values left as they were because they could not be read.
  /// - Throws: A `configuration` error if the URL lacks the store's `encrypted+` or `checked+`, or if zlib dictionaries
  ///   would stay unencrypted because `zlib+` comes after `encrypted+`; `unsupported` if an encrypted store has indexes
  ///   without `indexes=exposed`; and the common and write errors listed under ``Archives``. Cancelling the task can
  ///   throw `CancellationError`, and keeps the commits made so far.
  /// - Complexity: Reads and writes the whole store, in commits of a few megabytes.
  public nonisolated(nonsending) func rewrite(progress: @escaping @Sendable (Int) -> Void = { _ in }) async throws
    -> RewriteReport
  {
    try await store.call(.maintenance) { try $0.maintaining { try $0.rewrite(progress: progress) } }.run()
  }

  package func keyUse() throws -> (counts: [String: Int], known: [String])? {
    try store.maintaining { try $0.keyUse() }
  }

  package func statistics(progress: (Int) -> Void) throws -> Statistics {
    try maintain { try $0.statistics(limits: unarchiver.limits, progress: progress) }
  }

  /// Runs long work on the whole store, and reports it as one `maintenance` operation.
  func maintain<Result>(_ work: (Engine) throws -> Result) throws -> Result {
    try store.operations.run(.maintenance) { try store.maintaining(work) }
  }

  private func backingUp(to path: String) -> Call<Void, Void> {
    store.call(.maintenance) {
      try $0.maintaining { try ExposedStore($0).backup(to: PathResolver().resolve(new: path)) }
    }
  }

  private var compacting: Call<Void, Void> {
    store.call(.maintenance) { try $0.maintaining { try ExposedStore($0).compact() } }
  }
}
