import StoreSupport

/// Walks a range of keys in short steps and bounded memory. Each step may use another state of the store.
///
/// Its position is the last key that it has passed. To go on from a stored one, call ``advance(past:)`` on a new cursor.
package struct Cursor: Sendable {
  /// A key with what reading it gave.
  package struct Item: Sendable {
    package let key: String
    /// Nil for a key that has gone, or whose value cannot be read.
    package let soundValue: StoredValue?
    /// Kept in a box, since an `ArchiveError` is several times as large as the rest.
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

    /// Throws what reading it threw.
    package var value: StoredValue? {
      get throws {
        if let failure { throw failure }
        return soundValue
      }
    }
  }

  /// Large, since some backends sort all their keys for each listing.
  package static var pageSize: Int { 10_000 }

  /// What comes after the keys that have been listed.
  private var unlisted: KeyScan
  private var listed: ArraySlice<String> = []
  private var pace = ReadPace(startingAt: 1)

  package init(_ scan: KeyScan) { unlisted = scan }

  /// The listed keys that have not been passed yet.
  package var upcomingKeys: ArraySlice<String> { listed }

  /// Whether it is known that no key follows.
  package var isAtEnd: Bool { listed.isEmpty && unlisted.limit == 0 }

  /// Lists more keys if it has to. False at the end. Keys for which `isIncluded` is false are passed over.
  package mutating func hasMore(
    in state: some StoreSnapshot, pageSize: Int = pageSize, where isIncluded: (String) throws -> Bool = { _ in true }
  ) throws -> Bool {
    while listed.isEmpty, unlisted.limit > 0 {
      listed = try nextPage(in: state, atMost: pageSize).filter(isIncluded)[...]
    }
    return !listed.isEmpty
  }

  /// Reads the next few listed keys, and does not pass them. A value that cannot be read comes alone, with its error.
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

  /// Passes a key and all before it, whether they have been listed or not.
  package mutating func advance(past key: String) {
    let isDescending = unlisted.isDescending
    listed = listed.drop { !(isDescending ? $0.precedesInBytes(key) : key.precedesInBytes($0)) }
    unlisted.resume(after: key.utf8, count: 0)
  }

  /// Passes a number of listed keys, such as those that ``read(in:)`` has given.
  package mutating func advance(by count: Int) { listed = listed.dropFirst(count) }

  /// Makes the next step one value long, for a walk whose read-ahead keeps going to waste.
  package mutating func shortenSteps() { pace.shorten() }

  /// The next keys, or nil at the end.
  package mutating func nextKeys(in state: some StoreSnapshot, atMost count: Int = pageSize) throws -> [String]? {
    guard listed.isEmpty else { return Array(exchange(&listed, with: [])) }
    let page = try nextPage(in: state, atMost: count)
    return page.isEmpty ? nil : page
  }

  /// The next keys with their values, or nil at the end.
  package mutating func next(in state: some StoreSnapshot) throws -> [Item]? {
    guard try hasMore(in: state) else { return nil }
    let items = try read(in: state)
    advance(by: items.count)
    return items
  }

  /// The same in one call to the store and with no listing ahead, which suits a walk that may stop early.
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
      // A scan cannot go past a damaged value or another user's file, and a listing can.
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

  /// All long work advances through a cursor, so this one check keeps `suspend()` from waiting for its end.
  private static func stopIfSuspending() throws {
    if StopSignal.current?.isRaised == true { throw ArchiveError.suspendedStore }
  }
}

extension [Cursor.Item] {
  /// The keys that have values. Throws the error of the first that cannot be read.
  package func entries() throws -> [StoredEntry] {
    try compactMap { item in try item.value.map { (item.key, $0) } }
  }
}
