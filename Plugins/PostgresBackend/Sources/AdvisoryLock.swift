#if Postgres
  import ArchiveBackendKit

  /// One of a table's locks, as one number that the statement for locking takes apart again.
  struct AdvisoryLock {
    /// Its two highest bits.
    enum Kind: Int {
      case gate = 0
      case node = 1
      case stripe = 2
    }

    let kind: Kind
    /// Of 29 bits.
    let number: Int
    let isExclusive: Bool

    static let isStripeInSQL = "lock < 0"
    /// A node's has a bit more than its gate's.
    static let numberInSQL = "lock >> 1 & \((1 << 30) - 1)"
    static let isExclusiveInSQL = "lock & 1 = 1"

    var parameter: Data { Data(int4: kind.rawValue << 30 | number << 1 | (isExclusive ? 1 : 0)) }

    /// In the order in which all clients take them. `modes` says which numbers are exclusive.
    static func sorted(_ kind: Kind, _ modes: [Int: Bool]) -> [AdvisoryLock] {
      modes.map { AdvisoryLock(kind: kind, number: $0, isExclusive: $1) }.sorted { $0.number < $1.number }
    }
  }
#endif
