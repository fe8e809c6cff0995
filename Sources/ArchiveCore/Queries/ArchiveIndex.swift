import StoreSupport

/// A way to find the values of a collection by something other than their keys.
///
///     let byEmail = ArchiveIndex<User, String>("email", unique: true) { $0.email }
///     let users = archives.collection("users", of: User.self).indexed(by: byEmail)
///     let ann = try users.entries(where: byEmail, equals: "ann@example.com").first
public struct ArchiveIndex<Value, Key: IndexValue>: Sendable {
  /// What the store knows it by, within its collection.
  public let name: String
  package let isUnique: Bool
  package let version: Int
  private let values: @Sendable (Value) -> [IndexKey]
  private let valueType = String(describing: Key.self)
  private let modelVersion = ModelOutline.versionNumbers(of: Value.self)

  /// Creates an index with one value for each record. Nil leaves a record out.
  ///
  /// With `unique`, no two records may have the same value. Raise `version` when that or the closure changes, and the
  /// index is built anew.
  @inlinable
  public init(_ name: String, unique: Bool = false, version: Int = 1, value: @escaping @Sendable (Value) -> Key?) {
    self.init(named: name, unique: unique, version: version) { if let key = value($0) { [key.indexKey] } else { [] } }
  }

  /// Creates an index with any number of values for each record.
  @_disfavoredOverload
  public init<Keys: Sequence<Key> & SendableMetatype>(
    _ name: String, unique: Bool = false, version: Int = 1, values: @escaping @Sendable (Value) -> Keys
  ) {
    self.init(named: name, unique: unique, version: version) {
      Set(values($0).map(\.indexKey)).sorted { $0.precedes($1) }
    }
  }

  @usableFromInline
  init(named name: String, unique: Bool, version: Int, keys: @escaping @Sendable (Value) -> [IndexKey]) {
    self.name = name
    isUnique = unique
    self.version = version
    values = keys
  }

  func bound(to collection: ArchiveCollection<Value>) -> BoundIndex<Value> {
    let definition = IndexDefinition(
      prefix: collection.prefix, name: name, version: version, isUnique: isUnique, valueType: valueType,
      modelVersion: modelVersion)
    let decoder = IndexDecoder(collection: collection, values: values)
    let source = IndexSource(definition) { items in try Caller.run { decoder.evaluate(items) } }
    return BoundIndex(source: source, origin: IndexNote.Origin(source), values: values)
  }
}

/// An index of one collection.
struct BoundIndex<Value>: Sendable {
  let source: IndexSource
  let origin: IndexNote.Origin
  let values: @Sendable (Value) -> [IndexKey]
}

/// Decodes a collection's values, and finds their values in one index.
private final class IndexDecoder<Value>: Sendable {
  private let archives: Archives
  private let type: Value.Type
  /// Kept, since finding it anew for each value is slow.
  private let boxType = Decoded<Value>.self
  private let values: @Sendable (Value) -> [IndexKey]

  init(collection: ArchiveCollection<Value>, values: @escaping @Sendable (Value) -> [IndexKey]) {
    archives = collection.archives
    type = collection.type
    self.values = values
  }

  func evaluate(_ items: [Cursor.Item]) -> [Result<IndexSource.Evaluation, any Error>?] { items.map { evaluate($0) } }

  private func evaluate(_ item: Cursor.Item) -> Result<IndexSource.Evaluation, any Error>? {
    do {
      guard let data = try item.value?.data else { return nil }
      let value: Value = try archives.decode(type, from: data, forKey: item.key)
      return .success(IndexSource.Evaluation(model: boxType.init(value), values: values(value)))
    } catch {
      return .failure(error)
    }
  }
}

/// Carries a model through the engine, which knows no types.
final class Decoded<Value> {
  let value: Value

  init(_ value: Value) { self.value = value }
}
