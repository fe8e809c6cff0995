@_exported import ArchiveCore

/// The error that ``StoreConformance`` and ``ModelHistory`` throw when a check fails.
///
/// Every test framework reports a thrown error, so this module need not import any of them.
public struct TestFailure: Error, Sendable, CustomStringConvertible {
  /// A description of each broken promise, or of each problem with a model.
  public let problems: [String]
  /// What the failed run of ``StoreConformance`` did and did not check, or nil if ``ModelHistory`` threw the error.
  public internal(set) var report: ConformanceReport?

  /// The problems followed by the report, as text for people.
  public var description: String { (problems + [report?.description].compactMap(\.self)).joined(separator: "\n") }
}
