extension StoreConformance {
  /// Keys that tempt a backend to merge, escape, reorder or shorten them.
  static let awkwardKeys: [String] =
    [
      "a", "A", "ab", "a:b", "a/b", "a%2Fb", "a%", "a_", "a\\b", "a b", "a ", " a", "a.", "a.key", ".", "..", "../up",
      "/", "/root",
      ".hidden", ".archivekit", ".ArchiveKit", ".archivekit/lock", "$null", "CF$UID", "'; --", "\"<&>\"", "*", "?", "~",
      "-", "\u{E9}",
      "\u{C9}", "e", "z", "\u{DF}", "ss", "日本語", "\u{FB01}", "\u{FFFD}", "\u{1F600}",
    ]
    + [254, 255, 256, 478, 479, 480, 509, 510, 511, 599, 1023].flatMap { length in
      ["a", "m", "z"].map { String(repeating: "k", count: length) + $0 }
    } + [String(repeating: "\u{E9}", count: 512), String(repeating: "\u{E9}", count: 127)]

  static func checkValues(_ store: any ArchiveStore) throws {
    try require(store.read("key") == nil && !store.contains("key") && store.lists([]), "a new store is not empty")
    try store.set("key", nil)
    var random = SeededGenerator(seed: 1)
    for data in [
      Data("text".utf8), random.bytes(300_000), Data(), Data([0]), Data(0...255), Data(count: 5000),
      Data(0...99)[40...],
    ] {
      try store.set("key", data)
      try require(
        store.read("key")?.data == data && store.contains("key"), "a value of \(data.count) bytes did not come back")
    }
    try store.set("key", nil)
    try require(store.read("key") == nil && !store.contains("key") && store.lists([]), "a removed key is still there")
  }

  static func checkKeys(_ store: any ArchiveStore) throws {
    try store.apply(StoreBatch(changes: awkwardKeys.map { .init(key: $0, data: Data($0.utf8)) }))
    try require(store.lists(awkwardKeys), "the listing is not the saved keys in byte order")
    for key in awkwardKeys {
      try require(
        store.read(key)?.data == Data(key.utf8),
        "the key \"\(key.prefix(20))\" of \(key.utf8.count) bytes lost its value")
      try store.set(key, nil)
      try require(store.read(key) == nil, "the key \"\(key.prefix(20))\" was not removed")
    }
    try require(store.lists([]), "removed keys are still listed")
  }

  static func checkListing(_ store: any ArchiveStore) throws {
    try store.apply(StoreBatch(changes: awkwardKeys.map { .init(key: $0, data: Data([1])) }))
    let long = [479, 480, 600].map { String(repeating: "k", count: $0) }
    for prefix in ["", "a", "A", "a%", "a_", ".", "k", "\u{E9}", "\u{1F600}", "none"] + long {
      try require(
        store.lists(awkwardKeys, in: KeyRange(prefix: prefix)), "the prefix \"\(prefix.prefix(20))\" gives wrong keys")
      for after in ["", "a", "b", "\u{10FFFF}"] + long {
        try require(
          store.lists(awkwardKeys, in: KeyRange(prefix: prefix, after: after, limit: 3)),
          "a page under a prefix is wrong")
      }
    }
    for after in awkwardKeys {
      try require(
        store.lists(awkwardKeys, in: KeyRange(after: after, limit: 2)),
        "the page after \"\(after.prefix(20))\" is wrong")
    }
  }

  static func checkConditions(_ store: any ArchiveStore) throws {
    func write(_ byte: UInt8, if revision: Revision?) throws -> Bool {
      let changes = ["first", "key", "last"].map { StoreBatch.Change(key: $0, data: Data([byte])) }
      let isAccepted = try store.accepts(
        StoreBatch(changes: changes, conditions: [.init(key: "key", revision: revision)]))
      try require(
        changes.allSatisfy { try (store.read($0.key)?.data == $0.data) == isAccepted }, "a batch was applied in part")
      return isAccepted
    }
    try require(write(1, if: nil), "a write to an absent key was refused")
    try require(!write(2, if: nil), "a key that had to be absent was overwritten")
    let first = try store.read("key")?.revision
    try require(write(3, if: first), "a write with the current revision was refused")
    try require(!write(4, if: first), "a write with a stale revision was accepted")
    let second = try store.read("key")?.revision
    try store.set("key", nil)
    try require(!write(5, if: second), "a revision outlived its key")
    try store.set("key", Data())
    try require(
      !store.accepts(StoreBatch(conditions: [.init(key: "key", revision: nil)])), "an empty value counts as absent")
  }

  static func checkRandomOperations(_ store: any ArchiveStore, seed: UInt64) throws {
    var random = SeededGenerator(seed: seed)
    let keys = ["a", "A"] + (0..<12).map { _ in random.pick(awkwardKeys) }
    var model: [String: Data] = [:]
    for step in 0..<120 {
      let touched = Set((0...random.below(2) * random.below(5)).map { _ in random.pick(keys) }).sorted()
      var batch = StoreBatch(
        changes: touched.map { .init(key: $0, data: random.below(3) == 0 ? nil : random.bytes(random.below(200))) })
      var isAccepted = true
      if random.below(3) == 0, case let key = random.pick(keys) {
        let revision = random.below(2) == 0 ? nil : try store.read(key)?.revision
        batch.conditions = [.init(key: key, revision: revision)]
        isAccepted = revision != nil || model[key] == nil
      }
      let place = "at step \(step) with seed \(seed)"
      try require(store.accepts(batch) == isAccepted, "a condition was misjudged \(place)")
      for change in batch.changes where isAccepted { model[change.key] = change.data }
      for key in touched + [random.pick(keys)] {
        try require(
          store.read(key)?.data == model[key] && store.contains(key) == (model[key] != nil), "a value is wrong \(place)"
        )
      }
      let range = KeyRange(
        prefix: random.pick(["", "", "a", "k"]), after: random.pick([nil] + keys), limit: 1 + random.below(9))
      try require(store.lists(model.keys, in: range), "a listing is wrong \(place)")
    }
  }

  static func checkPersistence(_ store: any ArchiveStore, reopen: () throws -> any ArchiveStore) throws {
    let other = try reopen()
    try require(other.read("key") == nil, "a new store is not empty")
    for byte: UInt8 in 1...3 {
      try store.set("key", Data([byte]))
      try require(other.read("key")?.data == Data([byte]), "a second user does not see a write")
    }
    try other.set("other", Data([4]))
    try other.close()
    try require(store.read("other")?.data == Data([4]), "closing one user harmed another")
    let reopened = try reopen()
    try require(
      reopened.lists(["key", "other"]) && reopened.read("key")?.data == Data([3]), "values did not survive reopening")
    try reopened.close()
  }
}
