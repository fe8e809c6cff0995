/// A record in a move's source that says which run is at work, and how many steps the destination has had.
///
/// A run records each step after it has read and before it writes. So a source that has the number has all that was
/// copied, and one that is restored from a backup, or loses commits, shows that. The seal depends on the record too, so a
/// run that wakes from a pause cannot seal what another has gone on with.
struct StepRecord: Codable, Equatable {
  static let key = MoveState.recordPrefix + "-step"

  let moveID: String
  let runID: String
  var stepCount: Int

  /// Nil if there is none, or if it is damaged.
  static func stored(in state: any StoreSnapshot) throws -> StepRecord? {
    try StepRecord(record: state.readEach([key])[0].soundValue?.data)
  }

  var change: StoreBatch.Change { get throws { StoreBatch.Change(key: Self.key, data: try record()) } }
}
