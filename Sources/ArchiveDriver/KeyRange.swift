import StoreSupport

/// A request for one page of users' keys, in ascending order of their UTF-8 bytes.
///
/// ``ArchiveStore/keys(in:)`` takes a range. Snapshots take the more general ``KeyScan``.
public struct KeyRange: Sendable {
  /// The prefix that every key in the range starts with.
  public var prefix: String
  /// The last key of the previous page, or nil for the first page. Only later keys are in the range.
  public var after: String?
  /// The maximum number of keys in the page.
  public var limit: Int

  /// Creates a range.
  public init(prefix: String = "", after: String? = nil, limit: Int = .max) {
    self.prefix = prefix
    self.after = after
    self.limit = limit
  }

  /// Returns whether `name` is a valid key in Unicode NFC that lies in the range. The limit plays no part.
  public func contains(_ name: String) -> Bool {
    name.utf8.starts(with: prefix.utf8) && after?.precedesInBytes(name) != false && Key.problem(with: name) == nil
      && name.isComposed
  }

  /// Selects this range's page from unordered names, for a backend that cannot list its keys in order.
  ///
  /// Names are converted to NFC, and those that are not valid keys are left out.
  ///
  /// - Complexity: O(*n* log *n*), where *n* is the number of names.
  public func page(from names: some Sequence<String>) -> [String] {
    Array(Set(names.lazy.map(\.composed).filter(contains)).sorted { $0.precedesInBytes($1) }.prefix(limit))
  }
}
