/// The checks of the extra duties of a store whose `isRemote` is true.
enum RemoteChecks {
  static func all(_ trial: Trial) throws {
    let store = try trial.openNew().first
    guard store.isRemote else { throw NotChecked("the store does not answer isRemote with true") }
    try require(store.capabilities.contains(.records), "the store does not declare .records", methods: "capabilities")
    for prefix in ["cart:ann:", ReservedKey.packedPrefix + "9:"] { try checkRanges(under: prefix, in: trial) }
    try checkFailedConditions(in: trial)
    try SnapshotChecks.checkIsolation(in: trial, isTentative: true)
    try checkReservation(in: trial)
    trial.omit("that a reservation ends when its client goes quiet, which takes as long as its lease")
  }

  private static func checkRanges(under prefix: String, in trial: Trial) throws {
    let scan = KeyScan(prefix: prefix)
    let keys = [prefix + "b", prefix + "d"]
    let byKeys = StoreBatch.RangeCondition(scan, giving: keys)
    let byCount = StoreBatch.RangeCondition(scan, count: keys.count)
    let one = Data([1])
    let cases: [(change: StoreBatch, range: StoreBatch.RangeCondition, holds: Bool)] = [
      (StoreBatch(["outside": one, keys[0]: one]), byKeys, true),
      (StoreBatch([prefix + "c": one]), byKeys, false),
      (StoreBatch([keys[1]: nil]), byKeys, false),
      (StoreBatch([keys[1]: nil, prefix + "e": one]), byKeys, false),
      (StoreBatch(["outside": one]), byCount, true),
      (StoreBatch([prefix + "a": one]), byCount, false),
    ]
    for (change, range, holds) in cases {
      let handles = try trial.openNew()
      trial.history = [
        Step.setAll(keys).description, Step.write(Step.Write(changes: change.changes)).description,
        "apply a batch on the condition that the range \(prefix.quoted) has "
          + (range.keys?.quoted ?? "\(range.count) keys"),
      ]
      try handles.first.apply(StoreBatch([keys[0]: Data(), keys[1]: Data()]))
      try handles.second.apply(change)
      var batch = StoreBatch(["result": one])
      batch.ranges = [range]
      let error = thrownError { try handles.first.apply(batch) }
      let refusal = error as? ArchiveError
      if let error, refusal?.kind != .conflict { throw error }
      try require((error == nil) == holds, "the batch was \(holds ? "refused" : "accepted")", methods: "apply")
      try require(
        refusal?.failedConditions?.includesRange != false, "FailedConditions does not tell of the range",
        methods: "apply")
      try require(handles.first.contains("result") == holds, "the outcome is not what is stored", methods: "apply")
      try trial.reopen(handles).close()
    }
  }

  private static func checkFailedConditions(in trial: Trial) throws {
    let store = try trial.openNew().first
    try store.apply(StoreBatch(["same": Data([1]), "changed": Data([1]), "removed": Data([1])]))
    let conditions = try ["same", "changed", "removed", "added", "absent"].map(store.unchanged)
    try store.apply(StoreBatch(["changed": Data([2]), "removed": nil, "added": Data([3])]))
    trial.history = ["apply a batch of whose five conditions those on \"added\", \"changed\" and \"removed\" fail"]
    let error = thrownError { try store.apply(StoreBatch(["result": Data()], if: conditions)) } as? ArchiveError
    try require(error?.kind == .conflict, "the batch was not refused with a conflict", methods: "apply")
    guard let failed = error?.failedConditions else {
      trial.omit("FailedConditions, which the store does not throw")
      return
    }
    try require(
      Set(failed.keys) == ["added", "changed", "removed"] && !failed.includesRange,
      "FailedConditions names \(failed.keys.quoted)\(failed.includesRange ? " and a range" : "")", methods: "apply")
    for (key, value) in failed.values {
      let current = try store.read(key)
      try require(
        value?.data == current?.data && value?.revision == current?.revision,
        "FailedConditions has not the current value and revision of \(key.quoted)", methods: "apply")
    }
  }

  /// Checks that a rival's write to a key waits while that key is under a reservation, and is applied afterwards.
  private static func checkReservation(in trial: Trial) throws {
    let handles = try trial.openNew()
    try handles.first.set("key", Data([0]))
    let earlier = StoreBatch(["key": Data()], if: [try handles.first.unchanged("key")])
    trial.history = [
      "reserve \"key\", read it and add a byte", "meanwhile, through a second handle, set \"key\" to the bytes 01",
    ]
    var rival: Background<Void>?
    var isRivalKeptOut = true
    _ = try tolerating(.conflict) {
      try handles.first.apply(reserving: earlier, for: .seconds(5)) { state in
        let found = try state.read("key")
        if rival == nil {
          rival = try Background { try handles.second.set("key", Data([1])) }
          isRivalKeptOut = rival?.ends(within: SnapshotChecks.grace) == false
        }
        return StoreBatch(
          ["key": (found?.data ?? Data()) + [2], "done": Data()], if: [.init(key: "key", revision: found?.revision)])
      }
    }
    try rival?.value()
    let methods = "apply(reserving:for:_:)"
    try require(handles.first.read("key")?.data.first == 1, "the other write was lost", methods: methods)
    try require(isRivalKeptOut, "the other write was not kept out", methods: methods)
    try require(handles.first.contains("done"), "the batch was not applied", methods: methods)
  }
}
