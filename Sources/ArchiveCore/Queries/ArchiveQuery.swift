/// Some records of a collection, in an order. Making a query reads nothing.
///
///     let unread = articles.query(byUnread, equals: true)
///     let page = articles.query(byFeedAndDay, first: "news").and(unread).reversed().limit(50)
///     let entries = try page.entries()
///
/// A query runs by itself, in an ``ArchiveSnapshot`` or an ``ArchiveTransaction``, or as an ``ObservedQuery``. A mistake in
/// it, such as a position from another query, throws when it runs.
public struct ArchiveQuery<Value>: Sendable {
  /// The collection is held through this, which keeps a query cheap to copy.
  private var decoder: CollectionDecoder<Value>
  private var query: Query
  /// It can only be checked once the query is complete.
  private var position: String?
  private var mistake: (any Error)?

  init(of collection: ArchiveCollection<Value>, selection: Selection?) {
    decoder = CollectionDecoder(collection)
    query = Query(prefix: collection.prefix, decoder: decoder.forEngine, selection: selection)
  }

  var collection: ArchiveCollection<Value> { decoder.collection }

  var store: StoreHandle { decoder.collection.archives.store }

  /// The records that are in both queries, in the order of this one. Index entries decide that, before any record is loaded.
  ///
  /// Both must be of one collection. If both have a limit, the lower one counts.
  public func and(_ other: ArchiveQuery) -> ArchiveQuery {
    do {
      try other.collection.checkIsOf(collection.archives)
      guard other.collection.prefix == collection.prefix else {
        throw ArchiveError(
          .configuration,
          "the query mixes the collections \"\(collection.prefix.dropLast())\" and \"\(other.collection.prefix.dropLast())\"",
          remedy: "Join queries of one collection only.")
      }
      let checked = try other.checked()
      return changing { $0.query.intersect(with: checked) }
    } catch {
      return failing(error)
    }
  }

  /// The records for which a closure is true. Each record that the indexes leave has to be decoded for it.
  public func filter(_ isIncluded: @escaping @Sendable (Value) throws -> Bool) -> ArchiveQuery {
    changing { $0.query.add { model in try Decoded.value(in: model).map(isIncluded) == true } }
  }

  /// The same records in the opposite order. One with several values in the index then stands at the highest.
  public func reversed() -> ArchiveQuery { changing { $0.query.reverse() } }

  /// The first `count` records. It applies last, wherever it is written, and replaces an earlier limit.
  public func limit(_ count: Int) -> ArchiveQuery { changing { $0.query.limit = max(count, 0) } }

  /// The records that follow an entry of this query, given its `position`. With nil, all from the start.
  ///
  /// A late page costs what the first does, and the entry need not exist any more.
  public func after(_ position: String?) -> ArchiveQuery { changing { $0.position = position } }

  func page(after position: String?, limit count: Int, descending: Bool) -> ArchiveQuery {
    (descending ? reversed() : self).after(position).limit(count)
  }

  /// The same query, which notes the unknown fields of its records if there is a log.
  func keepingLeftovers(in log: LeftoverLog?) -> ArchiveQuery {
    guard let log else { return self }
    var collection = collection
    collection.archives = collection.archives.keepingLeftovers(in: log)
    return changing {
      $0.decoder = CollectionDecoder(collection)
      $0.query.decoder = $0.decoder.forEngine
    }
  }

  func failing(_ error: any Error) -> ArchiveQuery { changing { $0.mistake = mistake ?? error } }

  /// What the engine runs. Throws the query's first mistake.
  func checked() throws -> Query {
    if let mistake { throw mistake }
    var query = query
    if let position { try query.start(after: position) }
    return query
  }

  func entries(of matches: [QueryMatch]) -> [ArchiveEntry<Value>] {
    entries(of: matches, boxedIn: Decoded<Value>.self)
  }

  /// With the box's type as a parameter, it is not looked up again for each match.
  @inline(never)
  private func entries<Box: Decoded<Value>>(of matches: [QueryMatch], boxedIn _: Box.Type) -> [ArchiveEntry<Value>] {
    let signature = query.signature
    let prefixLength = query.prefix.utf8.count
    var entries: [ArchiveEntry<Value>] = []
    entries.reserveCapacity(matches.count)
    for match in matches {
      guard let box = match.model as? Box else { continue }
      let position = QueryPosition(of: match, signature: signature)
      entries.append(
        ArchiveEntry(key: match.key.droppingBytes(prefixLength), value: box.value, queryPosition: position))
    }
    return entries
  }

  private func changing(_ change: (inout ArchiveQuery) -> Void) -> ArchiveQuery {
    var changed = self
    change(&changed)
    return changed
  }
}
