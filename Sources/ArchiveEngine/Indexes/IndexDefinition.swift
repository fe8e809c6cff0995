/// An index as the code knows it and as the catalog lists it.
package struct IndexDefinition: Codable, Hashable, Sendable {
  /// What the collection's keys start with.
  package let prefix: String
  package let name: String
  let version: Int
  let isUnique: Bool

  private static var standInSuffix: String { " (built by a query)" }

  package init(prefix: String, name: String, version: Int = 0, isUnique: Bool = false) {
    self.prefix = prefix
    self.name = name
    self.version = version
    self.isUnique = isUnique
  }

  var title: String { "the index \"\(name)\" of \"\(prefix.dropLast())\"" }

  /// What a query builds where building the index itself would change a rule. It has the same entries, and binds nobody.
  var standIn: IndexDefinition { IndexDefinition(prefix: prefix, name: name + Self.standInSuffix, version: version) }

  var isStandIn: Bool { !isUnique && name.hasSuffix(Self.standInSuffix) }

  func isNamed(like other: IndexDefinition) -> Bool { prefix == other.prefix && name == other.name }

  func covers(_ key: String) -> Bool { key.utf8.starts(with: prefix.utf8) }
}

/// What the engine needs of an app's code in order to build or query an index.
package struct IndexSource: Sendable {
  /// A decoded value with its values in the index.
  package struct Evaluation {
    package let model: AnyObject
    let values: [IndexKey]

    package init(model: AnyObject, values: [IndexKey]) {
      self.model = model
      self.values = values
    }
  }

  /// Gives nil for a key without a value, and a failure for a value that cannot be read or decoded.
  package typealias Evaluate = @Sendable ([Cursor.Item]) throws -> [Result<Evaluation, any Error>?]

  package let definition: IndexDefinition
  private let evaluate: Evaluate

  /// `evaluate` runs the app's code, so it is never called under the store's lock.
  package init(_ definition: IndexDefinition, evaluate: @escaping Evaluate) {
    self.definition = definition
    self.evaluate = evaluate
  }

  /// Nil for a key that has gone. A value that is itself at fault fails alone, and any other failure throws.
  func evaluations(of items: [Cursor.Item]) throws -> [Result<Evaluation, any Error>?] {
    let results = try items.isEmpty ? [] : evaluate(items)
    for case .failure(let error) in results {
      guard let kind = (error as? ArchiveError)?.kind, Self.faultsOfValues.contains(kind) else { throw error }
    }
    return results
  }

  private static let faultsOfValues: Set<ArchiveError.Kind> = [
    .corrupt, .limit, .unprotected, .disallowedClass, .typeMismatch, .missingValue, .tooNew, .cycle, .model,
  ]
}

/// The note that gives a saved value's entries in one index.
package struct IndexValues: Sendable {
  let definition: IndexDefinition
  /// Nil where a copy cannot vouch for them.
  let values: [IndexKey]?
  /// Nil for a copy, which has none of the app's code.
  let source: IndexSource?
  /// For a copy, the keys that share a unique value in its source.
  private(set) var sharers: [IndexKey: Set<String>] = [:]

  package init(_ values: [IndexKey], from source: IndexSource) {
    definition = source.definition
    self.values = values
    self.source = source
  }

  init(copying values: [IndexKey]?, sharers: [IndexKey: Set<String>], in definition: IndexDefinition) {
    self.sharers = sharers
    self.definition = definition
    self.values = values
    source = nil
  }
}

extension Change {
  func indexValues(in definition: IndexDefinition) -> IndexValues? {
    for case let note as IndexValues in notes where note.definition == definition { return note }
    return nil
  }
}

extension Catalog {
  /// Nil unless the store has this very version of the index.
  func index(_ definition: IndexDefinition) throws -> StoredIndex? {
    guard let index = index(namedLike: definition), index.definition.version == definition.version else { return nil }
    guard index.definition.isUnique == definition.isUnique else {
      throw ArchiveError(.configuration, "\(definition.title) has changed its uniqueness", remedy: "Raise its version.")
    }
    return index
  }

  func index(namedLike definition: IndexDefinition) -> StoredIndex? {
    indexes.first { $0.definition.isNamed(like: definition) }
  }

  /// Whether the store has a later version. A program with this one then counts as one that does not know the index.
  func supersedes(_ definition: IndexDefinition) -> Bool {
    index(namedLike: definition)?.definition.version ?? .min > definition.version
  }

  /// What a query may build and use for an index. Nil if it has to examine the values.
  ///
  /// A read changes no rule. So it neither starts a unique index nor replaces one.
  func definitionForQueries(_ definition: IndexDefinition) throws -> IndexDefinition? {
    if try index(definition) != nil { return definition }
    if supersedes(definition) { return nil }
    guard definition.isUnique || index(namedLike: definition)?.definition.isUnique == true else { return definition }
    return supersedes(definition.standIn) ? nil : definition.standIn
  }

  /// Lists an index in place of its other versions and its stand-in.
  mutating func define(_ definition: IndexDefinition, isBuilt: Bool) {
    dropIndex(namedLike: definition)
    lastIndexID &+= 1
    indexes.append(StoredIndex(id: lastIndexID, definition: definition, isBuilt: isBuilt))
  }

  mutating func dropIndex(namedLike definition: IndexDefinition) {
    let dropped = [definition, definition.standIn].compactMap { index(namedLike: $0)?.id }
    droppedIndexes += dropped
    indexes.removeAll { dropped.contains($0.id) }
  }

  mutating func setIsBuilt(_ isBuilt: Bool, of index: StoredIndex) {
    for position in indexes.indices where indexes[position].id == index.id { indexes[position].isBuilt = isBuilt }
  }
}
