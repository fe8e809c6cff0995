/// The result of moving a store, or of a dry run of that move.
public struct MoveReport: Sendable {
  /// The number of values that this run copied in its first walk through the store, or that a dry run would copy.
  ///
  /// Values that an earlier, interrupted run had copied are not counted again.
  public internal(set) var copiedCount = 0
  /// The number of times that this run copied or removed a value again, because it had changed during the move.
  public internal(set) var caughtUpCount = 0
  /// The names of the files, subfolders and links that other programs keep in the source's folder, which were not
  /// moved.
  public internal(set) var leftBehind: [String] = []
  /// The errors that a dry run found, one for each value or reserved record that would stop the move. A real move
  /// throws the first one instead.
  public internal(set) var obstacles: [ArchiveError] = []
  /// The longest single period for which the move blocked the source's writers.
  public internal(set) var pause = Duration.zero
  /// Whether an earlier run had already switched over to the destination ("sealed" the source), so that this run had
  /// nothing to copy.
  public internal(set) var wasSealed = false
}
