/// Keeps one kind of reserved record true. To add one, implement this and list it in `Engine`.
protocol Maintainer: Sendable {
  /// Given some keys' new values, and their old summaries in the draft, changes the records that follow from them.
  func update(for changes: [Change], in draft: Draft) throws

  /// Adds what follows from a commit as a whole, once all its changes to values and records are known.
  func complete(_ changes: inout [StoreBatch.Change], in draft: Draft)

  /// Reports the records that disagree with each other or with the values.
  func verify(in inspection: Inspection) throws

  /// Fills in its part of some summaries that were damaged, and are empty now.
  func recover(_ summaries: [Draft.KeySummary], in draft: Draft) throws

  /// Fills in its part of a catalog that was damaged.
  func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws

  /// Brings its records back into line with the summaries. Returns the damage that only the app's code can mend.
  func mend(in engine: Engine) throws -> [ArchiveError]

  /// Does what has to be done once, before a copy's values are written. `destination` is nil in a dry run.
  func beginCopy(from source: Inspection, to destination: Engine?) throws

  /// Gives the copies of some values the notes from which their records can be made again.
  func annotate(_ copies: inout [Change], of entries: [StoredEntry], from source: Inspection) throws

  /// Of some copies whose bytes a store already has, the keys of those that it needs all the same.
  func keys(outdatedBy copies: [Change], in state: any StoreSnapshot) throws -> [String]

  /// Changes a record that a move or an import brings from another store, or throws if `destination` must not hold it.
  func adopt(_ record: inout StoreBatch.Change, at destination: Engine) throws

  /// The same for that store's catalog.
  func adopt(_ catalog: inout Catalog)
}

// A maintainer implements only what it has records for.
extension Maintainer {
  func update(for changes: [Change], in draft: Draft) {}
  func complete(_ changes: inout [StoreBatch.Change], in draft: Draft) {}
  func verify(in inspection: Inspection) {}
  func recover(_ summaries: [Draft.KeySummary], in draft: Draft) {}
  func mend(in engine: Engine) -> [ArchiveError] { [] }
  func adopt(_ record: inout StoreBatch.Change, at destination: Engine) {}
  func adopt(_ catalog: inout Catalog) {}
  func beginCopy(from source: Inspection, to destination: Engine?) {}
  func annotate(_ copies: inout [Change], of entries: [StoredEntry], from source: Inspection) {}
  func keys(outdatedBy copies: [Change], in state: any StoreSnapshot) -> [String] { [] }
}

/// The changes of a commit that would break a maintainer's rule, such as uniqueness. Nothing was written.
struct Refusals: Error {
  struct Refusal {
    let key: String
    /// Whether another key's value is in the way, so that the change may pass together with one to that key.
    let mayPass: Bool
    let error: ArchiveError
  }

  let first: Refusal
  let all: [Refusal]
}
