import StoreSupport

/// The code that runs in the helper process. It does the job that a `Helper` in the suite has started it for.
struct HelperProgram {
  private let order: Helper.Order
  private let trial: Trial

  static func main(_ backends: BackendRegistry) -> Never {
    guard let text = ProcessInfo.processInfo.environment[Helper.Order.variable] else {
      FileHandle.standardError.write(Data("This program is for StoreConformance.run to start, as its helper.\n".utf8))
      exit(2)
    }
    // Otherwise a helper that is stopped or hangs would stay for good if the tests crash.
    ChildProcess.endWithParent()
    do {
      let order = try JSONDecoder().decode(Helper.Order.self, from: Data(text.utf8))
      // The time limit here is not enforced: the suite's process times the helper.
      let trial = Trial(
        try Subject(backends, url: order.url), seed: order.seed, timeLimit: .seconds(60), parentFolder: order.scratch,
        historyDidChange: { send(.history($0)) })
      try trial.explaining { try HelperProgram(order: order, trial: trial).perform() }
      send(.done)
    } catch let omission as NotChecked {
      send(.notChecked(omission))
    } catch {
      send(.broken(error as? BrokenPromise ?? BrokenPromise("the helper could not start: \(error)")))
    }
    exit(0)
  }

  /// Sends a message to the suite. Exits if the suite has gone, so that no helper outlives it.
  static func send(_ message: Helper.Message) {
    do {
      try OpenFile.write(
        JSONEncoder().encode(message) + [UInt8(ascii: "\n")], to: ChildProcess.socketOfChild, named: "the suite")
    } catch {
      _exit(1)
    }
  }

  private static func waitForRelease() throws {
    _ = try OpenFile.read(upTo: 1, from: ChildProcess.socketOfChild, named: "the suite")
  }

  private func perform() throws {
    switch order.job {
    case .playHistory:
      let store = try trial.open(order.site)
      for batch in ProcessChecks.history(for: store.capabilities, seed: order.seed) {
        try store.apply(batch)
        Self.send(.progress)
      }
    case .write(let rounds, let first, let last):
      let store = try trial.open(order.site)
      for round in first...last {
        try rounds.apply(round, to: store)
        Self.send(.acknowledged(round))
      }
    case .count: try count(in: trial.open(order.site))
    case .holdExclusiveWrite:
      try trial.open(order.site).applyExclusively { _ in
        Self.send(.ready)
        try Self.waitForRelease()
        return StoreBatch(["key": Data(text: "helper")])
      }
    case .runTransactions(let client):
      let archives = try trial.open(order.site).archives()
      Self.send(.ready)
      try Self.waitForRelease()
      let entries = try TransactionHistory.run(20, client: client, seed: order.seed, on: archives) { transaction in
        Self.send(.progress)
        return try transaction()
      }
      Self.send(.transactions(entries))
    case .recordCrashes(let isDurable):
      try CrashRecording.run(isDurable: isDurable, in: trial) { Self.send(.crash($0)) }
    case .failEachCall: try FailingCalls(in: trial).run()
    }
  }

  private func count(in store: WatchedStore) throws {
    let release = try Background { try Self.waitForRelease() }
    var count = try store.increment("counter") ? 1 : 0
    Self.send(.ready)
    while !release.hasEnded {
      let isAccepted = try store.increment("counter", padding: WriterRaces.padding)
      if isAccepted { count += 1 }
      // Few locks are fair, so without a pause this writer could keep the other out.
      usleep(50)
    }
    Self.send(.acknowledged(count))
  }
}
