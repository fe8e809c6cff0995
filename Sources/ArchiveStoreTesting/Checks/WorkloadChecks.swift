import StoreWorkload

/// The checks that use the store as programs do, through `Archives`.
enum WorkloadChecks {
  static func transactions(_ trial: Trial) throws {
    let handles = try trial.openNew(needing: [.snapshots, .exclusiveWrites])
    trial.note("four threads run random transactions that read, list and write, through two handles")
    try TransactionHistory.prepare(handles.first.archives())
    let clients = try [handles.first, handles.second, handles.first, handles.second].enumerated().map { number, store in
      let archives = try store.archives()
      return try Background {
        try TransactionHistory.run(15, client: number + 1, seed: trial.seed, on: archives) {
          try trial.watch.waiting(for: "a transaction", $0)
        }
      }
    }
    let entries = Array(try clients.values().joined())
    try TransactionHistory.check(entries, against: trial.reopen(handles).archives())
  }

  /// Runs the simulator's random calls from `StoreWorkload`. Here the programs take turns, and no faults are injected.
  static func workload(_ trial: Trial) throws {
    for seed in [trial.seed &* 2, trial.seed &* 2 &+ 1] {
      let calls = Array(0..<100)
      guard let search = try Shortening(calls, in: trial, replay: { try replay($0, seed: seed, in: trial) }) else {
        continue
      }
      _ = try calls.shortened(while: search.stillFails)
      throw search.finding
    }
  }

  /// Makes the numbered calls on a new store.
  ///
  /// Each call and its program are chosen from the seed and the call's number, so a history can be shortened with
  /// little change to the remaining calls.
  private static func replay(_ calls: [Int], seed: UInt64, in trial: Trial) throws {
    let handles = try trial.openNew()
    let hasAllFeatures = try handles.first.allowsIndexes
    if !hasAllFeatures { trial.omit("indexes, deadlines and caches, which the store does not have or allow") }
    let run = Run(seed: seed, inspector: try handles.second.archives(isReadOnly: true), hasAllFeatures: hasAllFeatures)
    let programs = try run.profiles.enumerated().map { number, profile in
      let store = number.isMultiple(of: 2) ? handles.first : handles.second
      return Program(try store.archives(capacity: profile.capacity), indexVersion: profile.indexVersion)
    }
    defer { trial.history = run.transcript.map { $0.replacing("StoreWorkload.", with: "") } }
    for number in calls {
      var random = SeededGenerator(seed: seed &+ UInt64(number))
      let index = random.below(programs.count)
      let call = run.call(number, at: programs[index].time, loaded: programs[index].loaded).call
      trial.history = [
        "after \(run.callCount) random calls, program \(index) begins \(call)".replacing("StoreWorkload.", with: "")
      ]
      try trial.watch.waiting(for: "a call of Archives") {
        try run.makeCall(number, by: index, programs[index], blocking: SystemEnvironment().blocking) {
          try run.oracle.noteCommit(by: index)
          return false
        }
      }
    }
    run.note("the store is opened again")
    let reopened = try trial.reopen(handles)
    try trial.watch.waiting(for: "a call of Archives") {
      try run.oracle.checkHoldsLastState(reopened.archives(isReadOnly: true), isThorough: hasAllFeatures)
    }
    try reopened.close()
  }
}
