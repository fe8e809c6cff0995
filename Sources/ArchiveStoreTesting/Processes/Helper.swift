import StoreSupport

/// The suite's end of a running helper program.
struct Helper: Sendable {
  /// What a helper is started for.
  enum Job: Codable {
    /// Plays the random history of the seed.
    case playHistory
    /// Applies rounds, and acknowledges each, until it is killed or has done `last`.
    case write(NumberedBatches, first: Int, last: Int)
    /// Adds to a counter until it is released, and then acknowledges how often.
    case count
    /// Is ready from inside an exclusive write, and sets "key" when it is released.
    case holdExclusiveWrite
    case runTransactions(client: Int)
    case recordCrashes(isDurable: Bool)
    case failEachCall
  }

  /// All that a helper needs to know. It travels in the environment, since a URL can hold a password.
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
    /// A call has ended, so the time for the next one begins.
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
    // Swift's backtracer suspends all threads, also the one that lets the helper's trapped calls go on.
    let process = try ChildProcess(path, variables: [Order.variable: text, "SWIFT_BACKTRACE": "enable=no"])
    trial.adopt(process)
    self.process = process
    self.trial = trial
  }

  /// Waits for the next message of the job, and throws what the helper has found.
  func next() throws -> Message {
    guard let message = try receive() else {
      throw BrokenPromise(
        "the helper ended \(try process.kill()), before it had done its job",
        methods: "what the helper has printed, and that it calls StoreConformance.serve")
    }
    return message
  }

  /// Skips the messages before the end of the job.
  func waitUntilDone() throws {
    while true {
      if case .done = try next() { return }
    }
  }

  /// Ends a job that waits.
  func release() { process.endInput() }

  func pause() { process.send(signal: SIGSTOP) }

  func resume() { process.send(signal: SIGCONT) }

  /// Kills the helper. Returns the last number that it has acknowledged since the last message that was read.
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
