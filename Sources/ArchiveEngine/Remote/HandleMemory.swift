import StoreSupport

/// What a handle has seen of a remote store, and is likely to need again.
///
/// Nothing relies on it without a check: a commit makes it a condition, and a read confirms it on its way.
final class HandleMemory: Sendable {
  /// What a load has found out about a value with a deadline. It holds nothing of the value itself.
  struct Load {
    let revision: Revision
    let summary: StoredValue
  }

  /// The catalog and the lists of indexes, which nearly every call needs and which seldom change.
  private let records = Monitor<[String: StoredValue]>([:])
  private let loads = Monitor<[String: Load]>([:])

  private static var capacity: Int { 10_000 }

  subscript(record key: String) -> StoredValue? {
    Catalog.describesOthers(key) ? records.withLock { $0[key] } : nil
  }

  /// Ignores all keys but those of the records that it keeps.
  func note(_ value: StoredValue?, forKey key: String) {
    guard Catalog.describesOthers(key) else { return }
    records.withLock { records in
      if records.count >= Self.capacity { records = [:] }
      records[key] = value
    }
  }

  /// A service loads a session and then renews it, which this spares a round trip.
  func note(_ load: Load, ofKey key: String) {
    guard load.summary.data.count <= 1000 else { return }
    loads.withLock { loads in
      if loads.count >= Self.capacity { loads = [:] }
      loads[key] = load
    }
  }

  /// For a write, which outdates it.
  func takeLoad(ofKey key: String) -> Load? { loads.withLock { $0.removeValue(forKey: key) } }
}
