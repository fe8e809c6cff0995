/// Thrown when a stored index cannot answer a query, because an entry is damaged or the index's closure has changed.
/// The query then falls back to decoding the values.
struct UnreliableIndex: Error {}

/// Walks the entries of one selection, in its order.
final class EntryCursor {
  private let selection: Selection
  /// The layout of the index's reserved records. Nil when walking in key order, where the collection's keys serve as
  /// the entries.
  private let layout: IndexEntries?
  private let prefix: String
  private let records: any StoreSnapshot
  /// The enclosing transaction, if any. The entries of keys that it has changed are skipped.
  private let transaction: Transaction?
  private var startedRangeCount = 0
  private var current: (range: ValueRange, scan: KeyScan, cursor: Cursor)?
  /// Whether the transaction has changed the keys of all entries so far in the current range.
  private var isAllReplaced = true

  init(
    _ selection: Selection, laidOutAs layout: IndexEntries?, prefix: String, in records: any StoreSnapshot,
    changedBy transaction: Transaction? = nil
  ) {
    self.selection = selection
    self.layout = layout
    self.prefix = prefix
    self.records = records
    self.transaction = transaction
  }

  /// Returns about `count` more entries, or nil at the end. The array is empty if all entries of this step were
  /// filtered out.
  func next(atMost count: Int) throws -> [IndexEntry]? {
    guard let entries = try nextUnfiltered(atMost: count) else { return nil }
    let isAllWanted = entries.indices.allSatisfy { isWanted(entries[$0]) }
    return isAllWanted ? entries : entries.filter(isWanted)
  }

  @inline(__always)
  private func isWanted(_ entry: IndexEntry) -> Bool {
    selection.contains(entry.value) && selection.isOnPage(entry) && transaction?.isChanged(entry.key) != true
  }

  private func nextUnfiltered(atMost count: Int) throws -> [IndexEntry]? {
    while true {
      if let entries = try nextInCurrentRange(atMost: count) { return entries }
      guard startedRangeCount < selection.ranges.count else { return nil }
      let position = selection.isDescending ? selection.ranges.count - 1 - startedRangeCount : startedRangeCount
      let range = selection.ranges[position]
      startedRangeCount += 1
      current = nil
      // The scan is lazy, because a unique value is found without it.
      lazy var scan = self.scan(of: range)
      if selection.isPage, scan.isEmpty { continue }
      if let entries = try entriesOfUniqueValue(in: range) { return entries }
      if scan.isEmpty { continue }
      current = (range, scan, Cursor(transaction?.skippingReplaced(scan) ?? scan))
      isAllReplaced = true
    }
  }

  /// Looks up a single value of a unique index with one read. Returns nil for any other range, or if several keys share
  /// the value.
  private func entriesOfUniqueValue(in range: ValueRange) throws -> [IndexEntry]? {
    guard let layout, layout.index.definition.isUnique, range.isOneValue else { return nil }
    let found = try records.readEach([layout.uniqueName(of: range.lower)]).filter(\.isPresent)
    let entries = try layout.soundEntries(in: found)
    return entries.count == found.count ? entries : nil
  }

  private func nextInCurrentRange(atMost count: Int) throws -> [IndexEntry]? {
    guard let (range, scan, _) = current else { return nil }
    let names: [String]
    var entries: [IndexEntry]
    if let layout, layout.index.definition.isUnique, !range.isOneValue {
      guard let items = try current?.cursor.nextScanned(in: records, atMost: count) else { return nil }
      names = items.map(\.key)
      entries = try layout.soundEntries(in: items)
    } else {
      guard let listed = try current?.cursor.nextKeys(in: records, atMost: count) else { return nil }
      names = listed
      entries = try self.entries(in: range, named: names)
    }
    noteReplaced(entries, named: names, atStartOf: scan)
    guard let layout, !range.isOneValue, let lastName = names.last else { return entries }

    // Long values with the same first bytes are stored in no order. So read the rest of that group, and sort it.
    if let groupPrefix = layout.group(ofLongValueIn: lastName) {
      var group = Cursor(KeyScan(prefix: groupPrefix, after: lastName, descending: selection.isDescending))
      while let more = try group.nextScanned(in: records), let end = more.last {
        entries += try layout.soundEntries(in: more)
        current?.cursor.advance(past: end.key)
      }
    }
    if entries.indices.contains(where: { entries[$0].value.isLong }) { entries.sort(by: selection.precedes) }
    return entries
  }

