import StoreSupport

/// A page of an index. Its answer is right in any state: keys that the index lacks are examined one by one, and each
/// hit is checked against its value.
struct IndexQuery<Value>: Sendable {
  private typealias Hit = (entry: StoredIndex.Entry, value: Value)
  /// A place between entries: after those of `value` whose keys precede `tail`.
  private typealias Cut = (value: IndexKey, tail: [UInt8])

  let index: BoundIndex<Value>
  private var lower: Cut = (IndexKey(bytes: []), [])
  private var upper: Cut = (IndexKey(bytes: [IndexKey.ordinary + 1]), [])
  private let limit: Int
  private let isDescending: Bool

  /// A bound is a value and whether it is included.
  init(
    _ index: BoundIndex<Value>, _ from: (IndexKey, Bool)?, _ to: (IndexKey, Bool)?, _ after: String?, _ limit: Int,
    _ descending: Bool
  ) throws {
    (self.index, self.limit, isDescending) = (index, max(limit, 0), descending)
    if let (value, isIncluded) = from { lower = (value, isIncluded ? [] : [0xFF]) }
    if let (value, isIncluded) = to { upper = (value, isIncluded ? [0xFF] : []) }
    guard let after else { return }
    guard let entry = Data(base64Encoded: after).flatMap(StoredIndex.Entry.init),
      entry.key.utf8.starts(with: index.definition.prefix.utf8)
    else {
      throw ArchiveError(.invalidKey, "after: is no place in this index", remedy: "Pass the position of an entry.")
    }
    if descending, entry.position.lexicographicallyPrecedes(upper.value.bytes + upper.tail) {
      upper = (entry.value, Array(entry.key.utf8))
    } else if !descending, !entry.position.lexicographicallyPrecedes(lower.value.bytes + lower.tail) {
      lower = (entry.value, entry.key.utf8 + [0])
    }
  }

  init<Key: IndexValue>(
    _ index: BoundIndex<Value>, _ range: some RangeExpression<Key>, _ after: String?, _ limit: Int, _ descending: Bool
  ) throws {
    let (from, to): (Key?, (Key, Bool)?) =
      switch range {
      case let range as Range<Key>: (range.lowerBound, (range.upperBound, false))
      case let range as ClosedRange<Key>: (range.lowerBound, (range.upperBound, true))
      case let range as PartialRangeFrom<Key>: (range.lowerBound, nil)
      case let range as PartialRangeUpTo<Key>: (nil, (range.upperBound, false))
      case let range as PartialRangeThrough<Key>: (nil, (range.upperBound, true))
      default:
        throw ArchiveError(.unsupported, "the bounds of \(type(of: range)) are unknown", remedy: "Use ..< or ... .")
      }
    try self.init(index, from.map { ($0.indexKey, true) }, to.map { ($0.indexKey, $1) }, after, limit, descending)
  }

  /// `changed` are keys that differ from what is stored. If the index lacks keys, `isBehind` says whether to answer.
  func entries(in state: any StoreSnapshot, keeper: RecordKeeper, changed: [String] = [], isBehind: () -> Bool) throws
    -> [ArchiveEntry<Value>]?
  {
    try keeper.require(.records, for: "an index")
    try keeper.checkAllowsIndexes()
    let stored = try keeper.catalog(in: state).catalog.index(index.definition)
    let unreached = try stored?.isBuilt == true ? nil : stored?.unreached(in: state) ?? KeyScan(prefix: prefix)
    // A unique index that is built refuses the writers that leave keys waiting.
    let waiting = stored?.isBuilt == true && index.definition.isUnique ? nil : stored?.waiting
    let lacksKeys = try [unreached, waiting?.all].contains {
      try $0.map { try !state.keys(in: $0.limited(to: 1)).isEmpty } == true
    }
    if lacksKeys || stored?.isBuilt == false, !isBehind() { return nil }
    var hits = try stored.map { try listed(in: $0, of: state) } ?? []
    func examine(_ key: String, _ data: Data?) throws {
      guard let value = try data.map({ try index.decode($0, key) }) else { return }
      hits += index.keys(value).map { StoredIndex.Entry(value: $0, key: key) }.filter(contains).map { ($0, value) }
      if hits.count / 2 > max(limit, 500) { hits = page(of: hits) }
    }
    for key in changed { try examine(key, state.read(key)?.data) }
    if lacksKeys, let unreached {
      try state.forEachChunk(of: unreached) { for (key, value) in $0 { try examine(key, value.data) } }
    }
    if lacksKeys, let waiting {
      try state.forEachPage(of: waiting.all) { records in
        for key in records.map(waiting.key) { try examine(key, state.read(key)?.data) }
        return true
      }
    }
    return (lacksKeys || !changed.isEmpty ? page(of: hits) : hits).map {
      ArchiveEntry(key: $0.entry.key.droppingBytes(prefix.utf8.count), value: $0.value, indexEntry: $0.entry)
    }
  }

