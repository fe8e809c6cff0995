/// The name and versions that identify an index, both in a program's code and in the store's `IndexList`.
package struct IndexDefinition: Codable, Hashable, Sendable {
  /// How a program's definition compares with the stored one. `different` means that they disagree, but neither is
  /// known to be later.
  enum Relation { case same, later, earlier, different }

  /// The prefix of the collection's keys.
  package let prefix: String
  package let name: String
  let version: Int
  var isUnique: Bool
  /// The name of the indexed values' type. Nil in an index from release 1.1, until a writer fills it in.
  let valueType: String?
  /// The version of the model, under the empty name, and of each type in it. Nil in an index from release 1.1, like
  /// `valueType`.
  let modelVersions: [String: Int]?
  /// The versions of types that were found in the model's values, although its declaration does not name them.
  private(set) var undeclaredVersions: [String: Int]?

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
    if let relation = relationOfModel(to: stored) { return relation }
    return valueType == stored.valueType || valueType == nil || stored.valueType == nil ? .same : .different
  }

  /// Returns this definition with the undeclared versions in `found`. A program may see only some of the undeclared
  /// types, so the other types keep the versions in `stored`.
  func withUndeclaredVersions(_ found: [String: Int], otherwiseAsIn stored: IndexDefinition?) -> IndexDefinition {
    let versions = (stored?.undeclaredVersions ?? [:]).merging(found) { $1 }.filter { $0.value > 1 }
    var definition = self
    definition.undeclaredVersions = versions.isEmpty ? nil : versions
    return definition
  }

  /// Compares the versions of the models. Returns nil if no migration lies between the two.
  private func relationOfModel(to stored: IndexDefinition) -> Relation? {
    // Where no version was recorded, as by release 1.1, assume version 1, since the entries may be that old.
    func firstVersions(of other: [String: Int]?) -> [String: Int] { other?.mapValues { _ in 1 } ?? [:] }
    let declared = Self.relation(
      of: modelVersions ?? firstVersions(of: stored.modelVersions),
      to: stored.modelVersions ?? firstVersions(of: modelVersions))
    return declared
      ?? Self.relation(
        of: firstVersions(of: stored.undeclaredVersions).merging(undeclaredVersions ?? [:]) { $1 },
        to: firstVersions(of: undeclaredVersions).merging(stored.undeclaredVersions ?? [:]) { $1 })
  }

  private static func relation(of model: [String: Int], to stored: [String: Int]) -> Relation? {
    guard model != stored else { return nil }
    if let own = model[""], let storedOwn = stored[""], own != storedOwn { return own > storedOwn ? .later : .earlier }
    let isAhead = model.contains { $1 > stored[$0] ?? .max }
    let isBehind = stored.contains { $1 > model[$0] ?? .max }
    if isAhead != isBehind { return isAhead ? .later : .earlier }
    // A type that only one side has does not show which is later. But if that type has been migrated, the two models
    // count as different.
    return model.filter { $1 > 1 } == stored.filter { $1 > 1 } ? nil : .different
  }

  /// Returns the key up to and including its first colon, which is its collection's prefix. Nil for a key without a
  /// colon.
  static func prefix(ofKey key: String) -> String? {
    key.utf8.firstIndex(of: UInt8(ascii: ":")).map { String(decoding: key.utf8[...$0], as: UTF8.self) }
  }
}
