/// A key with its value.
public struct ArchiveEntry<Value> {
  /// The key. In a collection, its own.
  public let key: String
  /// The value.
  public let value: Value
  var indexPosition: IndexReader.Position?

  /// What to pass as `after` for the next page of the same query. Outside an index, it is the key.
  public var position: String { indexPosition?.description ?? key }
}

extension ArchiveEntry: Sendable where Value: Sendable {}
