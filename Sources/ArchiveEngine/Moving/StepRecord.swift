/// A reserved record in a move's source that names the active run, and counts the steps written to the destination.
///
/// A run records each step after reading from the source and before writing to the destination, or, with writers locked
/// out, in the commit that ends the lock. So a source with that count has everything that was copied, and a lower count
/// shows that it was restored from a backup or lost commits.
///
/// The commit that finishes a move is conditional on this record too, so a run that wakes from a pause cannot finish a
/// move that another run has taken over.
struct StepRecord: Codable, Equatable {
  static let key = MoveState.recordPrefix + "-step"

  let moveID: String
  let runID: String
  var stepCount: Int

  /// Reads the record. Returns nil if it is absent or damaged.
  static func stored(in state: any StoreSnapshot) throws -> StepRecord? {
    try StepRecord(record: state.readEach([key])[0].soundValue?.data)
  }

  var change: StoreBatch.Change { get throws { StoreBatch.Change(key: Self.key, data: try record()) } }
}
