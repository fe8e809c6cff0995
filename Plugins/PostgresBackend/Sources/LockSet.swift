#if Postgres
  import ArchiveBackendKit

  /// The advisory locks that keep other writers from changing what a batch writes or checks.
  ///
  /// Keys form a tree: the table, a key's first byte, the key up to its first and its second separator, and the key itself.
  /// A batch locks the nodes above each key shared, and the key exclusively if it writes it. For a range it locks the lowest
  /// node above it exclusively. All clients lock in ascending order, which rules out deadlocks.
  struct LockSet {
    /// The nodes from the table down to what is claimed.
    private struct Claim {
      var path: [Int]
      var isExclusive: Bool
    }

    /// Keeps all other writers out.
    static let wholeTable = LockSet(modes: [tableNode: true])

    /// Whether each node is locked exclusively.
    private(set) var modes: [Int: Bool]

    private static var tableNode: Int { 0 }
    /// A server with default settings has room for about twice as many locks for each connection. A larger batch locks
    /// higher nodes.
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

    /// Adds what it takes to keep some more keys and ranges as they are, and returns that.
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

    /// Replaces the claims below some nodes with those nodes, the fullest first, until that has saved enough locks.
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
      // This keeps a key apart from the prefix with the same bytes.
      hash.add(0)
      nodes.append(node(hash))
      return nodes
    }

    /// The nodes that are above all keys with a prefix, and the prefix's hash.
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

    /// These end a collection's name, a folder's, and the value in an index entry.
    private static func isSeparator(_ byte: UInt8) -> Bool {
      byte == UInt8(ascii: ":") || byte == UInt8(ascii: "/") || byte == UInt8(ascii: " ")
    }

    /// A number of 29 bits, which is never the table's.
    private static func node(_ hash: FNV1a) -> Int { max(Int(hash.value >> 3), 1) }
  }
#endif
