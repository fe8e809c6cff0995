/// How many values to read at once. It grows for as long as they are small, so that a step takes few calls and little memory.
package struct ReadPace: Sendable {
  package private(set) var count: Int
  private var largestValue = 1

  static var bytesPerStep: Int { 4 << 20 }
  private static var maxCount: Int { 1000 }

  package init(startingAt count: Int) { self.count = count }

  /// Sets the size of the next step from the values of the last.
  package mutating func follow(_ items: [Cursor.Item]) {
    largestValue -= largestValue / 8
    for position in items.indices { largestValue = max(largestValue, items[position].soundValue?.data.count ?? 0) }
    count = max(1, min(count * 2, Self.maxCount, Self.bytesPerStep / largestValue))
  }

  package mutating func halve() { count = max(count / 2, 1) }

  package mutating func shorten() { count = 1 }
}

extension StoreSnapshot {
  /// Reads some keys a few at a time, and passes on each group.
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
