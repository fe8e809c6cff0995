/// How far a move, an export, an import or a comparison has come.
public struct TransferProgress: Sendable {
  /// What is being done. Later releases may add stages.
  public struct Stage: Hashable, Sendable, CustomStringConvertible {
    /// A few words, fit for a progress bar.
    public let description: String

    /// The reserved records that hold indexes and deadlines. They come first.
    public static let records = Stage(description: "indexes and deadlines")
    /// The values.
    public static let values = Stage(description: "values")
    /// The values of two stores are compared.
    public static let comparison = Stage(description: "comparison")
    /// A move copies what has been written since it began. It counts commits.
    public static let changes = Stage(description: "recent changes")
  }

  /// What is being done.
  public let stage: Stage
  /// How much of this stage is done, by this run and by earlier ones.
  public let doneCount: Int
  /// How much the stage has in all. It is an estimate while other programs write, and never less than ``doneCount``.
  public let totalCount: Int

  init(_ stage: Stage, done: Int, of total: Int) {
    self.stage = stage
    doneCount = done
    totalCount = max(total, done)
  }
}

/// Is told after each step of long work. If it throws, the work stops there.
package typealias ProgressHandler = (TransferProgress) throws -> Void
