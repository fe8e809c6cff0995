import StoreSupport

/// A cache of what a handle has read from a remote store and is likely to need again. `CallMemory` is its counterpart
/// for a single call.
///
/// Its contents are never trusted unchecked: a commit makes them conditions, and a read confirms them in the same round
/// trip.
final class HandleMemory: Sendable {
  /// The revision and the `Summary` that a load has read, in a store with deadlines. The value's bytes are not kept.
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

  /// Caches `value` if `key` is that of the catalog or of a list of indexes, and ignores other keys.
  func note(_ value: StoredValue?, forKey key: String) {
    guard Catalog.describesOthers(key) else { return }
    records.withLock { records in
      if records.count >= Self.capacity { records = [:] }
      records[key] = value
    }
  }

  /// Remembers a load. A service typically loads a session and then renews it, and this saves the renewal a round trip.
  func note(_ load: Load, ofKey key: String) {
    guard load.summary.data.count <= 1000 else { return }
    loads.withLock { loads in
      if loads.count >= Self.capacity { loads = [:] }
      loads[key] = load
    }
  }

  /// Returns the remembered load of a key and forgets it, since the caller's write is about to make it out of date.
  func takeLoad(ofKey key: String) -> Load? { loads.withLock { $0.removeValue(forKey: key) } }
}
