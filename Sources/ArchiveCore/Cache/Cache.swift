import StoreSupport

extension Backend {
  /// `cache+lmdb:///dir?capacity=100000000`: keeps at most that many bytes of values, and evicts the least recently used.
  public static let cache = Backend(
    "cache", [], "Evicts the least recently used values: cache+lmdb:///dir?capacity=100000000",
    ["capacity": "the most bytes of values, before compression; required"], [.transformable, .nativeValues], .cache)
}

/// A capacity, and the reads that no commit has recorded yet. Reads never commit; later writes take them along.
final class Cache: Sendable {
  /// Each key's size and last use.
  static let byKey = RecordFamily("s")
  /// The same keys in the order of their last use.
  static let byUse = RecordFamily("l")
  static let totalKey = ReservedKey.prefix + "total"
  /// How far the values that the store had before have been counted.
  static let cursorKey = ReservedKey.prefix + "counted"

  let capacity: Int
  private let uses = Monitor<(byKey: [String: Int64], last: Int64)>(([:], 0))

  init(capacity: Int) { self.capacity = capacity }

  static func capacity(in settings: StoreSettings) throws -> Int {
    guard let capacity = try settings.integer("capacity", in: 1...Int.max / 4) else {
      throw ArchiveError(.configuration, "a cache needs a capacity", remedy: "Add ?capacity=BYTES to the URL.")
    }
    return capacity
  }

  /// Nanoseconds of the system's clock, which processes share.
  static var now: Int64 { Int64(max(0, min(Date().timeIntervalSince1970, 9e9)) * 1e9) }

  /// A time that is later than all before it.
  func tick() -> Int64 { uses.withLock { Self.advance(&$0.last) } }

  func noteUse(of key: String) {
    uses.withLock { uses in
      // A process that only reads must not grow for ever.
      if uses.byKey.count >= 200_000 { uses.byKey.removeAll(keepingCapacity: true) }
      uses.byKey[key] = Self.advance(&uses.last)
    }
  }

  func lastUse(of key: String) -> Int64? { uses.withLock { $0.byKey[key] } }

  func takeUses(atMost count: Int) -> [(key: String, value: Int64)] {
    uses.withLock { uses in
      let taken = Array(uses.byKey.prefix(count))
      for (key, _) in taken { uses.byKey[key] = nil }
      if uses.byKey.isEmpty { uses.byKey = [:] }
      return taken
    }
  }

  private static func advance(_ last: inout Int64) -> Int64 {
    last = max(last + 1, now)
    return last
  }
}
