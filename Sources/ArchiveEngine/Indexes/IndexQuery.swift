import StoreSupport

/// One page of an index: a range of its values, a direction, a position to go on from, and a limit.
package struct IndexQuery: Sendable {
  package struct Bound: Sendable {
    let value: IndexKey
    let isIncluded: Bool

    package init(_ value: some IndexValue, isIncluded: Bool = true) {
      self.value = value.indexKey
      self.isIncluded = isIncluded
    }
  }

  /// A place between entries: after those of `value` whose keys precede `tail`.
  private struct Cut {
    let value: IndexKey
    let tail: [UInt8]

    func isAbove(_ entry: IndexEntry) -> Bool {
      guard entry.value == value else { return entry.value.precedes(value) }
      return !tail.isEmpty && ByteView.lending(entry.key) { $0.buffer.lexicographicallyPrecedes(tail) }
    }
  }

  package let source: IndexSource
  let limit: Int
  let isDescending: Bool
  /// The bounds of all pages together.
  private let range: (lower: Cut, upper: Cut)
  /// The bounds of this page and those that follow.
  private var lower: Cut
  private var upper: Cut

  package init(_ source: IndexSource, from: Bound?, to: Bound?, after: String?, limit: Int, descending: Bool) throws {
    self.source = source
    self.limit = max(limit, 0)
    isDescending = descending
    lower = Cut(value: from?.value ?? IndexKey(bytes: []), tail: from?.isIncluded == false ? [0xFF] : [])
    upper = Cut(
      value: to?.value ?? IndexKey(bytes: [IndexKey.ordinary + 1]), tail: to?.isIncluded == true ? [0xFF] : [])
    range = (lower, upper)
    guard let after else { return }
    guard let entry = Data(base64Encoded: after).flatMap(IndexEntry.init(position:)),
      source.definition.covers(entry.key)
    else {
      throw ArchiveError(.invalidKey, "after: is no place in this index", remedy: "Pass the position of an entry.")
    }
    if descending, upper.isAbove(entry) {
      upper = Cut(value: entry.value, tail: Array(entry.key.utf8))
    } else if !descending, !lower.isAbove(entry) {
      lower = Cut(value: entry.value, tail: entry.key.utf8 + [0])
    }
  }

  /// The value that the query asks for, if it is only one.
  var onlyValue: IndexKey? { lower.value == upper.value ? lower.value : nil }

  func contains(_ entry: IndexEntry) -> Bool { !lower.isAbove(entry) && upper.isAbove(entry) }

  /// Where a key with some values stands in the whole answer. It appears once, at the first value that is in the range.
  func place(of key: String, withValues values: IndexKeys) -> IndexEntry? {
    let entries = values.map { IndexEntry(value: $0, key: key) }
    return entries.filter { !range.lower.isAbove($0) && range.upper.isAbove($0) }.min(by: precedes)
  }

  func precedes(_ first: IndexEntry, _ second: IndexEntry) -> Bool {
    isDescending ? second.precedes(first) : first.precedes(second)
  }

  /// The records of an index that lie between the cuts, and perhaps a few more.
  func scan(of entries: IndexEntries) -> KeyScan {
    func bound(_ cut: Cut, wide: [UInt8]) -> [UInt8] {
      guard !cut.value.isLong || onlyValue != nil else { return entries.group(of: cut.value) + wide }
      let stem = entries.stem(of: cut.value)
      if cut.tail.isEmpty || cut.tail == [0xFF] { return stem + cut.tail }
      return stem + (entries.index.definition.isUnique ? wide : entries.suffix(forKey: cut.tail))
    }
    var scan = KeyScan(prefix: ReservedKey.packedPrefix, descending: isDescending)
    scan.lowerBound = bound(lower, wide: [])
    scan.upperBound = bound(upper, wide: [0xFF])
    return scan
  }
}
