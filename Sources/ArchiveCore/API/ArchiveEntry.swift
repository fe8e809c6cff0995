/// A key with its value, as returned by a listing or a query.
public struct ArchiveEntry<Value> {
  /// The key. For an entry of a collection, this is the key without the collection's name.
  public let key: String
  /// The decoded value.
  public let value: Value
  private let queryPosition: QueryPosition?

  /// Creates an entry. It is inlined, since an ordinary call would look up the generic type's metadata for each entry.
  @inline(__always)
  init(key: String, value: consuming Value, queryPosition: QueryPosition? = nil) {
    self.key = key
    self.value = value
    self.queryPosition = queryPosition
  }

  /// The text to pass as `after` to get the page that follows this entry.
  ///
  /// For an entry from a query, it is an opaque, URL-safe string that fits only that query. Otherwise it is the key.
  public var position: String { queryPosition?.description ?? key }
}

extension ArchiveEntry: Identifiable {
  /// The entry's key, which identifies it in a list.
  public var id: String { key }
}

extension ArchiveEntry: Sendable where Value: Sendable {}
