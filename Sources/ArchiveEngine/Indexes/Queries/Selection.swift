/// One condition of a query: the keys whose values in one index lie in some ranges, in that index's order. Without an
/// index, it is the whole collection in key order.
///
/// It is a class because each match of an answer is compared with it, and a struct would be copied each time.
package final class Selection: Sendable {
  /// The index, or nil for key order.
  let source: IndexSource?
  /// The selected values, as disjoint ranges in ascending order.
  let ranges: [ValueRange]
  /// Whether the ranges are part of the query's `signature`. They are not if an app may compute them again for each
  /// page, as from the current time.
  let hasFixedRanges: Bool
  let isDescending: Bool
  /// The entry after which the selection starts, in its own direction, or nil to start at the beginning.
  let start: IndexEntry?
  /// The last entry that the selection includes, or nil to go on to the end.
  let end: IndexEntry?
  /// Whether the selection has a `start` or an `end`.
  let isPage: Bool
  /// Whether exactly one index value is selected. The matches are then in key order, and no update can move one.
  let isOneValue: Bool

  /// Key order is modelled as an index in which every key has this one value.
  static let valueInKeyOrder = IndexKey(bytes: [IndexKey.ordinary])
  static let keyOrder = Selection(source: nil, ranges: [ValueRange(only: valueInKeyOrder)], hasFixedRanges: true)

  private init(
    source: IndexSource?, ranges: [ValueRange], hasFixedRanges: Bool, isDescending: Bool = false,
    start: IndexEntry? = nil, end: IndexEntry? = nil
  ) {
    self.source = source
    self.ranges = ranges
    self.hasFixedRanges = hasFixedRanges
    self.isDescending = isDescending
    self.start = start
    self.end = end
    isPage = start != nil || end != nil
    isOneValue = ranges.count == 1 && ranges[0].isOneValue
  }

  package convenience init(_ source: IndexSource, in range: ValueRange = .all) {
    self.init(source: source, ranges: [range], hasFixedRanges: false)
  }

  package convenience init(_ source: IndexSource, startingWith start: ValueRange) {
    self.init(source: source, ranges: [start], hasFixedRanges: true)
  }

  package convenience init(_ source: IndexSource, anyOf values: [IndexKey]) {
    let sorted = values.count > 1 ? Set(values).sorted { $0.precedes($1) } : values
    self.init(source: source, ranges: sorted.map(ValueRange.init(only:)), hasFixedRanges: true)
  }

  /// The same ranges in the other direction, with no start or end.
  var reversed: Selection {
    Selection(source: source, ranges: ranges, hasFixedRanges: hasFixedRanges, isDescending: !isDescending)
  }

  func page(after start: IndexEntry?, through end: IndexEntry?) -> Selection {
    Selection(
      source: source, ranges: ranges, hasFixedRanges: hasFixedRanges, isDescending: isDescending, start: start, end: end
    )
  }

  /// Returns the intersection with `other` as one selection.
  ///
  /// Returns nil unless the two selections use the same single-valued index, neither is a page, and one has at most one
  /// range.
  func narrowed(to other: Selection) -> Selection? {
    guard let source, source.identity == other.source?.identity, !source.isMultiValued, !isPage, !other.isPage,
      min(ranges.count, other.ranges.count) <= 1
    else { return nil }
    return Selection(
      source: source, ranges: ranges.flatMap { other.ranges.compactMap($0.overlap) },
      hasFixedRanges: hasFixedRanges, isDescending: isDescending)
  }

  var mayListRecordTwice: Bool { !isOneValue && source?.isMultiValued == true }

  var isWholeCollection: Bool { source == nil && !isPage }

  func contains(_ value: IndexKey) -> Bool {
    let position = ranges.count == 1 ? 0 : ranges.bisect { value.precedes($0.upper) }
    return position < ranges.count && ranges[position].contains(value)
  }

  @inline(__always)
  func isOnPage(_ entry: IndexEntry) -> Bool {
    guard isPage else { return true }
    if let start, !precedes(start, entry) { return false }
    if let end, precedes(end, entry) { return false }
    return true
  }

  /// Returns the entry at which a key with these index values appears, or nil if it is not selected. A key appears
  /// once, at the first of its selected values.
  @inline(__always)
  func place(of key: String, withValues values: IndexKeys) -> IndexEntry? {
    guard let value = values.only ?? firstSelected(of: values), contains(value) else { return nil }
    let entry = IndexEntry(value: value, key: key)
    return isOnPage(entry) ? entry : nil
  }

  func precedes(_ first: IndexEntry, _ second: IndexEntry) -> Bool {
    isDescending ? second.precedes(first) : first.precedes(second)
  }

  private func firstSelected(of values: IndexKeys) -> IndexKey? {
    values.filter(contains).min { isDescending ? $1.precedes($0) : $0.precedes($1) }
  }
}
