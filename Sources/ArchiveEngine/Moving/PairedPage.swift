/// One page of a scan, read from two stores over the same span of keys so that they can be compared.
struct PairedPage {
  /// Returns the first items of a scan, and whether no more follow. It may return fewer than `count`, to bound their
  /// total size.
  typealias Reader = (KeyScan, _ count: Int) throws -> (items: [Cursor.Item], isAtEnd: Bool)

  /// The first store's items.
  private(set) var items: [Cursor.Item]
  /// The second store's items in the same span, by key.
  let others: [String: Cursor.Item]
  /// The last key of the span, or nil if the span reaches the end of the scan.
  let lastKey: String?

  init(of scan: KeyScan, count: Int, in state: any StoreSnapshot, and readOther: Reader) throws {
    let first = try state.firstItems(of: scan, count: count)
    var span = scan
    var lastKey = first.isAtEnd ? nil : first.items.last?.key
    if let lastKey { span.upperBound = lastKey.utf8 + [0] }
    // Ask for one more item, so that a store with the same keys can report that it has no others.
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
  /// Returns up to `count` items from the start of `scan`, and whether no more follow. This is a `PairedPage.Reader`.
  func firstItems(of scan: KeyScan, count: Int) throws -> (items: [Cursor.Item], isAtEnd: Bool) {
    guard !scan.isEmpty else { return ([], true) }
    var cursor = Cursor(scan)
    guard let items = try cursor.nextScanned(in: self, atMost: count) else { return ([], true) }
    return (items, cursor.isAtEnd)
  }
}
