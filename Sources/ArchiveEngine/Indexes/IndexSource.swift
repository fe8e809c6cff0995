/// One index as a program's code defines it: its definition, and the type-erased closures that build or query it.
package final class IndexSource: Sendable {
  /// Sources with the same identity are taken to give the same results.
  struct Identity: Equatable {
    fileprivate let definition: IndexDefinition
    fileprivate let allowedTypes: Set<ObjectIdentifier>
  }

  package typealias FindValues = @Sendable (_ model: AnyObject) -> IndexKeys
  package typealias FindVersions = @Sendable ([Cursor.Item]) throws -> [String: Int]

  package let definition: IndexDefinition
  /// Whether one key can have more than one index value.
  let isMultiValued: Bool
  /// The index's closure. Call it only inside the `transform` of `ModelDecoder.map`, where the app's code may run.
  let valuesOfModel: FindValues
  /// Finds the versions of types that the model does not declare, from the program's allowed types and the given
  /// values.
  let undeclaredVersions: FindVersions
  /// The types that the program allows besides the model. They decide which values can be decoded, and as what.
  private let allowedTypes: Set<ObjectIdentifier>
  private let decoder: ModelDecoder

  /// Creates a source. The closures run the app's code, so a commit's plan closure must not call them.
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

  /// Returns a copy of this source that also reports the types in `unsaved`, values that are about to be saved. The
  /// store may not have any of those types yet.
  func includingTypes(in unsaved: [Cursor.Item]) throws -> IndexSource {
    let found = try undeclaredVersions(unsaved)
    return IndexSource(
      definition, isMultiValued: isMultiValued, allowedTypes: allowedTypes, decoder: decoder, values: valuesOfModel
    ) { [undeclaredVersions] items in
      try undeclaredVersions(items).merging(found, uniquingKeysWith: max)
    }
  }

  /// Decodes the items and returns their index values, with nil for an absent key or a value that cannot be read or
  /// decoded.
  func values(of items: [Cursor.Item], didSkip: (any Error) -> Void = { _ in }) throws -> [IndexKeys?] {
    try decoder.map(items, didSkip: didSkip) { [valuesOfModel] _, model in valuesOfModel(model) }
  }
}
