import StoreSupport

/// One page of a listing. Keys are compared by their UTF-8 bytes.
public struct KeyRange: Sendable {
  /// What every key starts with.
  public var prefix: String
  /// The key that all come after: the last one of the previous page.
  public var after: String?
  /// The greatest number of keys.
  public var limit: Int

  /// Creates a range.
  public init(prefix: String = "", after: String? = nil, limit: Int = .max) {
    self.prefix = prefix
    self.after = after
    self.limit = limit
  }

  /// Whether a name is a valid key in NFC, and lies in the range.
  public func contains(_ name: String) -> Bool {
    name.utf8.starts(with: prefix.utf8) && after?.precedesInBytes(name) != false && Key.problem(with: name) == nil
      && name.isComposed
  }

  /// The page, for a backend that has its names in no order. Names that are no valid keys are left out.
  public func page(from names: some Sequence<String>) -> [String] {
    Array(Set(names.lazy.map(\.composed).filter(contains)).sorted { $0.precedesInBytes($1) }.prefix(limit))
  }
}
