import StoreSupport

extension Archives {
  /// Compares this store with another, and returns the keys whose values or deadlines differ, in ascending order.
  ///
  /// It compares one state of each store as readers see it, so the backends and layers may differ. Other programs'
  /// files in a folder are ignored. A store that has been moved is compared as it was when the move finished, unless it
  /// was opened with `next`.
  ///
  /// - Parameters:
  ///   - other: The store to compare with.
  ///   - progress: Called after each step. If it throws, the work stops and the error is rethrown.
  /// - Returns: The differences, which is an empty array if the stores hold the same.
  /// - Throws: A `configuration` error if a store was opened without one of its layers, and for either store the common
  ///   errors listed under ``Archives``.
  /// - Complexity: Reads every value of both stores, and blocks the thread until it is done.
  public func differences(from other: Archives, progress: (TransferProgress) throws -> Void = { _ in }) throws
    -> [StoreDifference]
  {
    try maintain(reportingTo: progress) { first, progress in
      try other.store.maintaining { second in
        try Comparison.differences(
          between: store.follower.hasNext ? first : first.overlookingSeal(),
          and: other.store.follower.hasNext ? second : second.overlookingSeal(), progress: progress)
      }
    }
  }

  /// Writes one state of the store, with its indexes and deadlines, to a new file that ``import(from:progress:)``
  /// reads.
  ///
  /// The file appears at `path` only once it is complete. The export of an encrypted store is encrypted too, with the
  /// store's first encryption key.
  ///
  /// - Parameters:
  ///   - path: The file to create.
  ///   - checksValues: Whether to stop at a value that is not a valid archive or property list.
  ///   - progress: Called after each step. If it throws, the work stops and the error is rethrown.
  /// - Returns: The number of values exported, and the other programs' files in the store's folder, which are left out.
  /// - Throws: A `conflict` error if the file exists, `configuration` if the path looks mistyped, the error of the
  ///   first damaged value (usually `corrupt`), and the common errors listed under ``Archives``.
  /// - Complexity: Reads every value, a few megabytes at a time, and blocks the thread until it is done.
  @discardableResult
  public func export(to path: String, checksValues: Bool = true, progress: (TransferProgress) throws -> Void = { _ in })
    throws -> ExportReport
  {
    try Self.publishing(path) {
      try export(to: $0, checksValues: checksValues, overlooksSeal: false, progress: progress)
    }
  }

  /// Fills an empty store from a file that ``export(to:checksValues:progress:)`` wrote.
  ///
  /// Until the import has checked the end of the file, other calls to the store throw `moved`. After an error or a
  /// crash, call this again: with the same export it resumes, and with a different one it starts over.
  ///
  /// - Parameters:
  ///   - path: The export to read. An encrypted export needs a store that has its encryption key.
  ///   - progress: Called after each step. If it throws, the work stops and the error is rethrown.
  /// - Returns: The number of values in the export.
  /// - Throws: A `configuration` error if the store is not empty, is a cache, or is not encrypted while the export is;
  ///   `corrupt` if the file is damaged or cut short; `tooNew` if it has a later format; `conflict` if another import
  ///   is running; `unsupported` if the store cannot keep reserved records; and the common and write errors listed
  ///   under ``Archives``.
  /// - Complexity: Writes every value, in commits of a few megabytes, and blocks the thread until it is done.
  @discardableResult
  public func `import`(from path: String, progress: (TransferProgress) throws -> Void = { _ in }) throws -> Int {
    try self.import(from: OpenFile(existing: PathResolver().resolve(new: path)), progress: progress)
  }

  package func export(
    to output: @escaping (Data) throws -> Void, checksValues: Bool, overlooksSeal: Bool,
    progress: (TransferProgress) throws -> Void
  ) throws -> ExportReport {
    try maintain(reportingTo: progress) { engine, progress in
      try (overlooksSeal ? engine.overlookingSeal() : engine)
        .export(to: output, limits: unarchiver.limits, checksValues: checksValues, progress: progress)
    }
  }

  package func `import`(from file: borrowing OpenFile, progress: (TransferProgress) throws -> Void) throws -> Int {
    let descriptor = file.descriptor
    return try maintain(reportingTo: progress) { engine, progress in
      var work = try Import(into: engine) { try OpenFile.read(upTo: $0, from: descriptor, named: "the export") }
      return try work.run(progress: progress)
    }
  }

  private func maintain<Result>(
    reportingTo progress: ProgressHandler, _ work: (Engine, ProgressHandler) throws -> Result
  )
    throws -> Result
  {
    try reporting(to: progress) { progress in try maintain { try work($0, progress) } }
  }

  /// Calls `export` with a function that appends to a temporary file, and gives that file the name `path` if `export`
  /// succeeds.
  package static func publishing(_ path: String, _ export: (@escaping (Data) throws -> Void) throws -> ExportReport)
    throws
    -> ExportReport
  {
    var report = ExportReport()
    try Files.publish(PathResolver().resolve(new: path)) { file, _ in
      let descriptor = file.descriptor
      report = try export { try OpenFile.write($0, to: descriptor, named: path) }
    }
    return report
  }
}
