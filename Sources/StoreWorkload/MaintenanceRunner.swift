import ArchiveCore

/// Makes each `MaintenanceCall`, and checks what it promises.
///
/// These calls may take many commits, so the `Oracle` cannot check them against a single state as it does other calls.
final class MaintenanceRunner {
  /// Checks the result of a maintenance call. It runs once the oracle has recorded all the call's commits.
  private typealias Check = () throws -> Void

  private(set) var hasStoredValuesAgain = false
  private let oracle: Oracle
  /// The last copy that any program has made.
  private var backup: (archives: Archives, contents: Contents)?

  init(oracle: Oracle) { self.oracle = oracle }

  /// Makes and checks a call, and returns the error that it threw, if that error is allowed.
  ///
  /// `didEnd` runs before the checks, and returns whether a fault was injected into the call.
  func run(_ maintenance: MaintenanceCall, by program: Program, in attempt: Oracle.Attempt, didEnd: () throws -> Bool)
    throws
    -> ArchiveError?
  {
    let restored = maintenance == .restore ? backup?.contents : nil
    if maintenance == .restore || maintenance == .rewrite { hasStoredValuesAgain = true }
    var check: Check = {}
    var failure: ArchiveError?
    do {
      check = try perform(maintenance, by: program, in: attempt)
    } catch let error as ArchiveError {
      failure = error
    }
    let hadFault = try didEnd()
    try check()
    // In a cache, any save may evict. A restore saves values, and so does `rewriteCollection`, which adds a checksum to
    // values of release 1.1.
    let mayEvict = maintenance == .rewriteCollection || restored?.isEmpty == false
    if case .walk(let query, let walk) = maintenance, walk != .forEach {
      _ = try changedKeys(of: walk, over: query, in: attempt)
    } else {
      try oracle.checkChanges(of: attempt, areAmong: restored ?? [:], mayEvict: mayEvict)
    }
    guard let failure else { return nil }
    let isFromFault = hadFault && [.storage, .suspended, .outcomeUnknown, .conflict].contains(failure.kind)
    guard isFromFault || explains(failure, of: maintenance, in: attempt) else {
      throw Violation("\(maintenance) threw \(failure)")
    }
    return failure
  }

  private func perform(_ maintenance: MaintenanceCall, by program: Program, in attempt: Oracle.Attempt) throws -> Check
  {
    let items = program.items
    switch maintenance {
    case .forEach:
      var visited: [(key: String, item: Item)] = []
      try items.forEach { visited.append((StoreKeys.collection + $0, $1)) }
      return { try self.check(visited: visited, in: attempt) }
    case .verify:
      let report = try program.archives.verify()
      return { try self.check(report, in: attempt) }
    case .copy:
      let store = MemoryStore()
      let copy = Program(Archives(store: store), indexVersion: nil)
      copy.time = attempt.time
      let report = try program.archives.copy(to: copy.archives, checksValues: false)
      return { self.backup = (copy.archives, try self.check(report, ofCopy: Archives(store: store), in: attempt)) }
    case .restore:
      guard let (source, contents) = backup else { break }
      let report = try source.copy(to: program.archives, overwrite: true, checksValues: false)
      return { try self.check(report, ofRestoring: contents, in: attempt) }
    case .rewrite:
      let damaged = try program.archives.rewrite().damaged
      guard damaged.isEmpty else { throw Violation("rewrite reports \(damaged)") }
    case .rewriteCollection: try items.rewrite()
    case .removeExpired:
      try program.archives.removeExpired()
      return { try self.checkNothingExpiredIsLeft(after: attempt) }
    case .ping: try program.archives.ping()
    case .suspendAndResume:
      defer { program.archives.resume() }
      try program.archives.suspend()
    case .buildSeats, .rebuildSeats:
      oracle.mayBindSeats = true
      try items.buildIndex(program.bySeat, afresh: maintenance == .rebuildSeats)
    case .buildTags, .rebuildTags: try items.buildIndex(program.byTag, afresh: maintenance == .rebuildTags)
    case .dropSeats: try items.dropIndex(named: program.bySeat.name)
    case .dropTags: try items.dropIndex(named: program.byTag.name)
    case .walk(let query, .forEach):
      var visited: [(key: String, item: Item)] = []
      try program.query(query).forEach { visited.append((StoreKeys.collection + $0, $1)) }
      return { try self.check(visited: visited, by: query, in: attempt) }
    case .walk(let query, let walk):
      if walk == .updateAll, attempt.checksSeats { oracle.mayBindSeats = true }
      let matches = program.query(query)
      let count = try walk == .updateAll ? matches.updateAll { $0 = $0.advanced } : matches.removeAll()
      return { try self.check(count, ofChangesBy: walk, over: query, in: attempt) }
    }
    return {}
  }

  /// Whether the states during a call justify the error that it threw.
  private func explains(_ error: ArchiveError, of maintenance: MaintenanceCall, in attempt: Oracle.Attempt) -> Bool {
    let window = oracle.window(of: attempt)
    switch (maintenance, error.kind) {
    case (.forEach, .corrupt), (.rewriteCollection, .corrupt):
      return window.contains { $0[error.key ?? ""].map { $0.item == nil } == true }
    case (.rewriteCollection, .unsupported), (.walk(_, .updateAll), .unsupported):
      // Both calls save values: a rewrite does so for those of release 1.1, whose bytes change. The store may refuse
      // such a save from a program that lacks the unique index.
      return oracle.mayBindSeats
    case (.buildSeats, .conflict), (.rebuildSeats, .conflict):
      return window.contains { !$0.rivals(of: error.key ?? "").isEmpty }
    case (.restore, .conflict):
      // A copy reads each value back, and stops if another writer has replaced it.
      return oracle.states[attempt.start...].contains { $0.writer != attempt.program }
        && error.message.contains("differs")
    default: return false
    }
  }

