import StoreWorkload

/// The checks that need only one thread, which plays a history of `Step`s.
enum HistoryChecks {
  /// Keys that a backend might wrongly merge, escape, split, reorder or truncate.
  static let awkwardKeys: [String] =
    [
      "a", "A", "ab", "a:b", "a/b", "a%2Fb", "a%", "a_", "a\\b", "a b", "a ", " a", "a.", "a.key", "a.tmp", "a,b",
      "a=b",
      ".", "..", "../up", "/", "/root", ".hidden", ".archivekit", ".ArchiveKit", ".archivekit/lock", "lock", "$null",
      "CF$UID", "'; --", "\"<&>\"", "*", "?", "~", "-", "1", "01", "10", "9", "e", "z", "ss", "\u{E9}", "\u{C9}",
      "\u{DF}", "日本語", "\u{FB01}", "\u{FFFD}", "\u{1F600}", "x", "x\u{301}", "\u{1F1E9}\u{1F1EA}", "\u{FEFF}a",
      "a\u{2028}b", "\u{10FFFF}", "\u{10FFFF}a",
    ]
    + [254, 255, 256, 478, 479, 480, 509, 510, 511, 599, 1023].flatMap { length in
      ["a", "m", "z"].map { String(repeating: "k", count: length) + $0 }
    } + [String(repeating: "\u{E9}", count: 512), String(repeating: "\u{E9}", count: 127)]

  /// Reserved keys, both plain and packed, that a backend might mishandle. They go up to the greatest length allowed.
  private static let awkwardRecords: [String] = [ReservedKey.prefix, ReservedKey.packedPrefix].flatMap { prefix in
    let names = ["a", "A", "a/b", "a b", "ab", "!", "$", "..", "z", "\u{E9}", "\u{FFFD}", "\u{1F600}"]
    let long = [255, 510, 1024, 1998].flatMap { length in ["a", "z"].map { String(repeating: "k", count: length) + $0 }
    }
    return (names + long).map { prefix + $0 }
  }

  static func values(_ trial: Trial) throws {
    if trial.subject.isPersistent { try checkReachesOneStore(trial) }
    // Lengths around the limits of one-byte and two-byte length fields and of a page, and bytes that look like markup
    // or like other formats.
    let lengths = [127, 128, 255, 256, 4095, 4096, 65_535, 65_536, 300_000]
    let texts = [
      "", "text", "a\nb\r\n", " padded ", "null", "\0", "bplist00", "<?xml version=\"1.0\"?><plist><true/></plist>",
    ]
    let binary = [
      Data(0...255), Data(count: 5000), Data(0...99)[40...], Data([0xFF, 0xFF, 0xFF, 0xFF]), Data([0x78, 0x9C]),
    ]
    let values = texts.map { Data(text: $0) } + binary + lengths.map { Data(noise: $0, seed: trial.seed) }
    try trial.checkHistory([.set("absent", nil)] + values.enumerated().map { .set("key\($0)", $1) })
    // One key grows, shrinks, gets other bytes of the same length, goes and comes back.
    let versions: [Data?] = [
      Data(text: "one"), Data(text: "two"), Data(count: 5000), Data([0]), Data(), nil, Data([1]), nil,
    ]
    try trial.checkHistory(versions.flatMap { [.set("key", $0), .compare(via: .first)] })
    try trial.checkHistory([.write(Step.Write(changes: []))])
  }

  /// Checks that a value survives reopening.
  ///
  /// The likeliest cause of a failure is that the caller forgot `isPersistent: false`, which no later check would say.
  private static func checkReachesOneStore(_ trial: Trial) throws {
    let site = try trial.newSite()
    let writer = try trial.open(site)
    trial.history = [Step.set("key", Data([1])).description, Step.reopen.description]
    try writer.set("key", Data([1]))
    guard try writer.read("key") != nil else { return }
    try writer.close()
    try require(
      trial.open(site).read("key") != nil, "the value is gone", promise: .persistence,
      methods: "what apply stores; for a store that lasts only while it is open, pass isPersistent: false")
    try trial.closeStores()
  }

  static func keys(_ trial: Trial) throws {
    let removed = stride(from: 0, to: awkwardKeys.count, by: 2).map { awkwardKeys[$0] }
    // A backend may have one code path for a batch and another for a single change, so write the keys both ways.
    try trial.checkExactly([.setAll(awkwardKeys), .compare(via: .first), .reopen] + removed.map { .set($0, nil) })
    try trial.checkHistory(awkwardKeys.map { .set($0, Data(text: $0)) } + [.removeAll(removed)])
  }

  static func listing(_ trial: Trial) throws {
    try trial.checkHistory([.comparePages, .setAll(awkwardKeys), .removeAll(["ab", "e"]), .comparePages])
  }

