import StoreSupport

/// Plays each step of the disk script in the helper, again and again, and each time has another of its system calls fail.
struct FailingCalls {
  /// Fails one call, and follows the syncs of the others.
  private struct FaultInjector {
    /// How many calls are left before the one that fails.
    var remainingCount: Int
    let code: Int32
    /// Whether the call fails again when it is repeated. A store that reads twice would otherwise get away with one lapse.
    let isLasting: Bool
    let trial: Trial
    var tracker: SyncTracker
    var failedCall: SystemCallTrap.Call?
    /// Set after half of a write has gone through. The rest then fails.
    var failsNextWrite = false

    mutating func judge(_ call: SystemCallTrap.Call) throws -> SystemCallTrap.Verdict {
      if failsNextWrite, call.effect == .writes, call.path == failedCall?.path {
        failsNextWrite = false
        return .fail(errno: code)
      }
      if isLasting, call.description == failedCall?.description { return .fail(errno: code) }
      // A full disk fails only the calls that need space.
      if call.canFail, code != ENOSPC || call.effect == .writes { remainingCount -= 1 }
      guard remainingCount < 0, failedCall == nil else { return try tracker.admit(call) }
      failedCall = call
      trial.note("in that last step, the \(call.description) fails: \(String(cString: strerror(code)))")
      let written = code == ENOSPC ? call.writeHalf() : 0
      failsNextWrite = written > 0
      return written > 0 ? .succeed(result: written) : .fail(errno: code)
    }
  }

  private static var options: [String: String] { ["durability": "full"] }

  private let trial: Trial
  private let trap: SystemCallTrap
  private let script: DiskScript
  /// All stores have one name, since they are copies of each other.
  private let name: String

  init(in trial: Trial) throws {
    self.trial = trial
    trap = try SystemCallTrap()
    script = DiskScript(for: try trial.capabilities())
    name = try trial.newSite().name
  }

  func run() throws {
    let images = try imagesBeforeEachStep()
    var failureCount = 0
    for position in 0...script.steps.count {
      for code in [EIO, ENOSPC] {
        var number = 0
        while try fail(call: number, with: code, atStep: position, from: images[position]) { number += 1 }
        failureCount += number
      }
    }
    guard failureCount > 0 else { throw NotChecked("the store makes no system call that the suite sees in {folder}") }
  }

  /// The last is the image after all steps.
  private func imagesBeforeEachStep() throws -> [DiskImage] {
    let folder = try trial.newFolder()
    var tracker = try SyncTracker(of: folder)
    var images = [DiskImage()]
    for position in script.steps.indices {
      let store = try trial.open(Site(name: name, folder: folder), options: Self.options)
      try script.perform(position, on: store)
      try store.close()
      images.append(try tracker.currentImage())
    }
    try script.checkIsPortable(copy: restore(images[script.steps.count]).site, in: trial)
    return images
  }

  /// False if the step makes fewer calls. The step after the script's last opens the store and reads it.
  private func fail(call number: Int, with code: Int32, atStep position: Int, from image: DiskImage) throws -> Bool {
    let (site, folder) = try restore(image)
    let isReading = position == script.steps.count
    let before = script.contents(after: 0..<position)
    let after = isReading ? before : script.contents(after: 0...position)
    let history =
      script.steps.prefix(position + 1).map(\.description) + (isReading ? ["open the store and read it"] : [])
    trial.history = history

    var store = isReading ? nil : try trial.open(site, options: Self.options)
    _ = try store?.read("a")
    let tracker = try SyncTracker(of: folder)
    let injector = Monitor(
      FaultInjector(remainingCount: number, code: code, isLasting: isReading, trial: trial, tracker: tracker))
    let error = try trap.watch(folder, judge: { call in try injector.withLock { try $0.judge(call) } }) {
      thrownError {
        let opened = try store ?? trial.open(site, options: Self.options)
        store = opened
        guard isReading else { return try script.perform(position, on: opened) }
        let found = try script.read(opened)
        try require(found == before, "the store gave \(script.describe(found)), and no error")
      }
    }
    guard injector.withLock({ $0.failedCall != nil }) else {
      if let error { throw error }
      try store?.close()
      return false
    }
    let historyOfFailure = trial.history
    if let error, error is BrokenPromise { throw error }
    trial.note(error.map { "the step throws: \($0)" } ?? "the step returns without an error")

    let isUnknown = (error as? ArchiveError)?.kind == .outcomeUnknown
    let states = error == nil ? [after] : isUnknown ? [before, after] : [before]
    let wanted =
      error == nil ? "what it wrote" : isUnknown ? "all of the step or none" : "what it held before, as that error says"
    let synced = try injector.withLock { try $0.tracker.imageAfterPowerCut(keepingNames: false) }
    try checkGoesOn(store, at: site, in: states, wanted: wanted)
    // A store that has passed over the failure may have left out a sync because of it.
    if error == nil, !isReading {
      trial.history =
        historyOfFailure + [
          "the step returns without an error", "the power fails, and all that was not synced is lost",
        ]
      try script.checkRecovers(at: restore(synced).site, to: states, wanted: wanted, in: trial)
    }
    try FileManager.default.removeItem(atPath: folder)
    return true
  }

  /// The handle that met the failure may refuse all further calls. Whatever it does answer or accept must be right.
  private func checkGoesOn(_ store: WatchedStore?, at site: Site, in states: [DiskScript.Contents], wanted: String)
    throws
  {
    var states = states
    if let store {
      trial.note("through the same handle, read and set \"next\"")
      let reading = Result { try script.read(store) }
      if case .failure(let finding as BrokenPromise) = reading { throw finding }
      if case .success(let found) = reading {
        try require(states.contains(found), "the store holds \(script.describe(found)), instead of \(wanted)")
      }
      let isWritten = thrownError { try store.set("next", Data([1])) } == nil
      if isWritten { states = states.map { $0.merging(["next": Data([1])]) { _, new in new } } }
      // Closing may report the earlier failure once more.
      _ = thrownError(by: store.close)
    }
    trial.note("open the store again")
    try script.checkRecovers(at: site, to: states, wanted: wanted, in: trial)
  }

  private func restore(_ image: DiskImage) throws -> (site: Site, folder: String) {
    let folder = try trial.newFolder()
    try image.write(to: folder)
    return (Site(name: name, folder: folder), folder)
  }
}
