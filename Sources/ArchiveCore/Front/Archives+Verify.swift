/// What ``Archives/verify(progress:)`` found.
public struct VerifyReport: Sendable {
  /// How many values are sound.
  public internal(set) var soundCount = 0
  /// An error for each value that is not, with its key.
  public internal(set) var damaged: [ArchiveError] = []
}

extension Archives {
  /// Reads every value, and checks that it is a sound archive or property list. No class is instantiated.
  ///
  /// - Parameter progress: Gets the number of values done so far.
  public func verify(progress: (Int) -> Void = { _ in }) throws -> VerifyReport {
    var report = VerifyReport()
    try store.forEachPage(prefix: "") { page in
      for key in page {
        let data = try data(forKey: key, damaged: &report.damaged) {
          try ArchiveGraph.check($0, limits: unarchiver.limits)
        }
        if data != nil { report.soundCount += 1 }
        progress(report.soundCount + report.damaged.count)
      }
    }
    report.damaged += try store.unlistedDamage()
    return report
  }

  /// Nil if the value is gone, damaged or fails the check. A failure of the whole store throws.
  func data(forKey key: String, damaged: inout [ArchiveError], check: (Data) throws -> Void) throws -> Data? {
    do {
      guard let data = try loadData(forKey: key) else { return nil }
      try naming(key) { try check(data) }
      return data
    } catch let error as ArchiveError where error.kind != .closed {
      if error.kind == .storage { _ = try keys(limit: 1) }
      damaged.append(error)
      return nil
    }
  }
}
