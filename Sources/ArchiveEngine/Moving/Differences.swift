import StoreSupport

/// A key for which two stores differ, and the way in which they do.
public struct StoreDifference: Hashable, Sendable {
  /// A way in which two stores can differ for one key. Later releases may add kinds.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// The kind's name as one word, such as "added".
    public let description: String

    /// Only the first store has a value for the key.
    public static let removed = Kind(description: "removed")
    /// Only the second store has a value for the key.
    public static let added = Kind(description: "added")
    /// Both stores have a value for the key, and the values differ.
    public static let changed = Kind(description: "changed")
    /// Both stores have the same value for the key, but with different deadlines.
    public static let deadline = Kind(description: "deadline")
    /// Both stores have a value for the key, and at least one of the two cannot be read.
    public static let unreadable = Kind(description: "unreadable")
  }

  /// The key for which the stores differ.
  public let key: String
  /// The way in which the stores differ for this key.
  public let kind: Kind
}

/// Compares the values and deadlines in one state of each of two stores, ignoring expired values.
package struct Comparison {
  private struct Side {
    let engine: Engine
    let state: any StoreSnapshot
  }

  /// An unexpired value with its deadline.
  private struct Visible {
    let item: Cursor.Item
    let deadline: Int64?
  }

  private let first: Side
  private let second: Side
  /// The time that both stores' deadlines are compared with, so that no value expires between the two reads.
  private let time: Int64

  package static func differences(between first: Engine, and second: Engine, progress: ProgressHandler) throws
    -> [StoreDifference]
  {
    for engine in [first, second] {
      try engine.checkIsInUse()
      _ = try engine.checkCanBeCarried()
    }
    return try first.storage.withBestState { firstState in
      try second.storage.withBestState { secondState in
        let comparison = Comparison(
          first: Side(engine: first, state: firstState), second: Side(engine: second, state: secondState),
          time: first.expiry.now)
        return try comparison.run(progress: progress)
      }
    }
  }

  private func run(progress: ProgressHandler) throws -> [StoreDifference] {
    let total = try first.state.count(in: KeyScan())
    var differences: [StoreDifference] = []
    var doneCount = 0
    var position = ContentPosition.startOfValues
    while let scan = position.rest {
      try StoreCall.checkCancellation()
      let page = try PairedPage(of: scan, count: 2000, in: first.state, and: second.state.firstItems)
      let left = try visibleValues(among: page.items, of: first)
      let right = try visibleValues(among: Array(page.others.values), of: second)
      for key in Set(left.keys).union(right.keys).sorted() {
        if let kind = try difference(left[key], right[key]) {
          differences.append(StoreDifference(key: key, kind: kind))
        }
      }
      position.advance(past: page.lastKey)
      doneCount += page.items.count
      try progress(TransferProgress(.comparison, done: doneCount, of: total))
    }
    return differences
  }

  private func visibleValues(among items: [Cursor.Item], of side: Side) throws -> [String: Visible] {
    let present = items.filter(\.isPresent)
    let expiry = side.engine.expiry
    let deadlines =
      try side.engine.storage.mayHoldRecords
      ? expiry.deadlines(of: present.map(\.key), in: side.state) : present.map { _ in nil }
    var values = [String: Visible](minimumCapacity: present.count)
    for (item, deadline) in zip(present, deadlines) where deadline ?? .max > time {
      values[item.key] = Visible(item: item, deadline: deadline)
    }
    return values
  }

  private func difference(_ left: Visible?, _ right: Visible?) throws -> StoreDifference.Kind? {
    if let left, let right, try areSame(left.item, right.item) {
      return left.deadline == right.deadline ? nil : .deadline
    }
    switch (try valueItem(left, of: first), try valueItem(right, of: second)) {
    case (nil, nil): return nil
    case (_?, nil): return .removed
    case (nil, _?): return .added
    case (let left?, let right?): return left.isReadable && right.isReadable ? .changed : .unreadable
    }
  }

  /// Returns the value's item, or nil if there is none or it is another program's file, which a move or a copy leaves
  /// behind.
  private func valueItem(_ visible: Visible?, of side: Side) throws -> Cursor.Item? {
    guard let item = visible?.item else { return nil }
    let reader = ContentReader(
      source: side.engine, destination: nil, limits: side.engine.options.limits, checksValues: false)
    return try reader.read([item], from: side.state).leftBehind.isEmpty ? item : nil
  }

  /// Whether two values are equal. A preference has another form in a defaults domain, so it is enough that copying
  /// either value would produce the other.
  private func areSame(_ left: Cursor.Item, _ right: Cursor.Item) throws -> Bool {
    guard let leftValue = left.soundValue, let rightValue = right.soundValue else { return false }
    let leftCapabilities = first.engine.storage.capabilities
    let rightCapabilities = second.engine.storage.capabilities
    return try StoreBatch.Change(copying: (left.key, leftValue), from: leftCapabilities, to: rightCapabilities).gives(
      rightValue)
      || StoreBatch.Change(copying: (left.key, rightValue), from: rightCapabilities, to: leftCapabilities).gives(
        leftValue)
  }
}
