import StoreSupport

/// Makes each system call of each step of the `DiskScript` fail in turn, and checks what the store does then.
///
/// This runs in the helper process. The step is replayed on a fresh copy of the store for every failure.
struct FailingCalls {
  /// Fails one system call, and passes the others to a `SyncTracker`.
  private struct FaultInjector {
    /// How many calls are left before the one that fails.
    var remainingCount: Int
    let code: Int32
    /// Whether the call fails again when it is repeated. Otherwise a store that reads a file twice could ignore the
    /// first error unnoticed.
    let isLasting: Bool
    let trial: Trial
    var tracker: SyncTracker
    var failedCall: SystemCallTrap.Call?
    /// Set after half of a write has gone through, so that the store's attempt to write the rest fails.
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
  /// The site name that all the stores share, since they are copies of each other.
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
        while true {
          let didFail = try fail(call: number, with: code, atStep: position, from: images[position])
          guard didFail else { break }
          number += 1
        }
        failureCount += number
      }
    }
    guard failureCount > 0 else { throw NotChecked("the store makes no system call that the suite sees in {folder}") }
  }

  /// Plays the script without failures, and returns the folder's image before each step and after the last one.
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

  /// Replays one step from `image`, makes its call with the index `number` fail, and checks the outcome.
  ///
  /// Returns false if the step makes too few calls for that. A `position` just past the script's end means an extra
  /// step, which opens the store and reads it.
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
        guard isReading else {
          try script.perform(position, on: opened)
          return
        }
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
    // A store that ignored the failure may have skipped a sync because of it, so simulate a power cut as well.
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

  /// Checks the store after the failure, through the same handle and after reopening.
  ///
  /// The handle that met the failure may refuse all further calls, but whatever it does answer or accept must be right.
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
