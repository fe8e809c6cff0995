/// The records of one collection that are in each of some selections and pass a filter, in the first selection's order.
package struct Query: Sendable {
  package typealias Filter = @Sendable (_ model: AnyObject) throws -> Bool

  /// What the collection's keys start with.
  package let prefix: String
  package var limit = Int.max
  package var decoder: ModelDecoder
  /// Never empty.
  var selections: [Selection]
  /// The selections as the app has joined them. They say which query this is.
  private(set) var writtenSelections: [Selection]
  var filters: [Filter] = []
  /// Whether the matches are to be counted by their values in the last selection.
  var isGrouped = false

  /// Without a selection, it has all records by key.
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
      // Narrower ranges spare the walk through all that the other side would refuse.
      if let narrowed = order.narrowed(to: selection) { order = narrowed } else { selections.append(selection) }
    }
    writtenSelections += other.writtenSelections.filter { $0.source != nil }
    filters += other.filters
    limit = min(limit, other.limit)
  }

  /// The same records, for a caller that needs no order. Walking an index passes fewer than walking all keys.
  var inAnyOrder: Query {
    guard order.isWholeCollection, selections.count > 1 else { return self }
    var query = self
    query.selections.removeFirst()
    return query
  }

  /// The same records in the order of their keys, which no update can change.
  var inKeyOrder: Query {
    var query = inAnyOrder
    if let position = query.selections.firstIndex(where: \.isOneValue) {
      query.selections.swapAt(0, position)
    } else {
      query.selections.insert(.keyOrder, at: 0)
    }
    return query
  }

  /// Nil unless a record is in every selection. `values` gives its values in the index of the selection at a position.
  @inline(__always)
  func match(_ key: String, values: (Int) -> IndexKeys) -> QueryMatch? {
    guard let entry = selections[0].place(of: key, withValues: values(0)) else { return nil }
    for position in 1..<selections.count {
      guard selections[position].place(of: key, withValues: values(position)) != nil else { return nil }
    }
    return QueryMatch(entry: entry, groups: isGrouped ? Array(values(selections.count - 1)) : [])
  }
}

/// A record that a query has found. It is a class because it passes through many arrays, which would each copy a struct.
package final class QueryMatch {
  /// Its place in the query's order.
  let entry: IndexEntry
  /// In a grouped query, its values in the index of the last selection.
  let groups: [IndexKey]
  /// Nil unless the record was loaded.
  package internal(set) var model: AnyObject?

  init(entry: IndexEntry, groups: [IndexKey] = []) {
    self.entry = entry
    self.groups = groups
  }

  package var key: String { entry.key }
}
