/// Chooses how many values to read in one call to the store, to keep both the number of calls and the memory low.
///
/// The count doubles after each step, up to 1,000 values or about 4 MiB, judging by the largest recent value.
package struct ReadPace: Sendable {
  package private(set) var count: Int
  private var largestValue = 1

  static var bytesPerStep: Int { 4 << 20 }
  private static var maxCount: Int { 1000 }

  package init(startingAt count: Int) { self.count = count }

  /// Sets the size of the next step from the sizes of the values that the last step has read.
  package mutating func follow(_ items: [Cursor.Item]) {
    largestValue -= largestValue / 8
    for position in items.indices { largestValue = max(largestValue, items[position].soundValue?.data.count ?? 0) }
    count = max(1, min(count * 2, Self.maxCount, Self.bytesPerStep / largestValue))
  }

  package mutating func halve() { count = max(count / 2, 1) }

  package mutating func shorten() { count = 1 }
}

extension StoreSnapshot {
  /// Reads `keys` in groups that a `ReadPace` sizes, and calls `visit` with each group.
  package func readInSteps(_ keys: [String], visit: ([Cursor.Item]) throws -> Void) throws {
    var rest = keys[...]
    var pace = ReadPace(startingAt: 16)
    while !rest.isEmpty {
      let group = Array(rest.prefix(pace.count))
      rest = rest.dropFirst(group.count)
      let items = try readEach(group)
      pace.follow(items)
      try visit(items)
    }
  }
}
