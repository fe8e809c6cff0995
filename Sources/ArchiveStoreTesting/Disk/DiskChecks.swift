/// The checks that simulate a crash or a failure at each system call of a store. A helper process traps the calls.
enum DiskChecks {
  static func crashes(_ trial: Trial) throws { try checkCrashes(isDurable: true, in: trial) }

  static func relaxedCrashes(_ trial: Trial) throws { try checkCrashes(isDurable: false, in: trial) }

  static func failingCalls(_ trial: Trial) throws {
    try trial.needHelper()
    try Helper(.failEachCall, at: trial.newSiteWithFolder().site, in: trial).waitUntilDone()
  }

  private static func checkCrashes(isDurable: Bool, in trial: Trial) throws {
    try trial.needHelper()
    let helper = try Helper(.recordCrashes(isDurable: isDurable), at: trial.newSiteWithFolder().site, in: trial)
    var crashes: [CrashedStore] = []
    while case .crash(let crash) = try helper.next() { crashes.append(crash) }
    // End the helper before opening the copies, since a copied lock file may name it as the lock's holder.
    try helper.kill()
    let script = DiskScript(for: try trial.capabilities())
    for crash in crashes {
      trial.history = script.steps.prefix(crash.begunCount).map(\.description)
      guard crash.cause != .none else {
        try script.checkIsPortable(copy: crash.site, in: trial)
        continue
      }
      trial.note("\(crash.moment), \(crash.cause.rawValue)")
      do {
        try trial.explaining { try judge(crash, isDurable: isDurable, script: script, in: trial) }
      } catch var finding as BrokenPromise {
        if crash.cause == .kill { finding.promise = finding.promise ?? .kills }
        finding.methods = nil
        throw finding
      }
    }
  }

  /// Checks that a crashed copy holds an allowed state, first with `readonly=true` and then after recovery.
  private static func judge(_ crash: CrashedStore, isDurable: Bool, script: DiskScript, in trial: Trial) throws {
    let (states, wanted) = allowedStates(after: crash, isDurable: isDurable, script: script)
    let history = trial.history
    trial.note("open the store with readonly=true")
    try script.checkReadsAsItIs(at: crash.site, states: states, wanted: wanted, in: trial)
    trial.history = history + ["open the store again"]
    // After an interrupted compaction, compact again: its leftover files must not be in the way.
    let wasCompacting = if case .compact = script.steps[crash.begunCount - 1] { true } else { false }
    try script.checkRecovers(at: crash.site, to: states, wanted: wanted, compacts: wasCompacting, in: trial)
  }

  private static func allowedStates(after crash: CrashedStore, isDurable: Bool, script: DiskScript) -> (
    states: [DiskScript.Contents], wanted: String
  ) {
    let step = crash.begunCount
    guard isDurable || crash.cause == .kill || crash.returnedCount == 0 else {
      let subsets = (1..<step).reduce([[0]]) { subsets, position in subsets + subsets.map { $0 + [position] } }
      return (subsets.map(script.contents), "the first step, which was durable, and all or nothing of each later one")
    }
    let states = [crash.returnedCount, step].map { script.contents(after: 0..<$0) }
    return (states, "what it held \(crash.returnedCount == step ? "after" : "before or after") step \(step)")
  }
}
