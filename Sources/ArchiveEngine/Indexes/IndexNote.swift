/// The note that gives a saved value's values in each index that its writer knows.
package final class IndexNote: Sendable {
  /// An index as a writer knows it. The notes of many values share one.
  package final class Origin: Sendable {
    let definition: IndexDefinition
    /// Nil for a copy, which has none of the app's code.
    let source: IndexSource?
    /// For a copy, the keys that share each unique value in its source.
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

  package struct Part: Sendable {
    let origin: Origin
    /// Nil where a copy cannot vouch for them.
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
