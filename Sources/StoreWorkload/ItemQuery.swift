import ArchiveCore

/// A description of a query on the items, which both the `Model` and a `Program` can answer.
package struct ItemQuery: Equatable, Sendable {
  package enum Part: Equatable, Sendable {
    case all
    case seats(ClosedRange<Int>)
    case anySeat([Int])
    case tags(ClosedRange<String>)
    case anyTag([String])
  }

  /// The kind of result that is asked of a query.
  package enum Form: CaseIterable, Sendable { case entries, keys, count, countsByTag }

  /// The selections that an item must all match. The first one gives the order.
  var parts: [Part]
  /// Whether only the items with even ids pass.
  var isFiltered: Bool
  var isDescending = false
  package var limit = Int.max

  /// Returns the text by which an item sorts in the answer, or nil if the item does not match.
  func place(of item: Item) -> String? {
    let values = parts.map { $0.selectedValues(of: item) }
    guard values.allSatisfy({ !$0.isEmpty }), !isFiltered || item.id.isMultiple(of: 2) else { return nil }
    return isDescending ? values[0].max() : values[0].min()
  }

  /// Returns the expected answer. `contents` must not include expired values.
  package func answer(_ form: Form, in contents: Contents) -> Answer {
    // Junk is in no index, and is left out wherever it would have to be decoded.
    let hasJunk = form != .entries && !isFiltered && parts.allSatisfy { if case .all = $0 { true } else { false } }
    let placed = contents.compactMap { key, value -> (place: String, key: String, item: Item?)? in
      guard let own = StoreKeys.own(key), let place = value.item.flatMap(place) ?? (hasJunk ? "" : nil) else {
        return nil
      }
      return (place + " " + own, own, value.item)
    }
    let page = placed.sorted { isDescending ? $0.place > $1.place : $0.place < $1.place }.prefix(limit)
    switch form {
    case .entries: return Answer(page.map(\.item))
    case .keys: return .keys(page.map(\.key))
    case .count: return .number(page.count)
    case .countsByTag:
      return .counts(page.flatMap { Set($0.item?.tags ?? []) }.sorted())
    }
  }
}

extension ItemQuery.Part {
  /// Returns the item's index values that this part selects, as text that sorts in the same order as the index.
  fileprivate func selectedValues(of item: Item) -> [String] {
    switch self {
    case .all: [""]
    case .seats(let range): range.contains(item.seat) ? ["\(item.seat)"] : []
    case .anySeat(let seats): seats.contains(item.seat) ? ["\(item.seat)"] : []
    case .tags(let range): item.tags.filter(range.contains)
    case .anyTag(let tags): item.tags.filter(tags.contains)
    }
  }
}

extension Program {
  func query(_ description: ItemQuery) -> ArchiveQuery<Item> {
    var query = description.parts.dropFirst().reduce(query(description.parts[0])) { $0.and(self.query($1)) }
    if description.isFiltered { query = query.filter { $0.id.isMultiple(of: 2) } }
    if description.isDescending { query = query.reversed() }
    return query.limit(description.limit)
  }

  package func answer(_ form: ItemQuery.Form, of query: ArchiveQuery<Item>) throws -> Answer {
    switch form {
    case .entries: Answer(try query.entries())
    case .keys: .keys(try query.keys())
    case .count: .number(try query.count())
    case .countsByTag: Answer(indexedCounts: try query.counts(by: byTag))
    }
  }

  package func answer(_ form: ItemQuery.Form, of query: ArchiveQuery<Item>) async throws -> Answer {
    switch form {
    case .entries: Answer(try await query.entries())
    case .keys: .keys(try await query.keys())
    case .count: .number(try await query.count())
    case .countsByTag: Answer(indexedCounts: try await query.counts(by: byTag))
    }
  }

  package func answer(_ form: ItemQuery.Form, of description: ItemQuery, in snapshot: ArchiveSnapshot) throws -> Answer
  {
    let query = query(description)
    switch form {
    case .entries where description.limit == .max:
      var visited: [Item] = []
      try snapshot.forEach(query) { visited.append($0.value) }
      return Answer(visited)
    case .entries:
      // Two pages, which together must be the one that was asked for.
      let first = try snapshot.entries(query.limit(1))
      return Answer(try first + snapshot.entries(query.after(first.last?.position).limit(description.limit - 1)))
    case .keys: return .keys(try snapshot.keys(query))
    case .count: return .number(try snapshot.count(query))
    case .countsByTag: return Answer(indexedCounts: try snapshot.counts(query, by: byTag))
    }
  }

  private func query(_ part: ItemQuery.Part) -> ArchiveQuery<Item> {
    let version = bySeat.version
    return switch part {
    case .all: items.query()
    case .seats(let range): items.query(bySeat, in: range.lowerBound * version...range.upperBound * version)
    case .anySeat(let seats): items.query(bySeat, anyOf: seats.map { $0 * version })
    case .tags(let range): items.query(byTag, in: "\(version)\(range.lowerBound)"..."\(version)\(range.upperBound)")
    case .anyTag(let tags): items.query(byTag, anyOf: tags.map { "\(version)\($0)" })
    }
  }
}

extension Answer {
  /// Converts the result of `counts(by:)`. It drops the index version with which `Program` prefixes each indexed tag.
  fileprivate init(indexedCounts: [String: Int]) {
    self = .counts(indexedCounts.flatMap { repeatElement(String($0.dropFirst()), count: $1) }.sorted())
  }
}
