import ArchiveKit
import StoreWorkload

/// Runs the simulator's workload from several processes at once, on a real server. The caller causes the faults.
///
/// Each client prints its calls, and the server logs its commits in order. Afterwards the log is replayed into a store
/// in memory, and the oracle checks each call against the states that the store had during that call.
package struct ProcessRun {
  /// One commit in the server's log.
  package struct Commit {
    /// The `application_name` of the handle that made it.
    let handle: Int
    /// When the commit was logged, in seconds since 1970. The previous commit was visible by then, and this one was not
    /// yet.
    let time: Double
    package var changes: [StoreBatch.Change] = []

    package init(by handle: Int, at time: Double) {
      self.handle = handle
      self.time = time
    }
  }

  /// One call of a client, which prints this when the call begins, and again with the outcome when it ends.
  private struct Record: Codable {
    let number: Int
    /// The number of the client's handle. A client opens a new handle after each fault, since a commit of the old one
    /// can still arrive later.
    let handle: Int
    let time: Int
    let loadedKey: String?
    let loadedItem: Data?
    let start: Double
    var end: Double?
    var answers: [Answer]?
    var errorKind: String?
    /// Whether the call has written something, as far as its client can tell.
    var isAcknowledgedWrite = false

    var hadFault: Bool { end == nil || kind == .storage || kind == .outcomeUnknown }
    var kind: ArchiveError.Kind? { ProcessRun.kinds.first { "\($0)" == errorKind } }
  }

  private let replica = MemoryStore()
  private let run: Run

  private static let kinds: [ArchiveError.Kind] = [.storage, .outcomeUnknown, .conflict, .corrupt, .unsupported]
  /// Each client has this many numbers for its calls, and for its handles.
  private static var numbersPerClient: Int { 100_000 }

  package init(seed: UInt64) throws {
    let backend = Backend(scheme: "replica", summary: "") { [replica] _ in replica }
    let inspector = try Archives(url: "replica:?readonly=true", backends: [backend])
    run = Run(seed: seed, inspector: inspector, hasAllFeatures: true)
  }

  /// Makes calls until the process is killed. `url` must already have a query, since more options are appended with
  /// `&`.
  package func makeCalls(asClient client: Int, url: String, print: (String) throws -> Void) throws {
    func report(_ record: Record) throws { try print(String(decoding: JSONEncoder().encode(record), as: UTF8.self)) }
    func open(_ handle: Int) throws -> Program {
      let profile = profile(of: handle)
      let named = url + "&application_name=\(handle)"
      let archives = try Archives(url: profile.capacity.map { "cache+\(named)&capacity=\($0)" } ?? named)
      return Program(archives, indexVersion: profile.indexVersion)
    }
    var handle = client * Self.numbersPerClient
    var program = try open(handle)
    for number in handle..<handle + Self.numbersPerClient {
      // The clients' clocks run ten times as fast as the real one, and differ a little.
      program.time = Int(Self.now * 10) % 1_000_000 + number % 3
      let loaded = program.loaded
      let (call, isAsync) = run.call(number, at: program.time, loaded: loaded)
      var record = Record(
        number: number, handle: handle, time: program.time, loadedKey: loaded?.key,
        loadedItem: try loaded.map { try Archiver().encode($0.item) }, start: Self.now)
      try report(record)
      do {
        record.answers = try Self.perform(call, isAsync: isAsync, by: program)
        record.isAcknowledgedWrite = call.actions.contains { $0.savedKey != nil }
      } catch let error as ArchiveError {
        record.errorKind = "\(error.kind)"
      }
      record.end = Self.now
      try report(record)
      guard record.hadFault else { continue }
      try program.archives.close()
      usleep(20_000)
      handle += 1
      program = try open(handle)
    }
  }

  /// How many writes a client's output acknowledges.
  package static func acknowledgedWrites(in output: String) -> Int {
    output.components(separatedBy: #""isAcknowledgedWrite":true"#).count - 1
  }

  /// Checks the clients' calls against the server's commits, and throws a `Violation` for the first broken promise.
  ///
  /// Returns the number of calls, and how many of them met a fault.
  package func judge(clientsLines lines: [String], commits: [Commit]) throws -> (calls: Int, faults: Int) {
    // Skip the lines that do not decode, since a kill can cut a line short.
    let printed = lines.compactMap { try? JSONDecoder().decode(Record.self, from: Data($0.utf8)) }
    let records = Dictionary(printed.map { ($0.number, $0) }) { _, ended in ended }.values
    func lastMoment(of record: Record) -> Double { record.hadFault ? .infinity : record.end ?? .infinity }
    run.oracle.mayBindSeats = true
    var pending = commits[...]
    var stateTimes = [0.0]
    for record in records.sorted(by: { lastMoment(of: $0) < lastMoment(of: $1) }) {
      while let commit = pending.first, commit.time <= lastMoment(of: record) {
        pending.removeFirst()
        try replica.apply(StoreBatch(changes: commit.changes))
        try run.oracle.noteCommit(by: commit.handle)
        if run.oracle.position == stateTimes.count { stateTimes.append(commit.time) }
      }
      // The last commit before the call may not have been visible yet, unless the same handle had made it.
      let last = stateTimes.lastIndex { $0 <= record.start } ?? 0
      try judge(record, from: run.oracle.states[last].writer == record.handle ? last : max(last - 1, 0))
    }
    return (records.count, records.count(where: \.hadFault))
  }

  private func judge(_ record: Record, from start: Int) throws {
    let item = try record.loadedItem.map { try Unarchiver().decode(Item.self, from: $0) }
    let loaded = record.loadedKey.flatMap { key in item.map { (key: key, item: $0) } }
    let call = run.call(record.number, at: record.time, loaded: loaded).call
    let attempt = run.attempt(of: record.handle, as: profile(of: record.handle), at: record.time, from: start)
    do {
      guard record.errorKind == nil || record.kind != nil else { throw Violation("no call may throw that") }
      if case .maintenance = call { return try run.oracle.checkChanges(of: attempt) }
      let outcome = record.answers.map(Outcome.answers) ?? .failure(record.kind ?? .outcomeUnknown)
      try run.judge(call, outcome, in: attempt, hadFault: record.hadFault)
    } catch {
      throw Violation("\(call), \(record): \(error)")
    }
  }

  private func profile(of handle: Int) -> Run.Profile {
    run.profiles[handle / Self.numbersPerClient % run.profiles.count]
  }

  /// Makes one call. Only some maintenance calls are made, all of which must change no value. The others become a
  /// `ping`.
  private static func perform(_ call: Call, isAsync: Bool, by program: Program) throws -> [Answer] {
    switch call {
    case .maintenance(.removeExpired): try program.archives.removeExpired()
    case .maintenance(.verify): _ = try program.archives.verify()
    case .maintenance(.buildSeats): try program.items.buildIndex(program.bySeat)
    case .maintenance(.rebuildTags): try program.items.buildIndex(program.byTag, afresh: true)
    case .maintenance(.dropTags): try program.items.dropIndex(named: program.byTag.name)
    case .maintenance: try program.archives.ping()
    // Use a snapshot instead, since an observer would wait for a server that is down for longer than the test lasts.
    case .observation(let actions): return try program.perform(.snapshot(actions))
    default:
      return try isAsync
        ? SystemEnvironment().blocking { try await program.performAwaiting(call) } : program.perform(call)
    }
    return []
  }

  private static var now: Double { Date().timeIntervalSince1970 }
}
