/// The checks that crash or fail a store at each of its system calls. A helper traps the calls.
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
    // A lock file can name its holder, who has to be gone.
    try helper.kill()
    let script = DiskScript(for: try trial.capabilities())
    for crash in crashes {
      trial.history = script.steps.prefix(crash.begunCount).map(\.description)
      guard crash.cause != .none else {
        let isPortable = thrownError { try judge(crash, isDurable: true, script: script, in: trial) } == nil
        guard isPortable else { throw NotChecked("a copy of {folder} does not open as the same store") }
        continue
      }
      trial.note("\(crash.moment), \(crash.cause.rawValue)")
      trial.note("open the store again")
      do {
        try trial.explaining { try judge(crash, isDurable: isDurable, script: script, in: trial) }
      } catch var finding as BrokenPromise {
        if crash.cause == .kill { finding.promise = .kills }
        finding.methods = nil
        throw finding
      }
    }
  }

  private static func judge(_ crash: CrashedStore, isDurable: Bool, script: DiskScript, in trial: Trial) throws {
    guard isDurable || crash.cause == .kill || crash.returnedCount == 0 else {
      // Any write after the first may be lost, but each as a whole.
      let subsets = (1..<crash.begunCount).reduce([[0]]) { subsets, position in
        subsets + subsets.map { $0 + [position] }
      }
      let wanted = "the first step, which was durable, and all or nothing of each later one"
      return try script.checkRecovers(at: crash.site, to: subsets.map(script.contents), wanted: wanted, in: trial)
    }
    let states = [crash.returnedCount, crash.begunCount].map { script.contents(after: 0..<$0) }
    let step = crash.begunCount
    let wanted =
      crash.returnedCount == step ? "what it held after step \(step)" : "what it held before or after step \(step)"
    try script.checkRecovers(at: crash.site, to: states, wanted: wanted, in: trial)
  }
}
