import StoreSupport

extension Archives {
  /// The keys in which one state of this store differs from one of another, in ascending order.
  ///
  /// It compares values and deadlines as readers see them, so the backends and layers may differ. Other programs' files in
  /// a folder do not count. A sealed store is compared as it was at its seal, unless the handle has `next`.
  ///
  /// - Parameters:
  ///   - other: The second store.
  ///   - progress: Is told after each step. If it throws, so does this.
  /// - Returns: Nothing if the stores hold the same.
  /// - Throws: If either store fails as a whole, or lacks a layer.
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

  /// Writes one state of the store to a new file, with its indexes and deadlines, for ``import(from:progress:)``.
  ///
  /// The file gets its name only when it is whole. That of an encrypted store is encrypted with the store's first key.
  ///
  /// - Parameters:
  ///   - path: The file to create.
  ///   - checksValues: Whether bytes that are no sound archive or property list stop the export.
  ///   - progress: Is told after each step. If it throws, so does this.
  /// - Returns: The count, and the other programs' files in the store's folder, which are not exported.
  /// - Throws: If the file exists, or if a value is damaged.
  @discardableResult
  public func export(to path: String, checksValues: Bool = true, progress: (TransferProgress) throws -> Void = { _ in })
    throws -> ExportReport
  {
    try Self.publishing(path) {
      try export(to: $0, checksValues: checksValues, overlooksSeal: false, progress: progress)
    }
  }

  /// Fills an empty store from a file that ``export(to:checksValues:progress:)`` wrote. Returns the number of values.
  ///
  /// Until the file's end has been checked, calls to the store throw `moved`. After an error or a kill, call it again: with
  /// the same export it goes on, and with another it starts afresh. An encrypted export needs a store that has its key.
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

  /// Lends a way to write to a new file, which gets its name if `export` returns.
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
