/// A description of which of a collection's values, or *records*, to read, and in what order. Creating a query reads
/// nothing.
///
///     let unread = articles.query(byUnread, equals: true)
///     let page = articles.query(byFeedAndDay, first: "news").and(unread).reversed().limit(50)
///     let entries = try page.entries()
///
/// You can run a query by itself, in an ``ArchiveSnapshot`` or an ``ArchiveTransaction``, or as an ``ObservedQuery``.
///
/// The costs given for each call assume that the query's indexes are up to date. If one is not, the call first builds
/// it or else decodes the whole collection. A program's first use of an index also decodes a few records, to check that
/// the stored index matches its closure.
///
/// A mistake in building a query is thrown when the query runs. Besides the common errors listed under ``Archives``,
/// and whatever a filter throws, running a query can throw:
///
/// - `invalidKey`, if the position given to ``after(_:)`` is not from this query.
/// - `configuration`, if it joins queries of different collections, or if an index has changed its uniqueness but not
///   its version.
/// - `unsupported`, if the store cannot keep indexes, or is encrypted without `indexes=exposed`.
public struct ArchiveQuery<Value>: Sendable {
  /// Decodes the collection's values. The query holds its collection through this reference, which keeps it cheap to
  /// copy.
  private var decoder: CollectionDecoder<Value>
  private var query: Query
  /// The argument of `after(_:)`. It is checked only when the query runs, since later calls can still change the query.
  private var position: String?
  /// The first error made in building the query, which is thrown when it runs.
  private var mistake: (any Error)?

  init(of collection: ArchiveCollection<Value>, selection: Selection?) {
    decoder = CollectionDecoder(collection)
    query = Query(prefix: collection.prefix, decoder: decoder.forEngine, selection: selection)
  }

  var collection: ArchiveCollection<Value> { decoder.collection }

  var store: StoreHandle { decoder.collection.archives.store }

  /// Returns a query for the records that match both queries, in the order of this one.
  ///
  /// The intersection is computed from index entries, before any record is loaded. Both queries must be of the same
  /// collection, or running the result throws `configuration`. If both have a limit, the lower one applies.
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

  /// Returns a query for the matching records for which `isIncluded` returns true.
  ///
  /// Running it decodes every record that the indexes select, even for a count, so narrow the query with indexes first.
  public func filter(_ isIncluded: @escaping @Sendable (Value) throws -> Bool) -> ArchiveQuery {
    changing { $0.query.add { model in try Decoded.value(in: model).map(isIncluded) == true } }
  }

  /// Returns a query for the same records in the opposite order.
  ///
  /// A record with several values in the index appears at its lowest matching value in ascending order, and at its
  /// highest in descending order.
  public func reversed() -> ArchiveQuery { changing { $0.query.reverse() } }

  /// Returns a query for at most the first `count` matching records.
  ///
  /// The limit applies after all other modifiers, wherever it is written, and replaces an earlier limit.
  public func limit(_ count: Int) -> ArchiveQuery { changing { $0.query.limit = max(count, 0) } }

  /// Returns a query for the records that follow an entry, given that entry's `position`, or for all if it is nil.
  ///
  /// The entry must have come from this query, but need not exist any more. A late page costs the same as the first.
  public func after(_ position: String?) -> ArchiveQuery { changing { $0.position = position } }

  func page(after position: String?, limit count: Int, descending: Bool) -> ArchiveQuery {
    (descending ? reversed() : self).after(position).limit(count)
  }

  /// Returns a copy that keeps the unknown fields of decoded values in `log`, or this query if `log` is nil.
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

  /// Returns the query in the engine's form, or throws the first error made in building it.
  func checked() throws -> Query {
    if let mistake { throw mistake }
    var query = query
    if let position { try query.start(after: position) }
    return query
  }

  func entries(of matches: [QueryMatch]) -> [ArchiveEntry<Value>] {
    entries(of: matches, boxedIn: Decoded<Value>.self)
  }

  /// Unboxes the matches' models. Taking the box's type as a generic parameter avoids looking up its metadata again for
  /// each match.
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
