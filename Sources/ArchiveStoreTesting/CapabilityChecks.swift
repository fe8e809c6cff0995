import StoreSupport

extension StoreConformance {
  static func checkSnapshots(_ store: any ArchiveStore, writer: any ArchiveStore) throws {
    try store.withSnapshot {
      try require($0.read("a") == nil && $0.keys(in: KeyScan()).isEmpty, "a new store is not empty")
    }
    try store.apply(StoreBatch(changes: awkwardKeys.map { .init(key: $0, data: Data($0.utf8)) }))
    try store.withSnapshot { snapshot in
      try require(snapshot.contains("a"), "a key is missing")
      try writer.apply(
        StoreBatch(changes: [.init(key: "a", data: Data()), .init(key: "e", data: nil), .init(key: "b", data: Data())]))
      try store.set("e", Data([1]))
      try store.set("z", nil)
      try require(
        snapshot.read(["a", "b", "e", "z", "a"]).map { $0?.data }
          == ["a", nil, "e", "z", "a"].map { $0.map { Data($0.utf8) } }
          && snapshot.contains("z") && !snapshot.contains("b"), "a later write shows in a snapshot")
      try checkScans(of: snapshot, holding: awkwardKeys, prefixes: ["", "a", "k", "\u{E9}", "none"])
    }
    try require(
      store.read(["z", "e"]).map { $0?.data } == [nil, Data([1])], "reading several keys gives wrong values")
  }

  /// Each value has to be its key's bytes.
  private static func checkScans(of snapshot: any StoreSnapshot, holding keys: [String], prefixes: [String]) throws {
    let long = [479, 480, 600].map { prefixes[0] + String(repeating: "k", count: $0) }
    for prefix in prefixes + long {
      let all = keys.filter { $0.utf8.starts(with: prefix.utf8) }.sorted { $0.precedesInBytes($1) }
      try require(snapshot.count(in: KeyScan(prefix: prefix)) == all.count, "a count is wrong")
      let starts: [String?] = (long + all.prefix(3) + all.suffix(3)).map(\.self)
      for (after, descending) in ([nil] + starts).flatMap({ [($0, false), ($0, true)] }) {
        let scan = KeyScan(prefix: prefix, after: after, limit: after == nil ? .max : 4, descending: descending)
        let expected = (descending ? all.reversed() : all).filter { key in
          after.map { descending ? key.precedesInBytes($0) : $0.precedesInBytes(key) } ?? true
        }.prefix(scan.limit)
        var visited: [String] = []
        try snapshot.scan(scan) { key, value in
          visited.append(value.data == Data(key.utf8) ? key : "")
          return visited.count < 3
        }
        try require(
          snapshot.keys(in: scan) == Array(expected) && visited == Array(expected.prefix(3)),
          "a scan under \"\(prefix.prefix(20))\" is wrong")
      }
    }
  }

  static func checkExclusiveWrites(_ stores: [any ArchiveStore]) throws {
    struct Refusal: Error {}
    let outcome = Result { try stores[0].applyExclusively { _ in throw Refusal() } }
    guard case .failure(is Refusal) = outcome else {
      throw TestFailure(problems: ["the closure's error came back as \(outcome)"])
    }
    try inThreads(4) { thread in
      let store = stores[thread % stores.count]
      for round in 0..<10 {
        guard thread > 0 else {
          try store.set("plain\(round)", Data())
          continue
        }
        try store.applyExclusively { state in
          let (before, count) = try (state.keys(in: KeyScan()), state.read("count")?.data.first ?? 0)
          usleep(2000)
          try require(store.keys(in: KeyRange()) == before, "another writer got in")
          return StoreBatch(changes: [.init(key: "count", data: Data([count + 1]))])
        }
      }
    }
    try require(stores[0].read("count")?.data == Data([30]), "an exclusive write was lost")
  }

  static func checkReservedRecords(_ store: any ArchiveStore, other: any ArchiveStore) throws {
    let names = (awkwardKeys + [String(repeating: "k", count: 2000)]).map { ReservedKey.prefix + $0 }
    try store.set("a", Data([1]))
    try require(other.read("a") != nil, "a second user does not see a write")
    try store.apply(StoreBatch(changes: names.map { .init(key: $0, data: Data($0.utf8)) }))
    try require(
      other.read("absent") == nil && other.mayHoldReservedRecords, "the flag for reserved records stays false")
    try require(other.lists(["a"]) && other.unlistedDamage().isEmpty, "reserved records show in a listing")
    try require(
      !store.accepts(StoreBatch(conditions: [.init(key: names[0], revision: nil)])),
      "a condition on a record is ignored")
    try require(names.allSatisfy { try other.read($0)?.data == Data($0.utf8) }, "a reserved record lost its value")
    guard store.capabilities.contains(.snapshots) else { return }
    try other.withSnapshot { snapshot in
      try require(
        snapshot.keys(in: KeyScan()) == ["a"] && snapshot.count(in: KeyScan()) == 1, "reserved records show in a scan")
      try checkScans(of: snapshot, holding: names, prefixes: ["", "a", "k"].map { ReservedKey.prefix + $0 })
    }
    try store.apply(StoreBatch(changes: [ReservedKey.moveMark, names[0]].map { .init(key: $0, data: Data()) }))
    try require(!other.contains("absent") && other.mayHaveMoveMark, "the flag for the mark of a move stays false")
  }

  static func checkHints(_ store: any ArchiveStore, writer: any ArchiveStore) throws {
    let hints: any StoreHints
    do {
      hints = try store.hints()
    } catch let error as ArchiveError where error.kind == .unsupported && error.nativeCode != nil {
      // The backend has hints, and this server gives none.
      return
    }
    let doorbell = try PipeDoorbell()
    for byte: UInt8 in 1...3 {
      while doorbell.wait(orFor: hints.descriptor, upTo: .milliseconds(20)) { try hints.acknowledge() }
      try writer.set("key", Data([byte]))
      try require(doorbell.wait(orFor: hints.descriptor, upTo: .seconds(10)), "a write gave no hint")
    }
  }

  static func checkBackup(_ store: any ArchiveStore) throws {
    let folder = NSTemporaryDirectory() + "/archivekit-" + UUID().uuidString
    try Files.makeDirectory(folder)
    try store.set("key", Data([1]))
    let outcome = Result { try store.backup(to: folder + "/backup") }
    let isThere = try Files.exists(folder + "/backup")
    try FileManager.default.removeItem(atPath: folder)
    try outcome.get()
    try require(isThere, "nothing was written")
  }

  static func checkCompaction(_ store: any ArchiveStore) throws {
    for key in ["kept", "gone"] { try store.set(key, Data(count: 9000)) }
    try store.set("gone", nil)
    try store.compact()
    try require(store.lists(["kept"]) && store.read("kept")?.data == Data(count: 9000), "a value changed")
  }

  static func checkNativeValues(_ store: any ArchiveStore) throws {
    try Archives(store: store).set(14, for: Preference("size", default: 0))
    try require(
      store.read("size").map { try $0.isNative && PlistValue(data: $0.data) == .integer(14) } == true,
      "a number did not stay native")
  }
}