  static func conditions(_ trial: Trial) throws {
    var count = 0
    // Each write stores new bytes, in "key" and in one key on either side of it, so that a partial write shows.
    func write(if conditions: Step.Condition...) -> Step {
      count += 1
      let changes = ["first", "key", "last"].map { StoreBatch.Change(key: $0, data: Data(text: "v\(count + 10)")) }
      return .write(Step.Write(changes: changes, conditions: conditions))
    }
    func only(_ changes: [StoreBatch.Change], if condition: Step.Condition) -> Step {
      .write(Step.Write(changes: changes, conditions: [condition]))
    }
    let remember = Step.remember("key", via: .first)
    let kept = Step.Condition.remembered("key")
    let removal = [StoreBatch.Change(key: "key", data: nil)]
    let long = Data(noise: 9000, seed: trial.seed)
    let histories: [[Step]] = [
      [write(if: .absent("key")), write(if: .absent("key")), remember, write(if: kept), write(if: kept)],
      // An old revision must not become valid again: after a removal, after reopening, or for bytes that differ only in
      // the middle.
      [write(), remember, .set("key", nil), write(if: kept), write(), write(if: kept)],
      [write(), remember, write(), .reopen, write(if: kept), write(if: .current("key"))],
      [write(), remember, .removeAll(["first", "key", "last"]), .reopen, write(), write(if: kept)],
      [write(), remember, .reopen, write(), write(if: kept)],
      [.set("key", long + [1] + long), remember, .set("key", long + [2] + long), write(if: kept)],
      // Every condition counts, also one on a key that the batch leaves alone.
      [write(), write(if: .absent("other"), .absent("key")), write(if: .absent("key"), .absent("other"))],
      [write(), write(if: .absent("key"), .current("key")), write(if: .current("key"), .absent("key"))],
      [.set("other", Data()), write(if: .absent("other")), write(if: .current("other"), .absent("key"))],
      [write(), remember, .set("other", Data([1])), write(if: kept)],
      [write(), only([], if: .absent("key")), only([], if: .current("key")), only([], if: .absent("other"))],
      [write(), remember, write(), only(removal, if: kept), only(removal, if: .current("key"))],
      [write(), remember, .set("key", Data([9]), via: .second), write(if: kept)],
    ]
    for steps in histories { try trial.checkHistory(steps) }
  }

  static func persistence(_ trial: Trial) throws {
    try trial.needPersistence()
    let changes: [Step] = [
      .setAll(["a", "b", "c"]), .set("a", nil), .set("b", Data(count: 5000)), .set("b", Data([1])), .set("a", Data()),
      .removeAll(["a", "b", "c"]), .set("c", Data([2])),
    ]
    try trial.checkExactly(changes.flatMap { [$0, .reopen] })
    try trial.checkExactly(changes + [.reopen, .reopen])
  }

  static func sharing(_ trial: Trial) throws {
    try trial.needPersistence()
    // The values have the same length, and follow each other too quickly for a modification time to tell them apart.
    let overwrites = (1...4).flatMap { [Step.set("key", Data([$0])), .compare(via: .second)] }
    let turns = (0..<4).map { Step.set("key\($0)", Data([1]), via: $0.isMultiple(of: 2) ? .second : .first) }
    try trial.checkHistory(overwrites + turns + [.set("key", nil)])

    for reading in Reading.all(for: try trial.capabilities()) { try checkIsUpToDate(reading, in: trial) }

    let handles = try trial.openNew()
    trial.history = ["write through each of two handles", "close the second", "write through the first"]
    var expected = ExpectedContents()
    for (key, store) in [("a", handles.first), ("b", handles.second), ("c", handles.first)] {
      if key == "c" { try handles.second.close() }
      try store.set(key, Data([1]))
      expected.apply([.init(key: key, data: Data([1]))])
    }
    try expected.compare(with: handles.first)
    try expected.compare(with: trial.reopen(handles))
  }

  /// Checks that one read method sees another handle's writes. It is the handle's only kind of call, so that no other
  /// call can have refreshed the handle.
  private static func checkIsUpToDate(_ reading: Reading, in trial: Trial) throws {
    let handles = try trial.openNew()
    trial.history = []
    for data in [Data([1]), nil, Data([2])] {
      trial.note(Step.set("key", data).description)
      try handles.first.set("key", data)
      let late = try trial.open(handles.site)
      for (store, name) in [(handles.second, "a second handle"), (late, "a handle that was just opened")] {
        let isFound = try reading.finds(store, "key")
        try require(
          isFound == (data != nil), "through \(name), \(reading.method) \(isFound ? "finds" : "does not find") the key",
          methods: reading.method)
      }
    }
    try trial.closeStores()
  }

  static func reservedRecords(_ trial: Trial) throws {
    _ = try trial.openNew(needing: .reservedRecords)
    let packed = ReservedKey.packedPrefix + "entry"
    let plain = ReservedKey.prefix + "record"
    let guarded = [plain, packed].flatMap { key -> [Step] in
      let change = StoreBatch.Change(key: "a", data: Data(text: key))
      return [Step.Condition.absent(key), .current(key)].map { .write(Step.Write(changes: [change], conditions: [$0])) }
    }
    try trial.checkHistory([.set(plain, Data([1])), .set(packed, Data())] + guarded + [.removeAll([plain, packed])])
    let removed = stride(from: 0, to: awkwardRecords.count, by: 3).map { awkwardRecords[$0] }
    try trial.checkHistory([
      .setAll(["a", "z"] + awkwardRecords), .removeAll(removed), .compare(via: .first), .comparePages,
    ])
  }

