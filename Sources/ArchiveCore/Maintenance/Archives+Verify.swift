/// What ``Archives/verify(progress:)`` found.
public struct VerifyReport: Sendable {
  /// How many values are sound.
  public internal(set) var soundCount = 0
  /// An error for each value that is not, with its key.
  public internal(set) var damaged: [ArchiveError] = []
  /// The names of what other programs keep in the store's folder: their files, subfolders and links.
  public internal(set) var skipped: [String] = []
}

extension Archives {
  /// Reads every value, and checks that it is a sound archive or property list. Checks indexes and deadlines too.
  ///
  /// Other bytes are sound where a checksum shows that they were saved so. No class is instantiated.
  ///
  /// - Parameter progress: Gets the number of values done so far.
  public func verify(progress: (Int) -> Void = { _ in }) throws -> VerifyReport {
    var report = VerifyReport()
    func check(_ entry: StoredEntry) throws {
      try store.limits.checkSize(entry.value.data.count)
      try store.records.checkIsSound(entry, limits: unarchiver.limits)
    }
    let findings = try Survey.run(on: store) { survey in
      try survey.records.checkHasAllLayers()
      try survey.forEachGroup(check: check, progress: progress) { survey, values in
        report.soundCount += values.count
        try survey.checkRecords(of: values)
      }
      try survey.checkPassedDeadlines()
      for index in survey.catalog.indexes { try survey.checkEntries(of: index) }
    }
    report.damaged = findings.damaged
    report.skipped = findings.skipped
    return report
  }
}
