extension Archives {
  /// Writes one state of the store to a new path, as it is stored. Open the copy with the same layers.
  public func backup(to path: String) throws { try backingUp(to: path).run() }

  /// Writes one state of the store to a new path, as it is stored. Open the copy with the same layers.
  public nonisolated(nonsending) func backup(to path: String) async throws { try await backingUp(to: path).run() }

  /// Gives unused space back, where the backend can.
  public func compact() throws { try compacting.run() }

  /// Gives unused space back, where the backend can.
  public nonisolated(nonsending) func compact() async throws { try await compacting.run() }

  /// Reads every value, and checks that it is a sound archive or property list. Checks indexes and deadlines too.
  ///
  /// Other bytes are sound where a checksum shows that they were saved so. No class is instantiated.
  ///
  /// - Parameter progress: Gets the number of values done so far.
  public func verify(progress: (Int) -> Void = { _ in }) throws -> VerifyReport {
    try maintain { try $0.verify(limits: unarchiver.limits, progress: progress) }
  }

  /// Copies every sound value of one state to another store, with deadlines and indexes, and reads each back.
  ///
  /// After an interruption, run it again: values that are there already are skipped.
  ///
  /// - Parameters:
  ///   - destination: The store to fill. Its other keys are kept.
  ///   - overwrite: Whether to replace values that differ.
  ///   - dryRun: Whether to report only, and write nothing.
  ///   - checksValues: Whether to leave out bytes that are no sound archive or property list.
  ///   - progress: Gets the number of keys done so far.
  /// - Returns: The counts, and the keys that were not copied.
  /// - Throws: If either store fails as a whole.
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

  /// Stores every value again under today's layers and keys, and mends damaged reserved records. Other writers go on.
  ///
  /// What loads stays the same, deadlines and indexes included. Revisions can change. From its start, no writer of an
  /// encrypted store saves under any key but this handle's first.
  ///
  /// - Parameter progress: Gets the number of values done so far.
  public func rewrite(progress: (Int) -> Void = { _ in }) throws -> RewriteReport {
    try maintain { try $0.rewrite(progress: progress) }
  }

  /// The same, with `progress` on a storage thread.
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
