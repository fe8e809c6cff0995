/// What `move` did, or in a dry run would do.
public struct MoveReport: Sendable {
  /// How many values this run has copied on its way through the store. Those of an interrupted run do not count again.
  public internal(set) var copiedCount = 0
  /// How many times it has copied or removed a value once more, because that had changed meanwhile.
  public internal(set) var caughtUpCount = 0
  /// The names of what other programs keep in the source's folder: their files, subfolders and links.
  public internal(set) var leftBehind: [String] = []
  /// In a dry run, an error for each value that would stop the move. A real move throws the first.
  public internal(set) var obstacles: [ArchiveError] = []
  /// The longest time for which writers were held back.
  public internal(set) var pause = Duration.zero
  /// Whether an earlier run had sealed the source already, which left this one nothing to copy.
  public internal(set) var wasSealed = false
}
