/// A type-erased query over one collection: the stored values that are in all `selections` and pass all `filters`, in
/// the order of the first selection.
package struct Query: Sendable {
  package typealias Filter = @Sendable (_ model: AnyObject) throws -> Bool

  /// The prefix of the collection's keys.
  package let prefix: String
  package var limit = Int.max
  package var decoder: ModelDecoder
  /// The selections to intersect. There is always at least one, and the first gives the order.
  var selections: [Selection]
  /// The selections as the app wrote them, before any were merged. The query's `signature` is made from these.
  private(set) var writtenSelections: [Selection]
  var filters: [Filter] = []
  /// Whether the query counts its matches for each index value, as `counts(by:)` does. The last element of `selections`
  /// names the index to group by.
  var isGrouped = false

  /// Creates a query. Without a selection, it matches the whole collection, in key order.
  package init(prefix: String, decoder: ModelDecoder, selection: Selection?) {
    self.prefix = prefix
    self.decoder = decoder
    selections = [selection ?? .keyOrder]
    writtenSelections = selections
  }

  var order: Selection {
    get { selections[0] }
    set { selections[0] = newValue }
  }

  var isWholeCollection: Bool { selections.count == 1 && order.isWholeCollection && filters.isEmpty && limit == .max }

  package mutating func reverse() { order = order.reversed }

  package mutating func add(_ filter: @escaping Filter) { filters.append(filter) }

  package mutating func intersect(with other: Query) {
    for selection in other.selections where !selection.isWholeCollection {
      // Merge ranges of the same index where possible, to avoid walking entries that the other selection would reject.
      if let narrowed = order.narrowed(to: selection) { order = narrowed } else { selections.append(selection) }
    }
    writtenSelections += other.writtenSelections.filter { $0.source != nil }
    filters += other.filters
    limit = min(limit, other.limit)
  }

  /// An equivalent query for a caller that needs no order. It walks an index in place of all keys, which visits fewer
  /// keys.
  var inAnyOrder: Query {
    guard order.isWholeCollection, selections.count > 1 else { return self }
    var query = self
    query.selections.removeFirst()
    return query
  }

  /// An equivalent query in key order, in which no update can change a match's position.
  var inKeyOrder: Query {
    var query = inAnyOrder
    if let position = query.selections.firstIndex(where: \.isOneValue) {
      query.selections.swapAt(0, position)
    } else {
      query.selections.insert(.keyOrder, at: 0)
    }
    return query
  }

  /// Returns the match for `key`, or nil unless it is in every selection. `values` returns its index values for the
  /// selection at a position.
  @inline(__always)
  func match(_ key: String, values: (Int) -> IndexKeys) -> QueryMatch? {
    guard let entry = selections[0].place(of: key, withValues: values(0)) else { return nil }
    for position in 1..<selections.count {
      guard selections[position].place(of: key, withValues: values(position)) != nil else { return nil }
    }
    return QueryMatch(entry: entry, groups: isGrouped ? Array(values(selections.count - 1)) : [])
  }
}

/// A key that a query has found, with its model if that was loaded. It is a class because it passes through many
/// arrays, which would each copy a struct.
package final class QueryMatch {
  /// The index entry that gives the match's place in the query's order.
  let entry: IndexEntry
  /// The match's values in the index that the query groups by. It is empty unless the query `isGrouped`.
  let groups: [IndexKey]
  /// The boxed model, or nil unless the value was loaded.
  package internal(set) var model: AnyObject?

  init(entry: IndexEntry, groups: [IndexKey] = []) {
    self.entry = entry
    self.groups = groups
  }

  package var key: String { entry.key }
}
