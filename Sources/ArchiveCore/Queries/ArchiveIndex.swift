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
  private let values: @Sendable (Value) -> IndexKeys
  private let valueType = String(describing: Key.self)
  private let modelVersions = ModelVersions(of: Value.self)

  /// Creates an index with one value for each record. Nil leaves a record out.
  ///
  /// With `unique`, no two records may have the same value. Raise `version` when that or the closure changes, and the
  /// index is built anew.
  @inlinable
  public init(_ name: String, unique: Bool = false, version: Int = 1, value: @escaping @Sendable (Value) -> Key?) {
    self.init(named: name, unique: unique, version: version, key: { value($0)?.indexKey })
  }

  /// Creates an index with any number of values for each record.
  @_disfavoredOverload
  public init<Keys: Sequence<Key> & SendableMetatype>(
    _ name: String, unique: Bool = false, version: Int = 1, values: @escaping @Sendable (Value) -> Keys
  ) {
    self.init(
      named: name, unique: unique, version: version,
      keys: { IndexKeys(Set(values($0).map(\.indexKey)).sorted { $0.precedes($1) }) })
  }

  @usableFromInline
  init(named name: String, unique: Bool, version: Int, key: @escaping @Sendable (Value) -> IndexKey?) {
    self.init(named: name, unique: unique, version: version, keys: { IndexKeys(only: key($0)) })
  }

  private init(named name: String, unique: Bool, version: Int, keys: @escaping @Sendable (Value) -> IndexKeys) {
    self.name = name
    isUnique = unique
    self.version = version
    values = keys
  }

  func bound(to collection: ArchiveCollection<Value>) -> BoundIndex<Value> {
    let definition = IndexDefinition(
      prefix: collection.prefix, name: name, version: version, isUnique: isUnique, valueType: valueType,
      modelVersions: modelVersions.declared)
    let decoder = IndexDecoder(collection: collection, values: values)
    let allowedTypes = Set(collection.archives.unarchiver.listedTypes.map(ObjectIdentifier.init))
    let source = IndexSource(definition, allowedTypes: allowedTypes) { items in
      try Caller.run { decoder.evaluate(items) }
    } undeclaredVersions: { [modelVersions] items in
      try Caller.run { decoder.undeclaredVersions(of: modelVersions, in: items) }
    }
    return BoundIndex(source: source, origin: IndexNote.Origin(source), values: values)
  }
}

/// An index of one collection.
struct BoundIndex<Value>: Sendable {
  let source: IndexSource
  let origin: IndexNote.Origin
  let values: @Sendable (Value) -> IndexKeys
}

/// The indexes that a collection keeps up.
final class BoundIndexes<Value>: Sendable {
  private typealias AddParts = @Sendable (Value, inout [IndexNote.Part]) -> Void

  private let all: [BoundIndex<Value>]
  private let count: Int
  /// One closure for all, since going through a generic array looks up its type for each value.
  private let addParts: AddParts

  init(_ all: [BoundIndex<Value>]) {
    self.all = all
    count = all.count
    var addParts: AddParts = { _, _ in }
    for index in all {
      addParts = { [addEarlierParts = addParts, origin = index.origin, values = index.values] value, parts in
        addEarlierParts(value, &parts)
        parts.append(IndexNote.Part(values(value), from: origin))
      }
    }
    self.addParts = addParts
  }

  func others(than name: String) -> [BoundIndex<Value>] { all.filter { $0.source.definition.name != name } }

  func note(for value: Value) -> IndexNote {
    var parts: [IndexNote.Part] = []
    parts.reserveCapacity(count)
    addParts(value, &parts)
    return IndexNote(parts)
  }
}

/// Decodes a collection's values, and finds their values in one index.
private final class IndexDecoder<Value>: Sendable {
  private let archives: Archives
  private let type: Value.Type
  /// Kept, since finding it anew for each value is slow.
  private let boxType = Decoded<Value>.self
  private let values: @Sendable (Value) -> IndexKeys

  init(collection: ArchiveCollection<Value>, values: @escaping @Sendable (Value) -> IndexKeys) {
    archives = collection.archives
    type = collection.type
    self.values = values
  }

  func evaluate(_ items: [Cursor.Item]) -> [IndexSource.Outcome] {
    Array(count: items.count) { position in
      do {
        guard let data = try items[position].soundValue?.data ?? items[position].value?.data else { return nil }
        let value: Value = try archives.decode(type, from: data, forKey: items[position].key)
        let values = values(value)
        return .success(IndexSource.Evaluation(model: boxType.init(consume value), values: values))
      } catch {
        return .failure(error)
      }
    }
  }

  func undeclaredVersions(of model: ModelVersions, in items: [Cursor.Item]) -> [String: Int] {
    model.undeclared(with: archives.unarchiver) { unarchiver in
      var noting = archives
      noting.unarchiver = unarchiver
      for item in items {
        guard let data = item.soundValue?.data else { continue }
        // A value that fails, as one from a later build does, has shown its types all the same. Queries report it.
        _ = try? noting.decode(type, from: data, forKey: item.key) as Value
      }
    }
  }
}

/// Carries a model through the engine, which knows no types.
final class Decoded<Value> {
  let value: Value

  init(_ value: consuming Value) { self.value = value }
}
