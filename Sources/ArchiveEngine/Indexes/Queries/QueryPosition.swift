import StoreSupport

/// A place in the answer to a query, from which a later run of that query can go on.
///
/// Its text has the query's signature, the key, a zero and the record's value in the index, in Base64.
package struct QueryPosition: Sendable, CustomStringConvertible {
  private let entry: IndexEntry
  private let signature: UInt32

  package init(of match: QueryMatch, signature: UInt32) {
    entry = match.entry
    self.signature = signature
  }

  fileprivate init?(_ text: String) {
    guard let bytes = Data(base64Encoded: text), let keyEnd = bytes.dropFirst(4).firstIndex(of: 0),
      let key = String(validating: bytes[4..<keyEnd], as: UTF8.self), Key.problem(with: key) == nil
    else { return nil }
    signature = bytes.prefix(4).reduce(0) { $0 << 8 | UInt32($1) }
    entry = IndexEntry(value: IndexKey(bytes: Array(bytes[(keyEnd + 1)...])), key: key)
  }

  package var description: String {
    var bytes = Data([24, 16, 8, 0].map { UInt8(truncatingIfNeeded: signature >> $0) })
    bytes.append(contentsOf: entry.key.utf8)
    bytes.append(0)
    bytes.append(contentsOf: entry.value.bytes)
    return bytes.base64EncodedString()
  }

  fileprivate func entry(in query: Query) -> IndexEntry? {
    let fits = signature == query.signature && entry.key.startsWithBytes(of: query.prefix)
    return fits && query.order.contains(entry.value) ? entry : nil
  }
}

extension Query {
  /// Tells this query's positions from those of others. It leaves out the limit and the direction, so that a position
  /// also leads to the page before it.
  package var signature: UInt32 {
    var writer = RecordWriter()
    ByteView.lending(prefix) { writer.append(bytes: $0) }
    for selection in selections {
      ByteView.lending(selection.source?.definition.name ?? "") { writer.append(bytes: $0) }
      writer.append(UInt64(truncatingIfNeeded: selection.source?.definition.version ?? 0))
      let fixedRanges = selection.hasFixedRanges ? selection.ranges : []
      writer.append(fixedRanges.count)
      for range in fixedRanges { writer.append(bytes: range.lower.content) }
    }
    return writer.checksum
  }

  /// Leaves out the records up to a position. Throws unless that is from this query.
  package mutating func start(after position: String) throws {
    let remedy = "Pass the position of an entry that the same query has given."
    guard let parsed = QueryPosition(position) else {
      throw ArchiveError(.invalidKey, "the text after which the query is to start is no position", remedy: remedy)
    }
    guard let entry = parsed.entry(in: self) else {
      throw ArchiveError(.invalidKey, "the position is from another query", remedy: remedy)
    }
    order = order.page(after: entry, through: nil)
  }
}
