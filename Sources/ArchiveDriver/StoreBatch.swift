/// Writes and removals that happen together or not at all, and only if some conditions hold.
public struct StoreBatch: Sendable {
  /// A write or a removal.
  public struct Change: Sendable {
    /// The key to write or remove.
    public var key: String
    /// The new bytes, or nil to remove the key.
    public var data: Data?
    /// Whether the bytes are a plain property list, which a store with ``StoreCapabilities/nativeValues`` keeps as a
    /// plist value that other programs can read.
    public var isNative = false
    /// Whether the bytes are a copy of another program's file, which a ``SharedFolderStore`` must not record as written
    /// by itself.
    public var isForeign = false

    /// Creates a change.
    public init(key: String, data: Data?) {
      self.key = key
      self.data = data
    }
  }

  /// A requirement on one key's current value, which must hold for the batch to be applied.
  public struct Condition: Sendable {
    /// The key to check.
    public var key: String
    /// The revision that the key must have, or nil if it must be absent.
    public var revision: Revision?

    /// Creates a condition.
    public init(key: String, revision: Revision?) {
      self.key = key
      self.revision = revision
    }

    /// The `conflict` error to throw if the condition does not hold.
    public var conflict: ArchiveError {
      let what = revision == nil ? "the key already has a value" : "the value has changed since it was read"
      return ArchiveError(.conflict, what, remedy: "Load it again, or use update.", key: key)
    }
  }

  /// A requirement on which keys exist in a range, which must hold for the batch to be applied.
  public struct RangeCondition: Sendable {
    /// The range to check. Its limit plays no part.
    public let scan: KeyScan
    /// The number of keys that the range must have.
    public let count: Int
    /// The keys that the range must have, in ascending order, or nil if only their number matters.
    public let keys: [String]?

    package init(_ scan: KeyScan, count: Int) {
      self.scan = scan
      self.count = count
      keys = nil
    }

    /// Requires that `scan` still returns `keys`. If the scan stopped at its limit, the range is cut off after the last
    /// of those keys, since later ones were never seen.
    package init(_ scan: KeyScan, giving keys: [String]) {
      var covered = scan
      covered.limit = .max
      if keys.count >= scan.limit {
        let last = keys.last.map { Array($0.utf8) }
        if scan.isDescending {
          covered.lowerBound = last ?? scan.upperBound
        } else {
          covered.upperBound = last.map { $0 + [0] } ?? scan.lowerBound
        }
      }
      self.scan = covered
      self.keys = scan.isDescending ? keys.reversed() : keys
      count = keys.count
    }
  }

  /// The writes and removals. A backend never gets two changes for one key.
  public var changes: [Change]
  /// The conditions on single keys, all of which must hold.
  public var conditions: [Condition]
  /// The conditions on ranges, all of which must hold. The array is empty unless ``ArchiveStore/isRemote`` is true.
  public var ranges: [RangeCondition] = []

  /// Creates a batch.
  public init(changes: [Change] = [], conditions: [Condition] = []) {
    self.changes = changes
    self.conditions = conditions
  }

  /// Checks the batch's ``conditions`` against the store's current values. It does not check ``ranges``.
  ///
  /// Call this from a backend's `apply`, while other writers are locked out. It calls `read` once for each condition.
  ///
  /// - Throws: A `conflict` error for the first condition that does not hold, or whatever `read` throws.
  public func checkConditions(reading read: (String) throws -> StoredValue?) throws {
    for condition in conditions where try read(condition.key)?.revision != condition.revision {
      throw condition.conflict
    }
  }
}
