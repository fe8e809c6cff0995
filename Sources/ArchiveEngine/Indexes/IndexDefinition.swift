/// An index as the code knows it and as the store lists it.
package struct IndexDefinition: Codable, Hashable, Sendable {
  /// How one definition of an index relates to another.
  enum Relation { case same, later, earlier, different }

  /// What the collection's keys start with.
  package let prefix: String
  package let name: String
  let version: Int
  var isUnique: Bool
  /// The name of the values' type. Nil in an index from release 1.1, until a writer fills it in.
  let valueType: String?
  /// Of the model, under the empty name, and of the types in it. Nil in the same case.
  let modelVersions: [String: Int]?

  package init(
    prefix: String, name: String, version: Int, isUnique: Bool, valueType: String, modelVersions: [String: Int]
  ) {
    self.prefix = prefix
    self.name = name
    self.version = version
    self.isUnique = isUnique
    self.valueType = valueType
    self.modelVersions = modelVersions
  }

  var title: String { "the index \"\(name)\" of \"\(prefix.dropLast())\"" }

  func covers(_ key: String) -> Bool { key.startsWithBytes(of: prefix) }

  func relation(to stored: IndexDefinition) throws -> Relation {
    guard version == stored.version else { return version > stored.version ? .later : .earlier }
    guard isUnique == stored.isUnique else {
      throw ArchiveError(.configuration, "\(title) has changed its uniqueness", remedy: "Raise its version.")
    }
    if let model = modelVersions, let storedModel = stored.modelVersions, model != storedModel,
      let relation = Self.relation(ofModel: model, to: storedModel)
    {
      return relation
    }
    return valueType == stored.valueType || valueType == nil || stored.valueType == nil ? .same : .different
  }

  /// Nil if no migration lies between the two.
  private static func relation(ofModel model: [String: Int], to stored: [String: Int]) -> Relation? {
    if let own = model[""], let storedOwn = stored[""], own != storedOwn { return own > storedOwn ? .later : .earlier }
    let isAhead = model.contains { $1 > stored[$0] ?? .max }
    let isBehind = stored.contains { $1 > model[$0] ?? .max }
    if isAhead != isBehind { return isAhead ? .later : .earlier }
    // A type that only one of them has does not show which came first.
    return model.filter { $1 > 1 } == stored.filter { $1 > 1 } ? nil : .different
  }

  /// The prefix of the collection that a key would be in. Nil for a key without a colon.
  static func prefix(ofKey key: String) -> String? {
    key.utf8.firstIndex(of: UInt8(ascii: ":")).map { String(decoding: key.utf8[...$0], as: UTF8.self) }
  }
}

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

  /// Nil for a key without a value, and a failure for a value that cannot be read or decoded.
  package typealias Outcome = Result<Evaluation, any Error>?
  package typealias Evaluate = @Sendable ([Cursor.Item]) throws -> [Outcome]

  package let definition: IndexDefinition
  private let evaluate: Evaluate

  /// `evaluate` runs the app's code, so no plan of a commit may call it.
  package init(_ definition: IndexDefinition, evaluate: @escaping Evaluate) {
    self.definition = definition
    self.evaluate = evaluate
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
