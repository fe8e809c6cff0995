import StoreSupport

/// Iterates over a range of keys in short steps and bounded memory. Each step may use a different snapshot.
///
/// A cursor lists keys a page at a time, and reads their values a few at a time. Its position is the last key that it
/// has advanced past. To resume from a saved position, call ``advance(past:)`` on a new cursor.
package struct Cursor: Sendable {
  /// A key with the result of reading it: a value, no value, or an error.
  package struct Item: Sendable {
    package let key: String
    /// The value, or nil if the key has none or reading it failed.
    package let soundValue: StoredValue?
    /// The read error. It is boxed as `any Error`, since an `ArchiveError` is several times as large as the other
    /// fields.
    private let failure: (any Error)?

    package init(key: String, value: StoredValue?) {
      self.key = key
      soundValue = value
      failure = nil
    }

    package init(key: String, error: ArchiveError) {
      self.key = key
      soundValue = nil
      failure = error
    }

    package var isReadable: Bool { failure == nil }
    /// Whether the key has a value, readable or not.
    package var isPresent: Bool { soundValue != nil || failure != nil }
    package var error: ArchiveError? { failure.flatMap { $0 as? ArchiveError } }

    /// The value, or nil if the key has none. Throws the read error if there was one.
    package var value: StoredValue? {
      get throws {
        if let failure { throw failure }
        return soundValue
      }
    }
  }

  /// How many keys to list at once. The number is large, since some backends sort all their keys for each listing.
  package static var pageSize: Int { 10_000 }

  /// The part of the range that has not been listed yet. Its limit is zero once the listing has reached the end.
  private var unlisted: KeyScan
  private var listed: ArraySlice<String> = []
  private var pace = ReadPace(startingAt: 1)

  package init(_ scan: KeyScan) { unlisted = scan }

  /// The keys that have been listed, and that the cursor has not advanced past.
  package var upcomingKeys: ArraySlice<String> { listed }

  /// Whether it is known that no key follows.
  package var isAtEnd: Bool { listed.isEmpty && unlisted.limit == 0 }

  /// Returns whether any keys remain, listing the next page if necessary. Keys that fail `isIncluded` are skipped.
  package mutating func hasMore(
    in state: some StoreSnapshot, pageSize: Int = pageSize, where isIncluded: (String) throws -> Bool = { _ in true }
  ) throws -> Bool {
    while listed.isEmpty, unlisted.limit > 0 {
      listed = try nextPage(in: state, atMost: pageSize).filter(isIncluded)[...]
    }
    return !listed.isEmpty
  }

  /// Reads the values of the next few listed keys, without advancing.
  ///
  /// If a read fails, the cursor falls back to one key at a time, so the failing key is returned alone with its error.
  /// `conflict` and `moved` are thrown instead, since they concern the whole snapshot.
  package mutating func read(in state: some StoreSnapshot) throws -> [Item] {
    let keys = Array(listed.prefix(pace.count))
    guard let first = keys.first else { return [] }
    try Self.stopIfSuspending()
    do {
      let values = keys.count == 1 ? [try naming(first) { try state.read(first) }] : try state.read(keys)
      let items = zip(keys, values).map { Item(key: $0, value: $1) }
      pace.follow(items)
      return items
    } catch let error as ArchiveError where error.kind != .conflict && error.kind != .moved {
      pace.shorten()
      return keys.count == 1 ? [Item(key: first, error: error)] : try read(in: state)
    }
  }

  /// Advances past `key` and all keys before it, whether they have been listed or not.
  package mutating func advance(past key: String) {
    let isDescending = unlisted.isDescending
    listed = listed.drop { !(isDescending ? $0.precedesInBytes(key) : key.precedesInBytes($0)) }
    unlisted.resume(after: key.utf8, count: 0)
  }

  /// Advances past `count` listed keys, such as those that ``read(in:)`` has returned.
  package mutating func advance(by count: Int) { listed = listed.dropFirst(count) }

  /// Makes the next step read only one value, for a caller that keeps having to discard what was read ahead.
  package mutating func shortenSteps() { pace.shorten() }

  /// Returns the next page of keys and advances past it, or returns nil at the end.
  package mutating func nextKeys(in state: some StoreSnapshot, atMost count: Int = pageSize) throws -> [String]? {
    guard listed.isEmpty else { return Array(exchange(&listed, with: [])) }
    let page = try nextPage(in: state, atMost: count)
    return page.isEmpty ? nil : page
  }

  /// Returns the next few keys with their values and advances past them, or returns nil at the end.
  package mutating func next(in state: some StoreSnapshot) throws -> [Item]? {
    guard try hasMore(in: state) else { return nil }
    let items = try read(in: state)
    advance(by: items.count)
    return items
  }

  /// Returns the next few keys with their values and advances past them, or returns nil at the end. Unlike
  /// ``next(in:)``, this makes a single scan and does not list ahead, which suits a caller that may stop early.
  package mutating func nextScanned(in state: some StoreSnapshot, atMost count: Int = 500) throws -> [Item]? {
    guard listed.isEmpty, unlisted.limit > 0 else { return try next(in: state) }
    try Self.stopIfSuspending()
    var items: [Item] = []
    items.reserveCapacity(min(count, 64))
    var size = 0
    do {
      try state.scan(unlisted.limited(to: count)) { key, value in
        items.append(Item(key: key, value: value))
        size += value.data.count
        return size < ReadPace.bytesPerStep
      }
      if items.count < count, size < ReadPace.bytesPerStep { unlisted.limit = items.count }
    } catch let error as ArchiveError where error.isAboutValue || !unlisted.isReserved && error.isErrno(EACCES, EPERM) {
      // A scan stops at a damaged value or at a file that this user may not read. Listing the key gets past it.
      if items.isEmpty { return try hasMore(in: state, pageSize: 1) ? next(in: state) : nil }
    }
    guard let last = items.last else { return nil }
    unlisted.resume(after: last.key.utf8, count: items.count)
    return items
  }

  private mutating func nextPage(in state: some StoreSnapshot, atMost count: Int) throws -> [String] {
    guard unlisted.limit > 0 else { return [] }
    try Self.stopIfSuspending()
    let page = try state.keys(in: unlisted.limited(to: count))
    if let last = page.last { unlisted.resume(after: last.utf8, count: page.count) }
    if page.count < count { unlisted.limit = 0 }
    return page
  }

  /// Throws `suspended` if the store is being suspended. Long work advances through a cursor, so this one check keeps
  /// `suspend()` from waiting for the end of that work.
  private static func stopIfSuspending() throws {
    if StopSignal.current?.isRaised == true { throw ArchiveError.suspendedStore }
  }
}

extension [Cursor.Item] {
  /// Returns the keys that have values, with those values. Throws the error of the first item that could not be read.
  package func entries() throws -> [StoredEntry] {
    try compactMap { item in try item.value.map { (item.key, $0) } }
  }
}
