import StoreSupport

/// The definition of an index, which finds a collection's values, or *records*, by something other than their keys.
///
///     let byEmail = ArchiveIndex<User, String>("email", unique: true) { $0.email }
///     let users = archives.collection("users", of: User.self).indexed(by: byEmail)
///     let ann = try users.query(byEmail, equals: "ann@example.com").entries().first
public struct ArchiveIndex<Value, Key: IndexValue>: Sendable {
  /// The name that identifies the index in the store, among the indexes of its collection.
  public let name: String
  package let isUnique: Bool
  package let version: Int
  /// Returns a model's index values as `Key`. The closure `values` returns them in the store's sortable encoding.
  let typedValues: @Sendable (Value) -> [Key]
  private let values: @Sendable (Value) -> IndexKeys
  private let isMultiValued: Bool
  let identity = IndexIdentity()
  private let valueType = String(describing: Key.self)
  private let modelVersions = ModelVersions(of: Value.self)

  /// Creates an index with at most one value for each record.
  ///
  /// - Parameters:
  ///   - name: The name that identifies the index within its collection.
  ///   - unique: Whether a save throws `conflict` if another record already has the same indexed value.
  ///   - version: Raise this when you change `unique` or the closure, so that the index is rebuilt.
  ///   - value: Returns the value to index a record by, or nil to leave the record out of the index.
  @inlinable
  public init(_ name: String, unique: Bool = false, version: Int = 1, value: @escaping @Sendable (Value) -> Key?) {
    self.init(named: name, unique: unique, version: version, value: value, key: { value($0)?.indexKey })
  }

  /// Creates an index with any number of values for each record, such as its tags.
  ///
  /// - Parameters:
  ///   - name: The name that identifies the index within its collection.
  ///   - unique: Whether a save throws `conflict` if another record already has one of the same indexed values.
  ///   - version: Raise this when you change `unique` or the closure, so that the index is rebuilt.
  ///   - values: Returns the values to index a record by. Duplicates count once.
  @_disfavoredOverload
  public init<Keys: Sequence<Key> & SendableMetatype>(
    _ name: String, unique: Bool = false, version: Int = 1, values: @escaping @Sendable (Value) -> Keys
  ) {
    self.name = name
    isUnique = unique
    self.version = version
    isMultiValued = true
    typedValues = { Array(values($0)) }
    self.values = { IndexKeys(Set(values($0).map(\.indexKey)).sorted { $0.precedes($1) }) }
  }

  @usableFromInline
  init(
    named name: String, unique: Bool, version: Int, value: @escaping @Sendable (Value) -> Key?,
    key: @escaping @Sendable (Value) -> IndexKey?
  ) {
    self.name = name
    isUnique = unique
    self.version = version
    isMultiValued = false
    typedValues = { value($0).map { [$0] } ?? [] }
    values = { IndexKeys(only: key($0)) }
  }

  func bound(to collection: ArchiveCollection<Value>) -> BoundIndex<Value> {
    let definition = IndexDefinition(
      prefix: collection.prefix, name: name, version: version, isUnique: isUnique, valueType: valueType,
      modelVersions: modelVersions.declared)
    let decoder = CollectionDecoder(collection)
    let allowedTypes = Set(collection.archives.unarchiver.listedTypes.map(ObjectIdentifier.init))
    let source = IndexSource(
      definition, isMultiValued: isMultiValued, allowedTypes: allowedTypes, decoder: decoder.forEngine,
      values: Decoded.opening(values)
    ) { [modelVersions] items in
      try Caller.run { decoder.undeclaredVersions(of: modelVersions, in: items) }
    }
    return BoundIndex(identity: identity, source: source, origin: IndexNote.Origin(source), values: values)
  }
}

/// An object that all copies of one ``ArchiveIndex`` share. It identifies the index, since closures cannot be compared.
final class IndexIdentity: Sendable {}

/// An ``ArchiveIndex`` applied to one collection, in the form that the engine uses.
struct BoundIndex<Value>: Sendable {
  let identity: IndexIdentity
  let source: IndexSource
  let origin: IndexNote.Origin
  let values: @Sendable (Value) -> IndexKeys
}

/// The indexes that a collection's writes maintain.
final class BoundIndexes<Value>: Sendable {
  private typealias AddParts = @Sendable (Value, inout [IndexNote.Part]) -> Void

  private let all: [BoundIndex<Value>]
  private let sources: [(identity: IndexIdentity, source: IndexSource)]
  /// Computes a value's entries for all indexes. The closures are chained into one, since iterating over a generic
  /// array would look up its type metadata for each saved value.
  private let addParts: AddParts

  init(_ all: [BoundIndex<Value>]) {
    self.all = all
    sources = all.map { ($0.identity, $0.source) }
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

  func source(of identity: IndexIdentity) -> IndexSource? { sources.first { $0.identity === identity }?.source }

  /// Returns a value's entries for all indexes, to attach to the change that saves it.
  func note(for value: Value) -> IndexNote {
    var parts: [IndexNote.Part] = []
    parts.reserveCapacity(sources.count)
    addParts(value, &parts)
    return IndexNote(parts)
  }
}
