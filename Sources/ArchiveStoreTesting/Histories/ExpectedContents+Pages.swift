extension ExpectedContents {
  /// Checks pages of keys for many prefixes and starting points. A store with snapshots is also scanned in both
  /// directions.
  func comparePages(of store: any ArchiveStore) throws {
    let keys = sortedKeys(reserved: false)
    for prefix in Self.prefixes {
      let matching = keys.filter { $0.utf8.starts(with: prefix.utf8) }
      let pages =
        Self.pages(under: prefix, holding: matching)
        + (prefix.isEmpty ? Self.sample(of: keys, count: 150).map { ($0, 2) } : [])
      for (after, limit) in pages {
        let found = try store.keys(in: KeyRange(prefix: prefix, after: after, limit: limit))
        let wanted = Self.page(of: matching, after: after, limit: limit, isDescending: false)
        try check(found, are: wanted, from: "keys(in:)", for: Self.question(prefix, after, limit), promise: .listing)
      }
    }
    guard store.capabilities.contains(.snapshots) else { return }
    try store.withSnapshot { snapshot in
      try compareScans(of: snapshot, holding: keys, under: Self.prefixes)
      guard values.keys.contains(where: ReservedKey.contains) else { return }
      // Take the reserved keys from the store, since it may keep some of its own. `compare(with:)` checks the others.
      let records = try snapshot.keys(in: KeyScan(prefix: ReservedKey.prefix))
      let prefixes = ["", "a", "k", "#", "#a", "#k"].map { ReservedKey.prefix + $0 }
      try compareScans(of: snapshot, holding: records, under: prefixes)
    }
  }

  private func compareScans(of snapshot: any StoreSnapshot, holding keys: [String], under prefixes: [String]) throws {
    for prefix in prefixes {
      let matching = keys.filter { $0.utf8.starts(with: prefix.utf8) }
      for (after, limit) in Self.pages(under: prefix, holding: matching) {
        for isDescending in [false, true] {
          let scan = KeyScan(prefix: prefix, after: after, limit: limit, descending: isDescending)
          let wanted = Self.page(of: matching, after: after, limit: limit, isDescending: isDescending)
          let question = Self.question(prefix, after, limit) + (isDescending ? ", descending" : "")
          try compare(scan, of: snapshot, giving: wanted, question: question)
        }
      }
    }
  }

  private func compare(_ scan: KeyScan, of snapshot: any StoreSnapshot, giving keys: [String], question: String) throws
  {
    try check(snapshot.keys(in: scan), are: keys, from: "the snapshot's keys(in:)", for: question, promise: .snapshots)
    var visited: [String] = []
    try snapshot.scan(scan) { key, _ in
      visited.append(key)
      return visited.count < 4
    }
    try check(
      visited, are: Array(keys.prefix(4)), from: "the snapshot's scan", for: question + ", and told to stop after 4",
      promise: .snapshots)
    guard scan.limit == .max else { return }
    let count = try snapshot.count(in: scan)
    try require(
      count == keys.count, "asked for \(question), the snapshot's count gave \(count) instead of \(keys.count)",
      promise: .snapshots, methods: "the snapshot's count")
  }

  /// Prefixes that a backend may mishandle: wildcards of SQL or a shell, prefixes that end inside a grapheme cluster,
  /// and lengths near common limits on keys.
  private static let prefixes =
    ["", "a", "A", "a%", "a_", "a\\", "*", ".", "x", "none", "\u{E9}", "\u{1F1E9}", "\u{10FFFF}", "k"]
    + [479, 600].map { String(repeating: "k", count: $0) }

  /// Returns the pages to ask for under a prefix. Some start after a key that exists, and some after one that does not.
  private static func pages(under prefix: String, holding keys: [String]) -> [(after: String?, limit: Int)] {
    let isReserved = ReservedKey.contains(prefix)
    let absent = isReserved ? [prefix + "b"] : ["b", "\u{10FFFF}z", prefix + "k"]
    let starts = absent + sample(of: keys, count: 3)
    let whole: [(after: String?, limit: Int)] = [(nil, .max), (nil, 0), (nil, 1), (keys.first, .max)]
    return whole + starts.map { ($0, 3) }
  }

  private static func sample(of keys: [String], count: Int) -> [String] {
    guard keys.count > count else { return keys }
    return (0..<count).map { keys[$0 * (keys.count - 1) / (count - 1)] }
  }

  private static func page(of keys: [String], after: String?, limit: Int, isDescending: Bool) -> [String] {
    let ordered = isDescending ? keys.reversed() : keys
    guard let after else { return Array(ordered.prefix(limit)) }
    let rest = ordered.drop { isDescending ? !$0.precedesInBytes(after) : !after.precedesInBytes($0) }
    return Array(rest.prefix(limit))
  }

  private static func question(_ prefix: String, _ after: String?, _ limit: Int) -> String {
    (limit == .max ? "all keys" : "up to \(limit) keys") + (prefix.isEmpty ? "" : " with the prefix \(prefix.quoted)")
      + (after.map { " after \($0.quoted)" } ?? "")
  }
}
