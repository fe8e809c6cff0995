/// A note on a `Change` with the saved value's index values, for each index that its writer knows.
package final class IndexNote: Sendable {
  /// A writer's version of one index. The notes of many values share one instance.
  package final class Origin: Sendable {
    let definition: IndexDefinition
    /// The app's code for the index. Nil for a copy between stores, which has none.
    let source: IndexSource?
    /// For a copy, the keys that already share each unique value in the source store.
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
    /// The index values. Nil if a copy found none for these bytes in its source, so that the key gets marked.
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

  /// Whether the two have parts for the same indexes, in the same order.
  func hasOrigins(of other: IndexNote) -> Bool {
    parts.count == other.parts.count && parts.indices.allSatisfy { parts[$0].origin === other.parts[$0].origin }
  }
}

extension Change {
  var indexNote: IndexNote? { note(IndexNote.self) }
}
