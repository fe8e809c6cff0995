/// Writes and removals that happen together or not at all, and only if some conditions hold.
public struct StoreBatch: Sendable {
  /// A write or a removal.
  public struct Change: Sendable {
    /// The key.
    public var key: String
    /// The new bytes, or nil to remove the key.
    public var data: Data?
    /// Whether the bytes are a plain plist, which a store with ``StoreCapabilities/nativeValues`` holds as such.
    public var isNative = false
    /// Whether the bytes are a copy of another program's file, which a ``SharedFolderStore`` must not take for its own.
    public var isForeign = false

    /// Creates a change.
    public init(key: String, data: Data?) {
      self.key = key
      self.data = data
    }
  }

  /// What a key must hold before the batch.
  public struct Condition: Sendable {
    /// The key.
    public var key: String
    /// The revision that the key must have, or nil if it must be absent.
    public var revision: Revision?

    /// Creates a condition.
    public init(key: String, revision: Revision?) {
      self.key = key
      self.revision = revision
    }

    /// The error to throw if the condition does not hold.
    public var conflict: ArchiveError {
      let what = revision == nil ? "the key already has a value" : "the value has changed since it was read"
      return ArchiveError(.conflict, what, remedy: "Load it again, or use update.", key: key)
    }
  }

  /// Which keys a range must have before the batch.
  public struct RangeCondition: Sendable {
    /// The range. It has no limit.
    public let scan: KeyScan
    /// How many keys it must have.
    public let count: Int
    /// Those keys in ascending order, or nil if only their number matters.
    public let keys: [String]?

    package init(_ scan: KeyScan, count: Int) {
      self.scan = scan
      self.count = count
      keys = nil
    }

    /// That a scan gives these keys again. If it has reached its limit, what lies behind them is of no concern.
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

  /// The changes. A backend never gets two for one key.
  public var changes: [Change]
  /// The conditions.
  public var conditions: [Condition]
  /// More conditions, which only a store that ``ArchiveStore/isRemote`` gets.
  public var ranges: [RangeCondition] = []

  /// Creates a batch.
  public init(changes: [Change] = [], conditions: [Condition] = []) {
    self.changes = changes
    self.conditions = conditions
  }

  /// Throws a conflict unless every condition holds. Call it while other writers are locked out.
  public func checkConditions(reading read: (String) throws -> StoredValue?) throws {
    for condition in conditions where try read(condition.key)?.revision != condition.revision {
      throw condition.conflict
    }
  }
}
