/// A feature that keeps one kind of reserved record consistent with the values, such as expiry or indexes.
///
/// To add one, adopt this protocol and list the type in `Engine.init`.
protocol Maintainer: Sendable {
  /// Updates this maintainer's reserved records in `draft` for `changes`. Each key's `Summary` still has what this
  /// maintainer stored for the old value.
  func update(for changes: [Change], in draft: Draft) throws

  /// Adds reserved records that depend on the whole commit. It is called last, when `changes` has all other changes,
  /// and only if the store already has a catalog.
  func complete(_ changes: inout [StoreBatch.Change], in draft: Draft)

  /// Reports the reserved records that disagree with each other or with the values.
  func verify(in inspection: Inspection) throws

  /// Rebuilds this maintainer's fields in each `Summary` that was damaged and has been reset to empty.
  func recover(_ summaries: [Draft.KeySummary], in draft: Draft) throws

  /// Rebuilds this maintainer's fields of a catalog that was damaged.
  func recover(_ catalog: inout Catalog, from state: any StoreSnapshot) throws

  /// Repairs this maintainer's reserved records so that they agree with each key's `Summary`. Returns an error for each
  /// problem that only the app's code can repair.
  func mend(in engine: Engine) throws -> [ArchiveError]

  /// Prepares the destination of a copy, once, before any value is written. `destination` is nil in a dry run.
  func beginCopy(from source: Inspection, to destination: Engine?) throws

  /// Adds to the `notes` of `copies`, which are the changes that copy `entries`. The destination makes its own reserved
  /// records from those notes.
  func annotate(_ copies: inout [Change], of entries: [StoredEntry], from source: Inspection) throws

  /// Returns the keys among `copies` that have to be written although `state` has the same bytes, because this
  /// maintainer's reserved records differ.
  func keys(outdatedBy copies: [Change], in state: any StoreSnapshot) throws -> [String]

  /// Adapts a reserved record that a move or an import brings from another store. Throws if `destination` must not hold
  /// it.
  func adopt(_ record: inout StoreBatch.Change, at destination: Engine) throws

  /// Adapts the catalog that a move or an import brings from another store.
  func adopt(_ catalog: inout Catalog)
}

// By default these do nothing, so a `Maintainer` implements only the steps that concern its reserved records.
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

/// Thrown when changes would break the rule of a `Maintainer`, such as a unique index. Nothing has been written.
struct Refusals: Error {
  struct Refusal {
    let key: String
    /// Whether the cause is another key's value, so that the change might succeed in a commit that also changes that
    /// key.
    let mayPass: Bool
    let error: ArchiveError
  }

  let first: Refusal
  let all: [Refusal]
}
