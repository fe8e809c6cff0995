/// An attachment in `Change.notes` with the saved value's index values, for each index that its writer knows.
package final class IndexNote: Sendable {
  /// A writer's version of one index. One instance is shared by the `IndexNote` of many values.
  package final class Origin: Sendable {
    let definition: IndexDefinition
    /// The app's code for the index. Nil for a copy between stores, which has none.
    let source: IndexSource?
    /// Maps each unique value to the keys that already share it in a copy's source store. It is empty except in a copy.
    let sharers: [IndexKey: Set<String>]

    package init(_ source: IndexSource) {
      definition = source.definition
      self.source = source
      sharers = [:]
    }

    init(copying definition: IndexDefinition, sharers: [IndexKey: Set<String>]) {
      self.definition = definition
      source = nil
      self.sharers = sharers
    }
  }

  /// The values for one index.
  package struct Part: Sendable {
    let origin: Origin
    /// The index values. Nil if a copy found none for these bytes in its source, so that the key is added to
    /// `StoredIndex.marks`.
    let values: IndexKeys?

    package init(_ values: IndexKeys?, from origin: Origin) {
      self.origin = origin
      self.values = values
    }
  }

  let parts: [Part]

  package init(_ parts: [Part]) { self.parts = parts }

  func values(in definition: IndexDefinition) -> IndexKeys? {
    parts.first { $0.origin.definition == definition }?.values
  }

  /// Whether this note and `other` have parts for the same indexes, in the same order.
  func hasOrigins(of other: IndexNote) -> Bool {
    parts.count == other.parts.count && parts.indices.allSatisfy { parts[$0].origin === other.parts[$0].origin }
  }
}

extension Change {
  var indexNote: IndexNote? { note(IndexNote.self) }
}
