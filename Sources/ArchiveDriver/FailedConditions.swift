/// Why a remote store has refused a batch, with what it holds now. That spares the next attempt its reads.
///
/// It is true of one state, in which all the batch's other conditions held.
public struct FailedConditions: Error, CustomStringConvertible {
  /// The keys of all conditions that failed.
  public var keys: [String]
  /// What some of those keys hold, with nil for one that is absent. Large values may be left out.
  public var values: [String: StoredValue?]
  /// Whether one of the batch's ranges has changed.
  public var includesRange: Bool

  /// Creates the report.
  public init(keys: [String], values: [String: StoredValue?], includesRange: Bool) {
    self.keys = keys
    self.values = values
    self.includesRange = includesRange
  }

  /// Names no key and no value.
  public var description: String { "some conditions did not hold" }

  /// The error to throw, which has this report as its `underlyingError`.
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
