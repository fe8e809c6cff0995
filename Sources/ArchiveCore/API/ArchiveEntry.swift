/// A key with its value.
public struct ArchiveEntry<Value> {
  /// The key. In a collection, its own.
  public let key: String
  /// The value.
  public let value: Value
  private let indexPosition: IndexReader.Position?

  /// Inlined, since a call would look up the generic type for each entry.
  @inline(__always)
  init(key: String, value: consuming Value, indexPosition: IndexReader.Position? = nil) {
    self.key = key
    self.value = value
    self.indexPosition = indexPosition
  }

  /// What to pass as `after` for the next page of the same query. Outside an index, it is the key.
  public var position: String { indexPosition?.description ?? key }
}

extension ArchiveEntry: Sendable where Value: Sendable {}
