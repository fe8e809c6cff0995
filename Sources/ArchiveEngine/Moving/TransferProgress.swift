/// The progress of a move, an export, an import or a comparison of two stores.
public struct TransferProgress: Sendable {
  /// A phase of the work, which has its own counts. Later releases may add stages.
  public struct Stage: Hashable, Sendable, CustomStringConvertible {
    /// The stage's name in a few words, suitable as the label of a progress bar.
    public let description: String

    /// The stage that transfers the reserved records of indexes and deadlines. It comes before the values.
    public static let records = Stage(description: "indexes and deadlines")
    /// The stage that transfers the values.
    public static let values = Stage(description: "values")
    /// The stage that compares the values of two stores.
    public static let comparison = Stage(description: "comparison")
    /// The stage in which a move copies what has been written since it began.
    ///
    /// It counts entries of the move's change log: one for each commit, or several for a large commit.
    public static let changes = Stage(description: "recent changes")
  }

  /// The stage that the work is in.
  public let stage: Stage
  /// The number of items of this stage that are done, including those that earlier, interrupted runs have copied.
  public let doneCount: Int
  /// The total number of items in this stage. It is an estimate while other programs write, and never less than
  /// ``doneCount``.
  public let totalCount: Int

  init(_ stage: Stage, done: Int, of total: Int) {
    self.stage = stage
    doneCount = done
    totalCount = max(total, done)
  }
}

/// A closure that is called after each step of a long operation. If it throws, the operation stops there.
package typealias ProgressHandler = (TransferProgress) throws -> Void
