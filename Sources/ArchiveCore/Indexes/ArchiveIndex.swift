import StoreSupport

/// A way to find the values of a collection by something other than their keys.
///
///     let byEmail = ArchiveIndex<User, String>("email", unique: true) { $0.email }
///     let users = archives.collection("users", of: User.self).indexed(by: byEmail)
///     let ann = try users.entries(where: byEmail, equals: "ann@example.com").first
public struct ArchiveIndex<Value, Key: IndexValue>: Sendable {
  /// What the store knows it by, within its collection.
  public let name: String
  /// Whether no two records may have the same value.
  public let isUnique: Bool
  /// Raise it when the closure or the uniqueness changes, and the index is built anew.
  public let version: Int
  private let keys: @Sendable (Value) -> [IndexKey]

  /// Creates an index with one value for each record. Nil leaves a record out.
  public init(_ name: String, unique: Bool = false, version: Int = 1, value: @escaping @Sendable (Value) -> Key?) {
    (self.name, isUnique, self.version) = (name, unique, version)
    keys = { value($0).map { [$0.indexKey] } ?? [] }
  }

  /// Creates an index with any number of values for each record.
  @_disfavoredOverload
  public init<Keys: Sequence<Key> & SendableMetatype>(
    _ name: String, unique: Bool = false, version: Int = 1, values: @escaping @Sendable (Value) -> Keys
  ) {
    (self.name, isUnique, self.version) = (name, unique, version)
    keys = { Set(values($0).map(\.indexKey)).sorted { $0.bytes.lexicographicallyPrecedes($1.bytes) } }
  }

  func bound(to collection: ArchiveCollection<Value>) -> BoundIndex<Value> {
    BoundIndex(
      definition: IndexDefinition(prefix: collection.prefix, name: name, version: version, isUnique: isUnique),
      keys: keys,
      decode: { [archives = collection.archives, type = collection.type] in
        try archives.decode(type, from: $0, forKey: $1)
      })
  }
}

/// An index as the code knows it and as the catalog lists it.
struct IndexDefinition: Codable, Hashable, Sendable {
  /// What the collection's keys start with.
  let prefix: String
  let name: String
  let version: Int
  let isUnique: Bool

  var title: String { "the index \"\(name)\" of \"\(prefix.dropLast())\"" }

  func isNamed(like other: IndexDefinition) -> Bool { prefix == other.prefix && name == other.name }
}

/// An index of one collection.
struct BoundIndex<Value>: Sendable {
  let definition: IndexDefinition
  let keys: @Sendable (Value) -> [IndexKey]
  let decode: @Sendable (Data, _ key: String) throws -> Value

  var erased: AnyIndex { AnyIndex(definition: definition) { keys(try decode($0, $1)) } }
}

/// What building an index needs of the app's code.
struct AnyIndex: Sendable {
  let definition: IndexDefinition
  let keys: @Sendable (Data, _ key: String) throws -> [IndexKey]
}
