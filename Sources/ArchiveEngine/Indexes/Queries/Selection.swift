/// The records that have certain values in one index, in that index's order. Without an index, all records by key.
package struct Selection: Sendable {
  /// Nil for the order of the keys.
  let source: IndexSource?
  /// In ascending order. They do not overlap.
  let ranges: [ValueRange]
  /// Whether the ranges say which query this is. Those that an app may compute anew for each page, as from the time, do not.
  let hasFixedRanges: Bool
  var isDescending = false
  /// Only the records that stand after this entry, in the selection's direction.
  var start: IndexEntry?
  /// Only the records up to this entry, and with it.
  var end: IndexEntry?

  /// The order of the keys is that of an index in which all records have this one value.
  static let valueInKeyOrder = IndexKey(bytes: [IndexKey.ordinary])
  static let keyOrder = Selection(source: nil, ranges: [ValueRange(only: valueInKeyOrder)], hasFixedRanges: true)

  private init(source: IndexSource?, ranges: [ValueRange], hasFixedRanges: Bool) {
    self.source = source
    self.ranges = ranges
    self.hasFixedRanges = hasFixedRanges
  }

  package init(_ source: IndexSource, in range: ValueRange = .all) {
    self.init(source: source, ranges: [range], hasFixedRanges: false)
  }

  package init(_ source: IndexSource, startingWith start: ValueRange) {
    self.init(source: source, ranges: [start], hasFixedRanges: true)
  }

  package init(_ source: IndexSource, anyOf values: [IndexKey]) {
    let sorted = values.count > 1 ? Set(values).sorted { $0.precedes($1) } : values
    self.init(source: source, ranges: sorted.map(ValueRange.init(only:)), hasFixedRanges: true)
  }

  /// If so, the records stand in the order of their keys, and no change to a record can move it.
  var isOneValue: Bool { ranges.count == 1 && ranges[0].isOneValue }

  var mayListRecordTwice: Bool { source?.isMultiValued == true && !isOneValue }

  var isPage: Bool { start != nil || end != nil }

  var isWholeCollection: Bool { source == nil && !isPage }

  func contains(_ value: IndexKey) -> Bool {
    let position = ranges.bisect { value.precedes($0.upper) }
    return position < ranges.count && !value.precedes(ranges[position].lower)
  }

  func isOnPage(_ entry: IndexEntry) -> Bool {
    if let start, !precedes(start, entry) { return false }
    if let end, precedes(end, entry) { return false }
    return true
  }

  /// Where a key with some values stands, if it is selected. It appears once, at the first of its selected values.
  func place(of key: String, withValues values: IndexKeys) -> IndexEntry? {
    var first: IndexKey?
    for value in values where contains(value) {
      if first.map({ isDescending ? $0.precedes(value) : value.precedes($0) }) != false { first = value }
    }
    guard let first else { return nil }
    let entry = IndexEntry(value: first, key: key)
    return isOnPage(entry) ? entry : nil
  }

  func precedes(_ first: IndexEntry, _ second: IndexEntry) -> Bool {
    isDescending ? second.precedes(first) : first.precedes(second)
  }
}