  private func checkNothingExpiredIsLeft(after attempt: Oracle.Attempt) throws {
    let expired = oracle.states[attempt.start].contents.filter { !$0.value.isVisible(at: attempt.time) }
    for (key, value) in expired where oracle.window(of: attempt).allSatisfy({ $0[key] == value }) {
      throw Violation("removeExpired has left \(key)")
    }
  }

  private func check(visited: [(key: String, item: Item)], in attempt: Oracle.Attempt) throws {
    let window = oracle.window(of: attempt).map { $0.visible(at: attempt.time) }
    let keys = visited.map(\.key)
    let lasting = StoreKeys.all.filter { key in StoreKeys.own(key) != nil && window.allSatisfy { $0[key] != nil } }
    guard keys == Set(keys).sorted(), lasting.allSatisfy(keys.contains),
      visited.allSatisfy({ key, item in window.contains { $0[key]?.isLoaded(as: item) == true } })
    else { throw Violation("forEach has visited \(visited)") }
  }

  private func check(visited: [(key: String, item: Item)], by query: ItemQuery, in attempt: Oracle.Attempt) throws {
    let window = oracle.window(of: attempt).map { $0.visible(at: attempt.time) }
    let keys = visited.map(\.key)
    let areMatches = visited.allSatisfy { key, item in
      query.place(of: item) != nil && window.contains { $0[key]?.isLoaded(as: item) == true }
    }
    guard areMatches, Set(keys).count == keys.count, lastingMatches(of: query, in: window).allSatisfy(keys.contains)
    else { throw Violation("forEach of \(query) has visited \(visited)") }
  }

  private func check(
    _ count: Int, ofChangesBy walk: MaintenanceCall.Walk, over query: ItemQuery, in attempt: Oracle.Attempt
  )
    throws
  {
    let changed = try changedKeys(of: walk, over: query, in: attempt)
    let window = oracle.window(of: attempt).map { $0.visible(at: attempt.time) }
    guard changed.count == count, lastingMatches(of: query, in: window).allSatisfy(changed.contains) else {
      throw Violation("\(walk) of \(query) has changed \(changed), and reports \(count)")
    }
  }

  private func changedKeys(of walk: MaintenanceCall.Walk, over query: ItemQuery, in attempt: Oracle.Attempt) throws
    -> [String]
  {
    let keys = try oracle.checkChanges(of: attempt, to: query) { walk == .updateAll ? $0.advanced : nil }
    guard Set(keys).count == keys.count else { throw Violation("\(walk) has visited a record twice: \(keys)") }
    return keys
  }

  /// Returns the keys that match `query` in every state of `window`. A walk must visit all of them.
  private func lastingMatches(of query: ItemQuery, in window: [Contents]) -> [String] {
    StoreKeys.all.filter { key in
      StoreKeys.own(key) != nil && window.allSatisfy { $0[key]?.item.flatMap(query.place) != nil }
    }
  }

  private func check(_ report: VerifyReport, in attempt: Oracle.Attempt) throws {
    let isRight = oracle.window(of: attempt).contains { contents in
      let visible = contents.visible(at: attempt.time)
      let onlyNamesBadValues = report.damaged.allSatisfy { error in
        guard let key = error.key, let value = contents[key] else { return false }
        return value.item == nil || !contents.rivals(of: key).isEmpty
      }
      return onlyNamesBadValues && (visible.count { $0.value.item != nil }...visible.count).contains(report.soundCount)
    }
    guard isRight else { throw Violation("verify has found \(report)") }
  }

  /// Checks that a copy holds one state from the time of the call, and returns what it holds after the check.
  private func check(_ report: CopyReport, ofCopy copy: Archives, in attempt: Oracle.Attempt) throws -> Contents {
    let contents = try oracle.state(of: copy).contents
    let isOneState =
      report.damaged.isEmpty && oracle.window(of: attempt).contains { $0.visible(at: attempt.time) == contents }
    guard isOneState else { throw Violation("copy has made \(contents), and reports \(report)") }
    try oracle.checkReads(of: copy, give: contents)
    // `checkReads` builds indexes, perhaps under a later clock. That removes an expired value which shares its seat.
    let left = try oracle.state(of: copy).contents
    let swept = contents.filter { left[$0.key] == nil }
    guard swept.allSatisfy({ $1.deadline != nil && !contents.rivals(of: $0).isEmpty }) else {
      throw Violation("reading a copy has removed \(swept)")
    }
    return left
  }

  private func check(_ report: CopyReport, ofRestoring contents: Contents, in attempt: Oracle.Attempt) throws {
    let window = oracle.window(of: attempt)
    for (key, value) in contents where value.isVisible(at: attempt.time) && attempt.capacity == nil {
      guard !window.contains(where: { $0[key] == value }) else { continue }
      // The value was not restored, so the unique index must have refused it: either its seat was taken, or the
      // restore, whose source lacks the index, could not show that the seat was free.
      let refusal = report.damaged.first { $0.key == key }
      let isSeatTaken = window.contains { !$0.merging([key: value]) { $1 }.rivals(of: key).isEmpty }
      let isRight = refusal?.kind == .conflict ? isSeatTaken : refusal?.kind == .unsupported && oracle.mayBindSeats
      guard isRight else {
        throw Violation("a restore has left \(key) out, and reports \(report)")
      }
    }
  }
}
