import StoreSupport

/// A copy of a store's folder as a crash would leave it.
struct CrashedStore: Codable, Sendable {
  enum Cause: String, Codable {
    /// No crash: the folder after the store was closed. It shows whether a copy of the store can be opened at all.
    case none
    case kill = "the process is killed"
    case powerCut = "the power fails, and all that was not synced is lost"
    case powerCutAfterNames = "the power fails, when the names are on disk but not the contents that were not synced"
  }

  var site = Site(name: "", folder: nil)
  let cause: Cause
  let moment: String
  /// How many steps of the script had begun, and how many had returned.
  let begunCount: Int
  let returnedCount: Int
}

/// Plays the `DiskScript` once in the helper process, and copies the folder as a crash at each system call would leave
/// it.
enum CrashRecording {
  private struct State {
    var tracker: SyncTracker
    var begunCount = 0
    var returnedCount = 0
    var callCount = 0
    /// The previous call and the folder's image before it, from which a torn write is derived.
    var previous: (call: SystemCallTrap.Call, image: DiskImage)?
    var crashes: [(crash: CrashedStore, image: DiskImage)] = []
    /// The images recorded so far. Most calls change nothing, and an image needs to be checked only once for each step.
    var seen = Set<Sighting>()

    struct Sighting: Hashable {
      let image: DiskImage
      let isKill: Bool
      let returnedCount: Int
    }

    mutating func record(_ moment: String) throws -> DiskImage {
      let current = try tracker.currentImage()
      if let (call, earlier) = previous.take(), call.effect == .writes,
        let torn = current.torn(since: earlier, inFile: call.path)
      {
        add(torn, .kill, "in the middle of the \(call.description)")
      }
      add(current, .kill, moment)
      add(try tracker.imageAfterPowerCut(keepingNames: false), .powerCut, moment)
      add(try tracker.imageAfterPowerCut(keepingNames: true), .powerCutAfterNames, moment)
      return current
    }

    mutating func add(_ image: DiskImage, _ cause: CrashedStore.Cause, _ moment: String) {
      let sighting = Sighting(image: image, isKill: cause == .kill, returnedCount: returnedCount)
      guard cause == .none || seen.insert(sighting).inserted else { return }
      crashes.append(
        (CrashedStore(cause: cause, moment: moment, begunCount: begunCount, returnedCount: returnedCount), image))
    }
  }

  static func run(isDurable: Bool, in trial: Trial, report: (CrashedStore) -> Void) throws {
    let trap = try SystemCallTrap()
    let (site, folder) = try trial.newSiteWithFolder()
    var store = try trial.open(site, options: ["durability": "full"])
    let script = DiskScript(for: store.capabilities)
    let state = Monitor(State(tracker: try SyncTracker(of: folder)))
    let judge: SystemCallTrap.Judge = { try record($0, in: state) }
    for position in script.steps.indices {
      trial.note(script.steps[position].description)
      // The first step is always durable, so that a store which loses everything cannot pass for a relaxed one.
      if position == 1, !isDurable {
        store = try trap.watch(folder, judge: judge) {
          try store.close()
          return try trial.open(site, options: ["durability": "relaxed"])
        }
      }
      state.withLock { $0.begunCount += 1 }
      try trap.watch(folder, judge: judge) { try script.perform(position, on: store) }
      try state.withLock { state in
        // Record once before counting the step as returned, because a crash in its last write happens before the
        // return.
        _ = try state.record("just before step \(position + 1) returns")
        state.returnedCount += 1
        _ = try state.record("just after step \(position + 1) has returned")
      }
    }
    try trap.watch(folder, judge: judge, during: store.close)
    let crashes = try state.withLock { state in
      guard state.callCount > 0 else {
        throw NotChecked("the store makes no system call that the suite sees in {folder}")
      }
      state.add(try state.tracker.currentImage(), .none, "")
      return state.crashes.suffix(1) + state.crashes.dropLast()
    }
    for (var crash, image) in crashes {
      let copy = try trial.newFolder()
      try image.write(to: copy)
      crash.site = Site(name: site.name, folder: copy)
      report(crash)
    }
  }

  private static func record(_ call: SystemCallTrap.Call, in state: Monitor<State>) throws -> SystemCallTrap.Verdict {
    guard call.effect != .looks else { return .proceed }
    return try state.withLock { state in
      state.callCount += 1
      let image = try state.record("before the \(call.description)")
      state.previous = (call, image)
      return try state.tracker.admit(call)
    }
  }
}
