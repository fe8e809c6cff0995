/// The checks for the narrowest race windows, such as that between two acquisitions of one lock.
///
/// Two threads make the smallest calls as fast as they can. They bypass `WatchedStore`, since timing each call would
/// take longer than the call, and put the threads out of step.
enum RapidCalls {
  private static var duration: Duration { .milliseconds(120) }

  /// Has two threads create each key at the same moment, on the condition that it is absent. Only one may succeed.
  static func claimKeys(in trial: Trial) throws {
    trial.history = ["two threads each set one key after the other, on the condition that it is absent"]
    let runs = try run(in: trial) { _, store, lockstep in
      let start = ContinuousClock.now
      var claimed = Set<Int>()
      var overlapCount = 0
      for number in 1... {
        let batch = StoreBatch(["\(number)": Data()], if: [.init(key: "\(number)", revision: nil)])
        // On a busy machine the threads can take turns for a long time before they run side by side.
        let isDone = .now - start > (overlapCount >= 10 ? duration : duration * 12)
        guard !isDone else { break }
        let isRunning = lockstep.arrive(at: number)
        guard isRunning else { break }
        let (isAccepted, hadOverlap) = try lockstep.run { try store.accepts(batch) }
        if isAccepted { claimed.insert(number) }
        if hadOverlap { overlapCount += 1 }
      }
      return claimed
    }
    guard let number = runs.flatMap({ $0[0].intersection($0[1]) }).min() else { return }
    throw BrokenPromise("both were accepted for the key \"\(number)\"")
  }

  /// Checks that a thread reads back what it has just written, while another thread keeps reading the key.
  ///
  /// This catches a reader that puts an old value into a cache after a write. The next write would hide that mistake.
  static func readOwnWrites(in trial: Trial) throws {
    trial.history = [
      "one thread sets a key and reads it back, again and again", "another thread keeps reading that key",
    ]
    _ = try run(in: trial) { thread, store, lockstep in
      lockstep.arrive(at: 1)
      guard thread == 0 else {
        while lockstep.isRunning {
          _ = try store.read("key")
          sched_yield()
        }
        return
      }
      let end = ContinuousClock.now + duration
      for number in 1... {
        guard number <= 3 || .now < end, lockstep.isRunning else { break }
        let value = Data(text: "\(number)")
        try store.set("key", value)
        for _ in 0..<3 {
          let found = try store.read("key")?.data
          try require(
            found == value, "after writing \(Optional(value).summary), read gave \(found.summary)", promise: .sharing,
            methods: "what read keeps in memory, and when apply drops that")
        }
      }
    }
  }

  /// Runs two threads on a new store, once through one handle and once through two.
  private static func run<Value: Sendable>(
    in trial: Trial, _ work: @escaping @Sendable (_ thread: Int, any ArchiveStore, Lockstep) throws -> Value
  ) throws -> [[Value]] {
    try [true, false].map { sharesHandle in
      let handles = try trial.openNew()
      let stores = try [handles.first.bare, (sharesHandle ? handles.first : handles.second).bare]
      let lockstep = Lockstep(threadCount: stores.count)
      return try stores.enumerated().map { thread, store in
        try Background {
          defer { lockstep.leave() }
          return try trial.watch.waiting(for: "read or apply") { try work(thread, store, lockstep) }
        }
      }.values()
    }
  }
}
