#if Postgres
  import ArchiveBackendKit

  /// One of PostgreSQL's advisory locks on a table, packed into an `int4` that ``TableWriter``'s SQL unpacks again.
  ///
  /// The two highest bits are the kind, the next 29 the number, and the lowest says whether the lock is exclusive.
  struct AdvisoryLock {
    /// What a lock is for. Each node of a ``LockSet`` has a gate and a node lock. Stripes are the locks of releases 1.0
    /// and 1.1. ``TableWriter`` explains both.
    enum Kind: Int {
      case gate = 0
      case node = 1
      case stripe = 2
    }

    let kind: Kind
    /// The node or stripe to lock. It has at most 29 bits.
    let number: Int
    let isExclusive: Bool

    static let isStripeInSQL = "lock < 0"
    /// The number to lock in SQL. It includes the kind's lower bit, which keeps a node's lock apart from its gate.
    static let numberInSQL = "lock >> 1 & \((1 << 30) - 1)"
    static let isExclusiveInSQL = "lock & 1 = 1"

    var parameter: Data { Data(int4: kind.rawValue << 30 | number << 1 | (isExclusive ? 1 : 0)) }

    /// The locks for `modes`, which maps each number to whether it is exclusive, in the order in which all clients
    /// lock.
    static func sorted(_ kind: Kind, _ modes: [Int: Bool]) -> [AdvisoryLock] {
      modes.map { AdvisoryLock(kind: kind, number: $0, isExclusive: $1) }.sorted { $0.number < $1.number }
    }
  }
#endif
