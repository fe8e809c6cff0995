/// A commit's changes to the keys of one collection.
final class CollectionChanges {
  /// Consecutive changes that each have an `IndexNote` for the same indexes, or that all have none, so that one
  /// decision for each index serves them all.
  struct Run {
    var positions: Range<Int>
    /// The `IndexNote` of the first change, which represents the whole run.
    let note: IndexNote?
  }

  let prefix: String
  private(set) var keys: [String] = []
  /// The `Summary.fingerprint` of each new value, or nil for a removal.
  private(set) var fingerprints: [UInt32?] = []
  private(set) var notes: [IndexNote?] = []
  private(set) var runs: [Run] = []

  private init(prefix: String) { self.prefix = prefix }

  /// Groups `changes` by collection, and leaves out the keys that are in none.
  static func all(among changes: [Change]) -> [CollectionChanges] {
    var collections: [CollectionChanges] = []
    var byPrefix: [String: CollectionChanges] = [:]
    var current: CollectionChanges?
    for position in changes.indices {
      let key = changes[position].key
      // Most keys are in the same collection as the one before.
      if current.map({ key.startsWithBytes(of: $0.prefix) }) != true {
        guard let prefix = IndexDefinition.prefix(ofKey: key) else { continue }
        let collection = byPrefix[prefix] ?? CollectionChanges(prefix: prefix)
        let isNew = byPrefix.updateValue(collection, forKey: prefix) == nil
        if isNew { collections.append(collection) }
        current = collection
      }
      current?.append(changes[position])
    }
    return collections
  }

  /// Each distinct `IndexSource` that the `IndexNote` of some change names.
  var sources: [IndexSource] {
    var seen = Set<ObjectIdentifier>()
    let parts = runs.flatMap { $0.note?.parts ?? [] }
    return parts.compactMap(\.origin.source).filter { seen.insert(ObjectIdentifier($0)).inserted }
  }

  private func append(_ change: Change) {
    let note = change.indexNote
    let position = keys.count
    keys.append(change.key)
    fingerprints.append(change.data.map(Summary.fingerprint))
    notes.append(note)
    if let last = runs.indices.last, Self.haveSameOrigins(runs[last].note, note) {
      runs[last].positions = runs[last].positions.lowerBound..<position + 1
    } else {
      runs.append(Run(positions: position..<position + 1, note: note))
    }
  }

  private static func haveSameOrigins(_ first: IndexNote?, _ second: IndexNote?) -> Bool {
    guard let first, let second else { return first === second }
    return first.hasOrigins(of: second)
  }
}
