#if Postgres
  import ArchiveBackendKit

  /// The advisory locks that keep other writers from changing what a batch writes or checks.
  ///
  /// Locking is hierarchical. Keys form a tree of "nodes": the table, a key's first byte, the key up to its first and
  /// its second separator, and the key itself. For `cart:ann:17`, those below the table are `c`, `cart:`, `cart:ann:`
  /// and the key.
  ///
  /// A batch takes shared locks on each key and the nodes above it, and an exclusive one on each key that it writes.
  /// For a range, it exclusively locks the lowest node that covers the range. All clients lock in ascending order of
  /// the nodes' numbers, which rules out deadlocks.
  struct LockSet {
    /// A request to lock one node. `path` leads from the table down to that node, and the nodes above it are locked
    /// shared.
    private struct Claim {
      var path: [Int]
      var isExclusive: Bool
    }

    /// An exclusive lock on the root node, which blocks all other writers.
    static let wholeTable = LockSet(modes: [tableNode: true])

    /// The numbers of the nodes to lock, each with whether its lock is exclusive.
    private(set) var modes: [Int: Bool]

    private static var tableNode: Int { 0 }
    /// The most nodes that a batch locks. A larger batch locks fewer, higher nodes instead.
    ///
    /// Each node takes two locks, and a server with default settings has room for about that many for each connection.
    static var maxCount: Int { 48 }

    private init(modes: [Int: Bool]) { self.modes = modes }

    init(for batch: StoreBatch) {
      let written = batch.changes.map { Claim(path: Self.path(toKey: $0.key), isExclusive: true) }
      self.init(written + Self.claims(onKeys: batch.conditions.map(\.key), ranges: batch.ranges.map(\.scan)))
    }

    private init(_ wanted: [Claim]) {
      var claims = wanted
      modes = Self.modes(of: claims)
      for depth in [3, 2, 1, 0] where modes.count > Self.maxCount {
        Self.raise(&claims, toDepth: depth, saving: modes.count - Self.maxCount)
        modes = Self.modes(of: claims)
      }
    }

    /// Adds the locks that keep `keys` and `ranges` from changing, and returns those that have yet to be taken.
    mutating func cover(keys: [String], ranges: [KeyScan]) -> LockSet {
      let added = LockSet(Self.claims(onKeys: keys, ranges: ranges).filter { !covers($0) })
      modes.merge(added.modes) { $0 || $1 }
      return added
    }

    private func covers(_ claim: Claim) -> Bool {
      claim.path.contains { modes[$0] == true } || !claim.isExclusive && claim.path.allSatisfy { modes[$0] != nil }
    }

    private static func claims(onKeys keys: [String], ranges: [KeyScan]) -> [Claim] {
      keys.map { Claim(path: path(toKey: $0), isExclusive: false) }
        + ranges.map { range in
          let shared = zip(range.lowerBound, range.upperBound).prefix { $0 == $1 }.map(\.0)
          return Claim(path: path(above: shared).nodes, isExclusive: true)
        }
    }

    private static func modes(of claims: [Claim]) -> [Int: Bool] {
      var modes: [Int: Bool] = [:]
      for claim in claims {
        for node in claim.path {
          modes[node] = modes[node] == true || claim.isExclusive && node == claim.path.last
        }
      }
      return modes
    }

    /// Escalates locks: replaces the claims below a node at `depth` with an exclusive claim on that node.
    ///
    /// It starts with the node that has the most descendants, and stops once it has saved `excess` locks.
    private static func raise(_ claims: inout [Claim], toDepth depth: Int, saving excess: Int) {
      var descendants: [Int: Set<Int>] = [:]
      for claim in claims where claim.path.count > depth + 1 {
        descendants[claim.path[depth], default: []].formUnion(claim.path[(depth + 1)...])
      }
      var raised = Set<Int>()
      var saved = 0
      for (node, below) in descendants.sorted(by: { $0.value.count > $1.value.count }) where saved < excess {
        raised.insert(node)
        saved += below.count
      }
      for position in claims.indices {
        let path = claims[position].path
        guard path.count > depth + 1, raised.contains(path[depth]) else { continue }
        claims[position] = Claim(path: Array(path[...depth]), isExclusive: true)
      }
    }

    private static func path(toKey key: String) -> [Int] {
      var (nodes, hash) = path(above: key.utf8)
      // Hash one more byte, so that a key's node differs from that of a prefix with the same bytes.
      hash.add(0)
      nodes.append(node(hash))
      return nodes
    }

    /// The nodes that lie above every key that starts with `prefix`, and the hash of the whole prefix.
    private static func path(above prefix: some Collection<UInt8>) -> (nodes: [Int], hash: FNV1a) {
      var nodes = [tableNode]
      nodes.reserveCapacity(5)
      var hash = FNV1a()
      for byte in prefix {
        hash.add(byte)
        if nodes.count == 1 || nodes.count < 4 && isSeparator(byte) { nodes.append(node(hash)) }
      }
      return (nodes, hash)
    }

    /// Whether `byte` ends a level of the tree: a collection's name, a folder's name, or the value in an index entry.
    private static func isSeparator(_ byte: UInt8) -> Bool {
      byte == UInt8(ascii: ":") || byte == UInt8(ascii: "/") || byte == UInt8(ascii: " ")
    }

    /// The number of a node: 29 bits of its hash, but never zero, which is the table's.
    private static func node(_ hash: FNV1a) -> Int { max(Int(hash.value >> 3), 1) }
  }
#endif
