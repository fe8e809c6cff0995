/// A key with its value.
public struct ArchiveEntry<Value> {
  /// The key. In a collection, its own.
  public let key: String
  /// The value.
  public let value: Value
  private let queryPosition: QueryPosition?

  /// Inlined, since a call would look up the generic type for each entry.
  @inline(__always)
  init(key: String, value: consuming Value, queryPosition: QueryPosition? = nil) {
    self.key = key
    self.value = value
    self.queryPosition = queryPosition
  }

  /// What to pass as `after` for the next page of the same query. In a listing by key that is no query, it is the key.
  public var position: String { queryPosition?.description ?? key }
}

extension ArchiveEntry: Identifiable {
  /// The key.
  public var id: String { key }
}

extension ArchiveEntry: Sendable where Value: Sendable {}