  private func entries(in range: ValueRange, named names: [String]) throws -> [IndexEntry] {
    guard let layout else { return names.map { IndexEntry(value: range.lower, key: $0) } }
    let entries = range.isOneValue ? layout.entries(of: range.lower, named: names) : layout.entries(named: names)
    return try entries ?? layout.soundEntries(in: records.readEach(names))
  }

  /// Tells the transaction which leading entries of the range it has replaced, so that its next walk can skip them.
  private func noteReplaced(_ entries: [IndexEntry], named names: [String], atStartOf scan: KeyScan) {
    isAllReplaced = isAllReplaced && entries.count == names.count
    guard let transaction, isAllReplaced else { return }
    let replacedCount = entries.prefix { transaction.isChanged($0.key) }.count
    if replacedCount > 0 { transaction.noteReplaced(through: names[replacedCount - 1], atStartOf: scan) }
    isAllReplaced = replacedCount == entries.count
  }

  /// Returns a scan that covers the entries in `range` that are on the selection's page, and perhaps a few more.
  private func scan(of range: ValueRange) -> KeyScan {
    var scan =
      layout?.scan(of: range, descending: selection.isDescending)
      ?? KeyScan(prefix: prefix, descending: selection.isDescending)
    if let lowest = selection.isDescending ? selection.end : selection.start {
      let bound = names(around: lowest, in: range).lower
      if scan.lowerBound.lexicographicallyPrecedes(bound) { scan.lowerBound = bound }
    }
    if let highest = selection.isDescending ? selection.start : selection.end {
      let bound = names(around: highest, in: range).upper
      if bound.lexicographicallyPrecedes(scan.upperBound) { scan.upperBound = bound }
    }
    return scan
  }

  /// Returns bounds on the names of the reserved records around `entry`. All records below `lower` belong to lower
  /// entries, and all from `upper` on to higher ones.
  private func names(around entry: IndexEntry, in range: ValueRange) -> (lower: [UInt8], upper: [UInt8]) {
    guard let layout else { return (Array(entry.key.utf8), entry.key.utf8 + [0]) }
    if entry.value.isLong, !range.isOneValue || range.lower != entry.value {
      let group = layout.group(of: entry.value)
      return (group, group + [0xFF])
    }
    if layout.index.definition.isUnique {
      let stem = layout.stem(of: entry.value)
      return (stem, stem + [0xFF])
    }
    let name = Array(layout.ordinaryName(of: entry).utf8)
    return (name, name + [0])
  }
}

extension IndexEntries {
  func soundEntries(in records: [Cursor.Item]) throws -> [IndexEntry] {
    guard let entries = entries(in: records) else { throw UnreliableIndex() }
    return entries
  }

  /// Returns the scan of the index entries whose values are in `range`. If a bound is long, it includes all long values
  /// with the same first bytes.
  func scan(of range: ValueRange, descending: Bool = false) -> KeyScan {
    var scan = KeyScan(prefix: ReservedKey.packedPrefix, descending: descending)
    if range.isOneValue {
      // In a non-unique index, an entry's name has a space after the encoded value. Including that space lets a remote
      // store lock just this value.
      scan.lowerBound = stem(of: range.lower) + (index.definition.isUnique ? [] : [UInt8(ascii: " ")])
      scan.upperBound = scan.lowerBound + [0xFF]
    } else {
      scan.lowerBound = group(of: range.lower)
      scan.upperBound = group(of: range.upper) + (range.upper.isLong ? [0xFF] : [])
    }
    return scan
  }
}
