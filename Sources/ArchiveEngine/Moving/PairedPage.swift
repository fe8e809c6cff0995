/// The next keys of a scan in two stores, side by side.
struct PairedPage {
  /// Gives the first items of a scan, and whether they are all. It may give fewer than the count, to bound their size.
  typealias Reader = (KeyScan, _ count: Int) throws -> (items: [Cursor.Item], isAtEnd: Bool)

  /// What the first store has.
  private(set) var items: [Cursor.Item]
  /// What the second store has in the same span of keys.
  let others: [String: Cursor.Item]
  /// The end of that span. Nil if it reaches the end of the scan.
  let lastKey: String?

  init(of scan: KeyScan, count: Int, in state: any StoreSnapshot, and readOther: Reader) throws {
    let first = try state.firstItems(of: scan, count: count)
    var span = scan
    var lastKey = first.isAtEnd ? nil : first.items.last?.key
    if let lastKey { span.upperBound = lastKey.utf8 + [0] }
    // With room for one more, a store that has the same keys shows that it has no others.
    let second = try readOther(span, count + 1)
    items = first.items
    if !second.isAtEnd, let cut = second.items.last?.key {
      lastKey = cut
      items.removeAll { cut.precedesInBytes($0.key) }
    }
    self.lastKey = lastKey
    others = Dictionary(second.items.map { ($0.key, $0) }) { first, _ in first }
  }

  /// The keys that only the second store has, in order.
  var surplusKeys: [String] { others.isEmpty ? [] : Set(others.keys).subtracting(items.map(\.key)).sorted() }
}

extension StoreSnapshot {
  /// See ``PairedPage/Reader``.
  func firstItems(of scan: KeyScan, count: Int) throws -> (items: [Cursor.Item], isAtEnd: Bool) {
    guard !scan.isEmpty else { return ([], true) }
    var cursor = Cursor(scan)
    guard let items = try cursor.nextScanned(in: self, atMost: count) else { return ([], true) }
    return (items, cursor.isAtEnd)
  }
}
