import StoreSupport

/// A pagination token: a place in a query's results, from which a later run of that query can continue.
///
/// Its text is the output of a `RecordWriter` in URL-safe Base64, with the query's signature, the key and the index
/// value.
package struct QueryPosition: Sendable, CustomStringConvertible {
  private let entry: IndexEntry
  private let signature: UInt32

  package init(of match: QueryMatch, signature: UInt32) { self.init(entry: match.entry, signature: signature) }

  private init(entry: IndexEntry, signature: UInt32) {
    self.entry = entry
    self.signature = signature
  }

  /// Parses a position's text. Fails for any other text, such as a key.
  package init?(_ text: String) {
    let padding = String(repeating: "=", count: (4 - text.utf8.count % 4) % 4)
    guard let record = Data(base64Encoded: text.replacing("-", with: "+").replacing("_", with: "/") + padding) else {
      return nil
    }
    let position: QueryPosition? = RecordReader.read(record) { reader in
      guard let signature = reader.number().flatMap(UInt32.init(exactly:)), let key = reader.bytes()?.string,
        let value = reader.bytes(), Key.problem(with: key) == nil
      else { return nil }
      return QueryPosition(
        entry: IndexEntry(value: IndexKey(content: ShortBytes(value)), key: key), signature: signature)
    }
    guard let position else { return nil }
    self = position
  }

  package var description: String {
    var writer = RecordWriter()
    writer.append(UInt64(signature))
    ByteView.lending(entry.key) { writer.append(bytes: $0) }
    writer.append(bytes: entry.value.content)
    let text = writer.finish().base64EncodedString()
    return text.replacing("+", with: "-").replacing("/", with: "_").replacing("=", with: "")
  }

  fileprivate func entry(in query: Query) -> IndexEntry? {
    let fits = signature == query.signature && entry.key.startsWithBytes(of: query.prefix)
    return fits && query.order.contains(entry.value) ? entry : nil
  }
}

extension Query {
  /// A checksum that identifies this query, so that a position from another query is rejected. It leaves out the limit
  /// and normally the direction, so that a position also leads to the previous page.
  package var signature: UInt32 {
    var writer = RecordWriter()
    ByteView.lending(prefix) { writer.append(bytes: $0) }
    // A key with several index values has another place in the reverse order, so then the direction counts.
    let first = writtenSelections[0]
    let hasOnePlace = first.source?.isMultiValued != true || first.isOneValue && first.hasFixedRanges
    if !hasOnePlace { writer.append(order.isDescending ? 1 : 0) }
    for selection in writtenSelections {
      ByteView.lending(selection.source?.definition.name ?? "") { writer.append(bytes: $0) }
      writer.append(UInt64(truncatingIfNeeded: selection.source?.definition.version ?? 0))
      let fixedRanges = selection.hasFixedRanges ? selection.ranges : []
      writer.append(fixedRanges.count)
      for range in fixedRanges { writer.append(bytes: range.lower.content) }
    }
    return writer.checksum
  }

  /// Makes the query start after `position`. Throws `invalidKey` unless that came from the same query.
  package mutating func start(after position: String) throws {
    let remedy = "Pass the position of an entry that the same query has given."
    guard let parsed = QueryPosition(position) else {
      throw ArchiveError(
        .invalidKey, "the text after which the query is to start is no position of a query", remedy: remedy)
    }
    guard let entry = parsed.entry(in: self) else {
      throw ArchiveError(.invalidKey, "the position is from another query", remedy: remedy)
    }
    order = order.page(after: entry, through: nil)
  }
}
