/// The checks of the methods that pass a snapshot to a closure, such as `withSnapshot` and `applyExclusively`.
///
/// The competing calls start from inside the closure, so each race happens on every run.
enum SnapshotChecks {
  /// How long to wait before concluding that a write is blocked. A write that is not blocked should end by then.
  static var grace: Duration { .milliseconds(40) }

  static func snapshots(_ trial: Trial) throws {
    try checkIsolation(in: trial, isTentative: false)
    let store = try trial.openNew().first
    trial.history = ["take a snapshot whose closure throws"]
    var runCount = 0
    let error = thrownError {
      try store.withSnapshot { snapshot in
        runCount += 1
        _ = try snapshot.read("a")
        throw ClosureError()
      }
    }
    try require(error is ClosureError, "the closure's error came back as \(error.map { "\($0)" } ?? "none")")
    try require(runCount == 1, "the closure ran \(runCount) times")
    trial.note("set \"a\", and scan with a visitor that throws")
    try store.set("a", Data())
    let scanError = try store.withSnapshot { snapshot in
      thrownError { try snapshot.scan(KeyScan()) { _, _ in throw ClosureError() } }
    }
    try require(scanError is ClosureError, "the visitor's error did not come back", methods: "the snapshot's scan")
  }

  /// Writes while a snapshot is open, first on a new store and then on one that has values.
  ///
  /// The snapshot's reads may throw `conflict`, but must never show the later writes.
  static func checkIsolation(in trial: Trial, isTentative: Bool) throws {
    for startsEmpty in [true, false] {
      let handles = try trial.openNew(needing: .snapshots)
      let records = handles.first.capabilities.sampleRecords
      var latest = ExpectedContents()
      trial.history = []
      func write(_ keys: [String], _ text: String?, through store: WatchedStore) throws {
        let changes = keys.map { StoreBatch.Change(key: $0, data: text.map { Data(text: $0) }) }
        trial.note(
          Step.write(Step.Write(changes: changes, handle: store === handles.first ? .first : .second)).description)
        try store.apply(StoreBatch(changes: changes))
        latest.apply(changes)
      }
      if !startsEmpty { try write(["first", "changed", "removed"] + records, "old", through: handles.first) }
      var original = latest
      original.expectAbsent(unlessWritten: ["first", "changed", "added"] + records)
      var compaction: Background<Void>?
      func use(_ snapshot: any StoreSnapshot) throws {
        trial.note("take a snapshot and read \"first\" in it; the closure then goes on")
        _ = try snapshot.read("first")
        snapshot.prefetch(keys: ["changed"], listings: [KeyScan()], scans: [KeyScan(prefix: "r")])
        try write(["first", "changed", "added"], "new", through: handles.second)
        try write(["removed"] + records, nil, through: handles.first)
        try write(["changed"], "newer", through: handles.first)
        if handles.first.capabilities.contains(.compaction), !startsEmpty, !isTentative {
          // Compaction may refuse, or wait for the snapshot to end.
          trial.note("compact in another thread")
          compaction = try Background { _ = try tolerating(.conflict, in: handles.second.compact) }
          _ = compaction?.ends(within: grace)
        }
        trial.note("read everything in the snapshot, and in the store")
        let provider = isTentative ? "withTentativeSnapshot" : "withSnapshot"
        _ = try tolerating(.conflict) {
          try original.compare(with: snapshot, providedBy: provider, promise: isTentative ? .remote : .snapshots)
        }
        if compaction?.hasEnded != false { try latest.compare(with: handles.first) }
      }
      try isTentative ? handles.first.withTentativeSnapshot(use) : handles.first.withSnapshot(use)
      try compaction?.value()
      try latest.compare(with: trial.reopen(handles))
    }
  }

  static func exclusiveWrites(_ trial: Trial) throws {
    let handles = try trial.openNew(needing: .exclusiveWrites)
    trial.history = ["applyExclusively with a closure that throws"]
    let error = thrownError { try handles.first.applyExclusively { _ in throw ClosureError() } }
    try require(error is ClosureError, "the closure's error came back as \(error.map { "\($0)" } ?? "none")")
    trial.note("write through each handle")
    for store in [handles.second, handles.first] { try store.set("key", Data([0])) }

    let change = StoreBatch.Change(key: "a", data: Data([1]))
    let writes = [[], [Step.Condition.absent("a")], [.current("a")]].map {
      Step.write(Step.Write(changes: [change], conditions: $0, isExclusive: true))
    }
    try trial.checkHistory(
      [.set("b", Data([2]), via: .second)] + writes + [.write(Step.Write(changes: [], isExclusive: true))])

    for rival in [handles.first, handles.second] {
      for kind in RivalWrite.allCases where kind != .compaction || rival.capabilities.contains(.compaction) {
        try checkKeepsOut(kind, through: rival, of: handles.first, in: trial)
      }
    }
  }

  private enum RivalWrite: String, CaseIterable {
    case plain = "apply to another key"
    case conditional = "apply on the condition that \"key\" stays as it was"
    case exclusive = "applyExclusively"
    case compaction = "compact"
  }

  /// Starts a rival write during an exclusive write, and checks that the rival waits and that readers do not.
  private static func checkKeepsOut(
    _ kind: RivalWrite, through rival: WatchedStore, of store: WatchedStore, in trial: Trial
  )
    throws
  {
    let unchanged = try rival.unchanged("key")
    let value = Data(text: UUID().uuidString)
    trial.history = [
      "applyExclusively, with a closure that waits and then sets \"key\"",
      "meanwhile, in another thread and through \(rival === store ? "the same" : "a second") handle, \(kind.rawValue)",
    ]
    var waiting: Background<Bool>?
    var runCount = 0
    try store.applyExclusively { _ in
      runCount += 1
      // A store may run the closure again, and the rival may get in between the two runs. So only the first run tests
      // it.
      guard runCount == 1 else { return StoreBatch(["key": value]) }
      let started = try Background { try write(kind, to: rival, if: unchanged, expecting: value) }
      waiting = started
      let hasEnded = started.ends(within: grace)
      // Compaction may refuse, or have a way that needs no lock.
      try require(!hasEnded || kind == .compaction, "the other write ended while the closure was still running")
      // Skip the reads, since a compaction that is waiting for the lock may block readers.
      guard kind != .compaction else { return StoreBatch(["key": value]) }
      trial.note("the closure reads through both handles")
      for reader in [store, rival] { _ = try reader.read("key") }
      return StoreBatch(["key": value])
    }
    let cameAfterwards = try waiting?.value()
    try require(cameAfterwards == true || runCount > 1, "the other write waited, but then went by the earlier state")
    try require(store.read("key")?.data == value, "the exclusive write was lost")
  }

  /// Makes the rival's write. Returns false if it acted on the state from before the exclusive write.
  private static func write(
    _ kind: RivalWrite, to store: WatchedStore, if unchanged: StoreBatch.Condition, expecting value: Data
  ) throws -> Bool {
    switch kind {
    case .plain:
      try store.set("other", value)
      return true
    case .conditional:
      return try !store.accepts(StoreBatch(["other": value], if: [unchanged]))
    case .compaction:
      _ = try tolerating(.conflict, in: store.compact)
      return true
    case .exclusive:
      var found: Data?
      try store.applyExclusively { state in
        found = try state.read("key")?.data
        return StoreBatch(["other": value])
      }
      return found == value
    }
  }
}