  private var prefix: String { index.definition.prefix }
  private var isOneValue: Bool { lower.value == upper.value }

  private func contains(_ entry: StoredIndex.Entry) -> Bool {
    let position = entry.position
    return !position.lexicographicallyPrecedes(lower.value.bytes + lower.tail)
      && position.lexicographicallyPrecedes(upper.value.bytes + upper.tail)
  }

  private func precedes(_ first: StoredIndex.Entry, _ second: StoredIndex.Entry) -> Bool {
    (isDescending ? second : first).position.lexicographicallyPrecedes((isDescending ? first : second).position)
  }

  private func page(of hits: [Hit]) -> [Hit] {
    let sorted = hits.sorted { precedes($0.entry, $1.entry) }
    return sorted.indices.filter { $0 == 0 || sorted[$0].entry != sorted[$0 - 1].entry }.prefix(limit).map {
      sorted[$0]
    }
  }

  /// The hits that the index lists, in order.
  private func listed(in stored: StoredIndex, of state: any StoreSnapshot) throws -> [Hit] {
    var hits: [Hit] = []
    func check(_ entries: [StoredIndex.Entry]) throws {
      let entries = entries.filter(contains)
      for (entry, found) in zip(entries, try state.read(entries.map(\.key))) where hits.count < limit {
        guard let value = try found.map({ try index.decode($0.data, entry.key) }) else { continue }
        if index.keys(value).contains(entry.value) { hits.append((entry, value)) }
      }
    }
    if isOneValue, index.definition.isUnique {
      try check(state.read(stored.stem(of: lower.value)).map { [try parse($0)] } ?? [])
      return hits
    }
    var rest = scan(of: stored)
    while hits.count < limit {
      let chunk = try state.chunk(of: rest.limited(to: limit - hits.count))
      guard let last = chunk.last else { break }
      var entries = try chunk.map { try parse($0.value) }
      rest.resume(after: last.key.utf8, count: 0)
      if !isOneValue, let open = entries.last, open.isLong {
        var group = KeyScan(prefix: stored.group(of: open.value), after: last.key, descending: isDescending)
        try state.forEachChunk(of: group) { entries += try $0.map { try parse($0.value) } }
        group = KeyScan(prefix: stored.group(of: open.value))
        rest.resume(after: isDescending ? group.lowerBound : group.upperBound, count: 0)
      }
      try check(entries.contains(where: \.isLong) ? entries.sorted(by: precedes) : entries)
    }
    return hits
  }

  /// The records between the cuts, and perhaps a few more.
  private func scan(of stored: StoredIndex) -> KeyScan {
    func bound(_ cut: Cut, wide: [UInt8]) -> [UInt8] {
      let isLong = cut.value.bytes.count > StoredIndex.keptBytes
      guard !isLong || isOneValue else { return stored.group(of: cut.value).utf8 + wide }
      let stem = Array(stored.stem(of: cut.value).utf8)
      if cut.tail.isEmpty || cut.tail == [0xFF] { return stem + cut.tail }
      return stem + (index.definition.isUnique ? wide : [0x20] + cut.tail)
    }
    var scan = KeyScan(prefix: stored.entries.prefix, descending: isDescending)
    (scan.lowerBound, scan.upperBound) = (bound(lower, wide: []), bound(upper, wide: [0xFF]))
    return scan
  }

  private func parse(_ record: StoredValue) throws -> StoredIndex.Entry {
    if let entry = StoredIndex.Entry(record.data) { return entry }
    throw ArchiveError(.corrupt, "\(index.definition.title) has a damaged entry", remedy: "Rebuild the index.")
  }
}

extension IndexQuery {
  /// Answers from a state of its own, after bringing the index up to date where that is possible.
  func entries(in keeper: RecordKeeper) throws -> [ArchiveEntry<Value>] {
    var mayCatchUp = !keeper.isReadOnly
    while true {
      if let entries = try keeper.withState({ try entries(in: $0, keeper: keeper) { !mayCatchUp } }) { return entries }
      mayCatchUp = false
      Contender.noteWrite()
      try keeper.build(index.erased)
    }
  }
}
