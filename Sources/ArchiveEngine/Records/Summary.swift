import StoreSupport

/// The reserved record with the engine's metadata for one key: its deadline, its size and last use in a cache, and its
/// index values.
///
/// When the key changes, each `Maintainer` uses the summary to find the key's other reserved records, without the app's
/// code.
struct Summary {
  /// A cache's bookkeeping for one value: its size in bytes, and the `UseLog` stamp of its last use.
  struct Account {
    let size: Int64
    let use: Int64
  }

  /// The values under which one index lists the key.
  struct Listing {
    let indexID: Int
    let values: IndexKeys
  }

  static let family = RecordFamily("")

  /// When the value expires, in microseconds since 1970.
  var deadline: Int64?
  var account: Account?
  /// The CRC-32C of the bytes that were indexed. A mismatch shows that a program has changed the value without updating
  /// the indexes.
  var fingerprint: UInt32 = 0
  var listings: [Listing] = []

  init() {}

  /// Parses a stored summary. Returns nil if it is damaged.
  init?(_ record: Data) {
    guard let summary = RecordReader.read(record, Self.init(from:)) else { return nil }
    self = summary
  }

  /// Parses the result of reading a summary. An absent record gives an empty summary, and a damaged or unreadable one
  /// gives nil.
  init?(in item: Cursor.Item) {
    guard item.isReadable, let summary = item.soundValue.map({ Summary($0.data) }) ?? Summary() else { return nil }
    self = summary
  }

  private init?(from reader: inout RecordReader) {
    guard let deadline = reader.number(), let use = reader.number() else { return nil }
    if deadline > 0 { self.deadline = deadline - 1 }
    if use > 0 {
      guard let size = reader.number() else { return nil }
      account = Account(size: min(size, Int64(Int32.max)), use: use - 1)
    }
    guard !reader.isAtEnd else { return }
    guard let fingerprint = reader.number() else { return nil }
    self.fingerprint = UInt32(truncatingIfNeeded: fingerprint)
    listings.reserveCapacity(4)
    while !reader.isAtEnd {
      guard let id = reader.number(), let values = Self.values(from: &reader) else { return nil }
      listings.append(Listing(indexID: Int(clamping: id), values: values))
    }
  }

  @inline(__always)
  private static func values(from reader: inout RecordReader) -> IndexKeys? {
    guard let count = reader.number() else { return nil }
    if count == 1 { return reader.bytes().map { IndexKeys(only: IndexKey(content: ShortBytes($0))) } }
    var values: [IndexKey] = []
    values.reserveCapacity(Int(min(count, 64)))
    for _ in 0..<count {
      guard let bytes = reader.bytes() else { return nil }
      values.append(IndexKey(content: ShortBytes(bytes)))
    }
    return IndexKeys(values)
  }

  /// The encoded summary, or nil if it is empty and needs no record.
  var record: Data? {
    guard deadline != nil || account != nil || !listings.isEmpty else { return nil }
    var writer = RecordWriter()
    // Times are stored plus one, so that zero can mean "none".
    writer.append(deadline.map { UInt64(clamping: min($0, .max - 1)) + 1 } ?? 0)
    writer.append(account.map { UInt64(clamping: min($0.use, .max - 1)) + 1 } ?? 0)
    if let account { writer.append(UInt64(clamping: account.size)) }
    if !listings.isEmpty { writer.append(UInt64(fingerprint)) }
    for position in listings.indices {
      writer.append(listings[position].indexID)
      writer.append(listings[position].values.count)
      for value in listings[position].values { writer.append(bytes: value.content) }
    }
    return writer.finish()
  }

  /// The key's values in an index, or nil if that index has not indexed the key.
  subscript(indexID id: Int) -> IndexKeys? { listings.first { $0.indexID == id }?.values }

  /// Removes the listings of all indexes but `identifiers`, and reserves room for one listing for each of
  /// `identifiers`.
  mutating func keepListings(of identifiers: [Int]) {
    if !listings.isEmpty { listings.removeAll { !identifiers.contains($0.indexID) } }
    listings.reserveCapacity(identifiers.count)
  }

  /// Sets the key's values in an index, or removes its listing if `values` is nil. Returns the previous values.
  mutating func replaceValues(inIndex id: Int, with values: IndexKeys?) -> IndexKeys? {
    let position = listings.indices.first { listings[$0].indexID >= id } ?? listings.count
    let isListed = position < listings.count && listings[position].indexID == id
    let earlier = isListed ? listings.remove(at: position).values : nil
    if let values {
      let listing = Listing(indexID: id, values: values)
      if position == listings.count { listings.append(listing) } else { listings.insert(listing, at: position) }
    }
    return earlier
  }

  /// Returns the key's values in an index, or nil unless they were computed from exactly `data`.
  func values(inIndex id: Int, for data: Data) -> IndexKeys? {
    fingerprint == Self.fingerprint(of: data) ? self[indexID: id] : nil
  }

  static func fingerprint(of data: Data) -> UInt32 { CRC32C.checksum(of: data) }

  /// Parses a summary, and returns nil if it is damaged, so that the caller can replace it. Unlike `init(in:)`, this
  /// throws if the record only needs another encryption key.
  static func stored(in item: Cursor.Item) throws -> Summary? {
    try item.checkEncryptionKeyIsKnown()
    return Summary(in: item)
  }

  static func stored(for keys: [String], in state: any StoreSnapshot) throws -> [Summary?] {
    try state.readEach(keys.map { family[$0] }).map(stored)
  }
}
