/// The note that gives a saved value's values in each index that its writer knows.
package final class IndexNote: Sendable {
  package struct Part: Sendable {
    enum Origin {
      case app(IndexSource)
      /// A copy has none of the app's code. It knows the keys that share a unique value in its source.
      case copy(IndexDefinition, sharers: [IndexKey: Set<String>])
    }

    let origin: Origin
    /// Nil where a copy cannot vouch for them.
    let values: [IndexKey]?

    package init(_ values: [IndexKey], from source: IndexSource) {
      origin = .app(source)
      self.values = values
    }

    init(copying values: [IndexKey]?, sharers: [IndexKey: Set<String>], in definition: IndexDefinition) {
      origin = .copy(definition, sharers: sharers)
      self.values = values
    }

    var source: IndexSource? { if case .app(let source) = origin { source } else { nil } }
    var sharers: [IndexKey: Set<String>] { if case .copy(_, let sharers) = origin { sharers } else { [:] } }

    var definition: IndexDefinition {
      switch origin {
      case .app(let source): source.definition
      case .copy(let definition, _): definition
      }
    }
  }

  let parts: [Part]

  package init(_ parts: [Part]) { self.parts = parts }

  func part(named name: String) -> Part? { parts.first { $0.definition.name == name } }
}

extension Change {
  var indexNote: IndexNote? { note(IndexNote.self) }
}
