/// A remote store's report of which conditions of a batch failed, and what those keys hold now.
///
/// The current values let ArchiveKit retry without the round trip of reading those keys. The report must describe a
/// single state of the store, in which all the batch's other conditions held.
public struct FailedConditions: Error, CustomStringConvertible {
  /// The keys of all conditions that failed.
  public var keys: [String]
  /// The current values of some or all of ``keys``, with nil for an absent key. Large values may be left out.
  public var values: [String: StoredValue?]
  /// Whether one of the batch's range conditions failed.
  public var includesRange: Bool

  /// Creates the report.
  public init(keys: [String], values: [String: StoredValue?], includesRange: Bool) {
    self.keys = keys
    self.values = values
    self.includesRange = includesRange
  }

  /// A fixed text that reveals no key and no value.
  public var description: String { "some conditions did not hold" }

  /// Returns the `conflict` error to throw for `batch`, with this report as its `underlyingError`.
  public func conflict(in batch: StoreBatch) -> ArchiveError {
    let failedKeys = Set(keys)
    let first = batch.conditions.first { failedKeys.contains($0.key) }
    var error = first?.conflict ?? ArchiveError(.conflict, "a range has changed since it was listed")
    error.underlyingError = self
    return error
  }
}

extension ArchiveError {
  package var failedConditions: FailedConditions? { underlyingError as? FailedConditions }
}
