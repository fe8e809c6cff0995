import StoreSupport

/// The records that nearly every call needs and that seldom change, as a handle has seen them last.
///
/// Nothing relies on them without a check: a commit makes them conditions, and a read confirms them on its way.
final class SettledRecords: Sendable {
  private let records = Monitor<[String: StoredValue]>([:])

  private static var capacity: Int { 10_000 }

  subscript(key: String) -> StoredValue? {
    Catalog.describesOthers(key) ? records.withLock { $0[key] } : nil
  }

  /// Ignores any other key.
  func note(_ value: StoredValue?, forKey key: String) {
    guard Catalog.describesOthers(key) else { return }
    records.withLock { records in
      if records.count >= Self.capacity { records = [:] }
      records[key] = value
    }
  }
}
