import StoreSupport

/// The suite's handle on a running helper process, in which `HelperProgram` does one job.
struct Helper: Sendable {
  /// What a helper is started for.
  enum Job: Codable {
    /// Applies the random batches of `ProcessChecks.history`, chosen by the order's seed.
    case playHistory
    /// Applies rounds, and acknowledges each, until it is killed or has done `last`.
    case write(NumberedBatches, first: Int, last: Int)
    /// Increments a counter until `release` is called, and then acknowledges the number of increments.
    case count
    /// Sends `ready` from inside an exclusive write, waits for `release`, and then sets "key".
    case holdExclusiveWrite
    case runTransactions(client: Int)
    case recordCrashes(isDurable: Bool)
    case failEachCall
  }

  /// A helper's instructions. They are passed in the environment and not as arguments, since a URL can hold a password.
  struct Order: Codable {
    static var variable: String { "ARCHIVEKIT_CONFORMANCE_ORDER" }

    let job: Job
    let url: String
    let site: Site
    /// Where the helper may make folders. The suite removes it.
    let scratch: String
    let seed: UInt64
  }

  /// What a helper sends, each as one line of JSON.
  enum Message: Codable {
    case ready
    case acknowledged(Int)
    case transactions([TransactionHistory.Entry])
    case crash(CrashedStore)
    case done
    /// Tells the suite that a call has ended, which restarts the time limit.
    case progress
    case history([String])
    case broken(BrokenPromise)
    case notChecked(NotChecked)
  }

  private let process: ChildProcess
  private let trial: Trial

  init(_ job: Job, at site: Site, in trial: Trial) throws {
    let (path, url) = try trial.needHelper()
    let order = Order(job: job, url: url, site: site, scratch: try trial.newFolder(), seed: trial.seed)
    let text = String(decoding: try JSONEncoder().encode(order), as: UTF8.self)
    // Turn off Swift's backtracer. It suspends all threads, including the one that lets trapped system calls go on.
    let process = try ChildProcess(path, variables: [Order.variable: text, "SWIFT_BACKTRACE": "enable=no"])
    trial.adopt(process)
    self.process = process
    self.trial = trial
  }

  /// Waits for the job's next message. Throws if the helper reports a broken promise, skips the check or ends early.
  func next() throws -> Message {
    guard let message = try receive() else {
      throw BrokenPromise(
        "the helper ended \(try process.kill()), before it had done its job",
        methods: "what the helper has printed, and that it calls StoreConformance.serve")
    }
    return message
  }

  /// Waits until the job is done, and discards its other messages.
  func waitUntilDone() throws {
    while true {
      if case .done = try next() { return }
    }
  }

  /// Signals a job that is waiting or counting to go on to its end.
  func release() { process.endInput() }

  func pause() { process.send(signal: SIGSTOP) }

  func resume() { process.send(signal: SIGCONT) }

  /// Kills the helper. Returns the last number acknowledged in the messages that were still unread, if there is one.
  @discardableResult
  func kill() throws -> Int? {
    try process.kill()
    var last: Int?
    while let message = try receive() {
      if case .acknowledged(let number) = message { last = number }
    }
    return last
  }

  private func receive() throws -> Message? {
    while let line = try trial.watch.waiting(for: "a call in the helper", process.readLine) {
      switch try JSONDecoder().decode(Message.self, from: line) {
      case .progress: continue
      case .history(let steps): trial.history = steps
      case .broken(let finding): throw finding
      case .notChecked(let omission): throw omission
      case let message: return message
      }
    }
    return nil
  }
}

extension Trial {
  @discardableResult
  func needHelper() throws -> (path: String, url: String) {
    try needURL()
    try needPersistence()
    guard let path = subject.helper, let url = subject.url else { throw NotChecked("no helper program was given") }
    return (path, url)
  }
}
