/// What ``Archives/verify(progress:)`` found.
public struct VerifyReport: Sendable {
  /// How many values are sound.
  public internal(set) var soundCount = 0
  /// An error for each value that is not, with its key.
  public internal(set) var damaged: [ArchiveError] = []
}

extension Archives {
  /// Reads every value, and checks that it is a sound archive or property list. Checks indexes and deadlines too.
  ///
  /// No class is instantiated.
  ///
  /// - Parameter progress: Gets the number of values done so far.
  public func verify(progress: (Int) -> Void = { _ in }) throws -> VerifyReport {
    var report = VerifyReport()
    func check(_ data: Data) throws {
      try store.limits.checkSize(data.count)
      try ArchiveGraph.check(data, limits: unarchiver.limits)
    }
    report.damaged = try Survey.run(on: store) { survey in
      try survey.forEachGroup(check: check, progress: progress) { survey, values in
        report.soundCount += values.count
        try survey.checkRecords(of: values)
      }
      for index in survey.catalog.indexes { try survey.checkEntries(of: index) }
    }
    return report
  }
}
