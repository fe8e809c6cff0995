/// What the engine needs of an app's code in order to build or query an index.
package final class IndexSource: Sendable {
  /// Sources with the same identity are taken to give the same results.
  struct Identity: Equatable {
    fileprivate let definition: IndexDefinition
    fileprivate let allowedTypes: Set<ObjectIdentifier>
  }

  package typealias FindValues = @Sendable (_ model: AnyObject) -> IndexKeys
  package typealias FindVersions = @Sendable ([Cursor.Item]) throws -> [String: Int]

  package let definition: IndexDefinition
  /// Whether a record can have more than one value in the index.
  let isMultiValued: Bool
  /// The index's closure. Call it only in the `transform` of a ``ModelDecoder``.
  let valuesOfModel: FindValues
  /// The versions of the types that the model does not declare, as far as the program and some values show them.
  let undeclaredVersions: FindVersions
  /// What the program allows beyond the model. It decides which values can be decoded, and as what.
  private let allowedTypes: Set<ObjectIdentifier>
  private let decoder: ModelDecoder

  /// The closures run the app's code, so no plan of a commit may call them.
  package init(
    _ definition: IndexDefinition, isMultiValued: Bool, allowedTypes: Set<ObjectIdentifier>, decoder: ModelDecoder,
    values: @escaping FindValues, undeclaredVersions: @escaping FindVersions
  ) {
    self.definition = definition
    self.isMultiValued = isMultiValued
    self.allowedTypes = allowedTypes
    self.decoder = decoder
    valuesOfModel = values
    self.undeclaredVersions = undeclaredVersions
  }

  var identity: Identity { Identity(definition: definition, allowedTypes: allowedTypes) }

  /// This source, with the types in some values that are about to be saved. The store may have none like them yet.
  func includingTypes(in unsaved: [Cursor.Item]) throws -> IndexSource {
    let found = try undeclaredVersions(unsaved)
    return IndexSource(
      definition, isMultiValued: isMultiValued, allowedTypes: allowedTypes, decoder: decoder, values: valuesOfModel
    ) { [undeclaredVersions] items in
      try undeclaredVersions(items).merging(found, uniquingKeysWith: max)
    }
  }

  /// Nil for a key that has gone, and for a value that cannot be read or decoded.
  func values(of items: [Cursor.Item], didSkip: (any Error) -> Void = { _ in }) throws -> [IndexKeys?] {
    try decoder.map(items, didSkip: didSkip) { [valuesOfModel] _, model in valuesOfModel(model) }
  }
}