  static func compaction(_ trial: Trial) throws {
    let records = try trial.openNew(needing: .compaction).first.capabilities.sampleRecords
    let filled: [Step] = [
      .setAll(["kept", "gone"] + records), .set("empty", Data()), .set("gone", Data(count: 90_000)), .set("gone", nil),
    ]
    // A handle that was open meanwhile must not go on with the file that compaction has replaced.
    let afterwards: [Step] = [.set("second", Data([2]), via: .second), .set("first", Data([1]))]
    try trial.checkHistory([.compact(via: .first)])
    try trial.checkExactly(filled + [.compact(via: .first), .compare(via: .first), .reopen])
    try trial.checkHistory(filled + [.compare(via: .second), .compact(via: .first)] + afterwards)
    // After each compaction the file has the same length, so the second handle cannot detect the change by its size.
    try trial.checkHistory(
      [1, 2].flatMap { [.set("key", Data([$0])), .compact(via: .first), .compare(via: .second)] })
    // An old revision must not become valid again, as it could if compaction renumbered the values or lost its counter.
    let kept: [Step] = [.set("key", Data([1])), .remember("key", via: .first)]
    let stale = Step.write(Step.Write(changes: [.init(key: "key", data: Data([3]))], conditions: [.remembered("key")]))
    for reopening in [[], [Step.reopen]] {
      try trial.checkExactly(kept + [.set("key", Data([2])), .compact(via: .first)] + reopening + [stale])
      try trial.checkExactly(
        kept + [.set("key", nil), .compact(via: .first)] + reopening + [.set("key", Data([2])), stale])
    }
    // The file grows past its earlier length before the second handle looks again.
    try trial.checkHistory(
      filled + [.compare(via: .second), .compact(via: .first), .set("long", Data(noise: 99_000, seed: 1))])
  }

  static func manyKeys(_ trial: Trial) throws {
    // More than the 1,000 at which servers commonly cut a page or a batch.
    let keys = (0..<1100).map { "key\($0)" }
    try trial.checkExactly([.setAll(keys), .compare(via: .first), .removeAll(Array(keys.dropFirst(20))), .reopen])
  }

  static func largeValues(_ trial: Trial) throws {
    let patience = trial.watch.limit / 5
    trial.watch.extendLimit(times: 6)
    // Just over the lengths that fit in 24 and in 26 bits.
    for megabytes in [20, 68] {
      let start = ContinuousClock.now
      let value = Data(noise: megabytes * 1_000_000, seed: trial.seed)
      // Another key follows, since a wrong length can spoil what is stored behind the value.
      try trial.checkExactly([
        .set("large", value), .set("next", Data([1])), .compare(via: .first), .reopen, .set("large", nil),
      ])
      guard megabytes == 20, .now - start > patience else { continue }
      trial.omit("20 MB took so long that 68 MB was not tried")
      return
    }
  }

  static func randomHistories(_ trial: Trial) throws {
    let capabilities = try trial.capabilities()
    for number: UInt64 in 0..<4 {
      try trial.checkHistory(randomSteps(60, for: capabilities, seed: trial.seed &* 4 &+ number))
    }
  }

  /// Returns random writes, conditions, compactions and reopenings through two handles. They use few keys, so that the
  /// steps often affect each other.
  static func randomSteps(_ count: Int, for capabilities: StoreCapabilities, seed: UInt64) -> [Step] {
    var random = SeededGenerator(seed: seed)
    var keys = ["a", "A"] + (0..<6).map { _ in random.pick(awkwardKeys) }
    if capabilities.contains(.reservedRecords) { keys += (0..<4).map { _ in random.pick(awkwardRecords) } }
    return (0..<count).map { _ in
      let handle = random.pick([Step.Handle.first, .first, .second])
      switch random.below(24) {
      case 0: return .reopen
      case 1, 2: return .compare(via: handle)
      case 3 where capabilities.contains(.compaction): return .compact(via: handle)
      case 3...6: return .remember(random.pick(keys), via: handle)
      default: break
      }
      let touched = Set((0...random.pick([0, 0, 1, 4])).map { _ in random.pick(keys) }).sorted()
      let changes = touched.map { key in
        let data = Data(noise: random.pick([0, 1, 8, 8, 200, 5000]), seed: random.next())
        return StoreBatch.Change(key: key, data: random.below(3) == 0 ? nil : data)
      }
      let key = random.pick(keys)
      let conditions: [Step.Condition] = random.pick([[], [], [], [.absent(key)], [.current(key)], [.remembered(key)]])
      let isExclusive = capabilities.contains(.exclusiveWrites) && random.below(6) == 0
      return .write(Step.Write(changes: changes, conditions: conditions, handle: handle, isExclusive: isExclusive))
    }
  }
}
