/// The records that have certain values in one index, in that index's order. Without an index, all records by key.
///
/// It is a class because each record of an answer is compared with it, and a struct would be copied for that.
package final class Selection: Sendable {
  /// Nil for the order of the keys.
  let source: IndexSource?
  /// In ascending order. They do not overlap.
  let ranges: [ValueRange]
  /// Whether the ranges say which query this is. Those that an app may compute anew for each page, as from the time, do not.
  let hasFixedRanges: Bool
  let isDescending: Bool
  /// Only the records that stand after this entry, in the selection's direction.
  let start: IndexEntry?
  /// Only the records up to this entry, and with it.
  let end: IndexEntry?
  /// Whether it has a start or an end.
  let isPage: Bool
  /// If so, the records stand in the order of their keys, and no change to a record can move it.
  let isOneValue: Bool

  /// The order of the keys is that of an index in which all records have this one value.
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

  /// All its records in the other direction, with no start or end.
  var reversed: Selection {
    Selection(source: source, ranges: ranges, hasFixedRanges: hasFixedRanges, isDescending: !isDescending)
  }

  func page(after start: IndexEntry?, through end: IndexEntry?) -> Selection {
    Selection(
      source: source, ranges: ranges, hasFixedRanges: hasFixedRanges, isDescending: isDescending, start: start, end: end
    )
  }

  /// The records that are in both. Nil unless ranges can say that: both are of one index, which has one value for each record.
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

  /// Where a key with some values stands, if it is selected. It appears once, at the first of its selected values.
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
