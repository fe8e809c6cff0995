@_exported import ArchiveCore

/// What a check of this module found. Any test framework reports a thrown error, so none is imported.
public struct TestFailure: Error, Sendable, CustomStringConvertible {
  /// One entry for each broken promise.
  public let problems: [String]
  /// What a run of ``StoreConformance`` did check, and what it did not. Nil for other checks.
  public internal(set) var report: ConformanceReport?

  /// The problems, and then the report.
  public var description: String { (problems + [report?.description].compactMap(\.self)).joined(separator: "\n") }
}
