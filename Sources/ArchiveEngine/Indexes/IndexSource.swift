/// What the engine needs of an app's code in order to build or query an index.
package final class IndexSource: Sendable {
  /// A decoded value with its values in the index.
  package struct Evaluation {
    package let model: AnyObject
    let values: IndexKeys

    package init(model: AnyObject, values: IndexKeys) {
      self.model = model
      self.values = values
    }
  }

  /// Sources with the same identity are taken to give the same results.
  struct Identity: Equatable {
    fileprivate let definition: IndexDefinition
    fileprivate let allowedTypes: Set<ObjectIdentifier>
  }

  /// Nil for a key without a value, and a failure for a value that cannot be read or decoded.
  package typealias Outcome = Result<Evaluation, any Error>?
  package typealias Evaluate = @Sendable ([Cursor.Item]) throws -> [Outcome]
  package typealias FindVersions = @Sendable ([Cursor.Item]) throws -> [String: Int]

  package let definition: IndexDefinition
  /// What the program allows beyond the model. It decides which values can be decoded, and as what.
  private let allowedTypes: Set<ObjectIdentifier>
  /// The versions of the types that the model does not declare, as far as the program and some values show them.
  let undeclaredVersions: FindVersions
  private let evaluate: Evaluate

  /// The closures run the app's code, so no plan of a commit may call them.
  package init(
    _ definition: IndexDefinition, allowedTypes: Set<ObjectIdentifier>, evaluate: @escaping Evaluate,
    undeclaredVersions: @escaping FindVersions
  ) {
    self.definition = definition
    self.allowedTypes = allowedTypes
    self.evaluate = evaluate
    self.undeclaredVersions = undeclaredVersions
  }

  var identity: Identity { Identity(definition: definition, allowedTypes: allowedTypes) }

  /// This source, with the types in some values that are about to be saved. The store may have none like them yet.
  func includingTypes(in unsaved: [Cursor.Item]) throws -> IndexSource {
    let found = try undeclaredVersions(unsaved)
    return IndexSource(definition, allowedTypes: allowedTypes, evaluate: evaluate) { [undeclaredVersions] items in
      try undeclaredVersions(items).merging(found, uniquingKeysWith: max)
    }
  }

  /// Nil for a key that has gone. A value that is itself at fault fails alone, and any other failure throws.
  func evaluations(of items: [Cursor.Item], didSkip: (any Error) -> Void = { _ in }) throws -> [Outcome] {
    let results = try items.isEmpty ? [] : evaluate(items)
    for position in results.indices {
      guard case .failure(let error) = results[position] else { continue }
      guard let kind = (error as? ArchiveError)?.kind, Self.faultsOfValues.contains(kind) else { throw error }
      didSkip(error)
    }
    return results
  }

  /// Nil for a key that has gone, and for a value that cannot be read or decoded.
  func values(of items: [Cursor.Item]) throws -> [IndexKeys?] {
    try evaluations(of: items).map { if case .success(let evaluation) = $0 { evaluation.values } else { nil } }
  }

  private static let faultsOfValues: Set<ArchiveError.Kind> = [
    .corrupt, .limit, .unprotected, .disallowedClass, .typeMismatch, .missingValue, .tooNew, .cycle, .model,
  ]
}
