import ArchiveCore

/// The error that reports behaviour which the store's promises do not allow.
package struct Violation: Error, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }
}

/// Records every state that the store has had, and checks each call against those states.
///
/// The order of the commits is the serial order. A call is right if the `Model`, run on one of the states between the
/// call's start and its end, gives the same outcome and leads to the state that followed. Beyond that, a commit may
/// only clean up: remove what has expired by its writer's clock, or evict what a cache has no room for.
package final class Oracle {
  /// What the store held after one commit.
  package struct State {
    package var contents = Contents()
    var sizes: [String: Int] = [:]
    /// The index of the program that made the commit.
    package var writer: Int?
  }

  /// The circumstances of one call: which program made it, when, and with what settings.
  package struct Attempt {
    let program: Int
    /// The index in `states` of the state in which the call began.
    let start: Int
    let time: Int
    /// Whether the program saves with the unique index of seats.
    let checksSeats: Bool
    /// The capacity in bytes if the program's handle is a cache, and otherwise nil.
    let capacity: Int?
  }

  package private(set) var states = [State()]
  /// Whether the unique index of seats may be in force, because a program has saved with it or built it. From then on,
  /// the store may refuse saves from programs that lack the index.
  package var mayBindSeats = false
  private let inspector: Archives
  private let hasAllFeatures: Bool
  private var random: SeededGenerator
  private var decoded: [Data: Value] = [:]

  /// Creates an oracle that reads the store through `inspector`, a read-only handle that the scheduler never
  /// interrupts.
  init(inspector: Archives, hasAllFeatures: Bool, seed: UInt64) {
    self.inspector = inspector
    self.hasAllFeatures = hasAllFeatures
    random = SeededGenerator(seed: seed)
  }

  /// The index of the latest state.
  package var position: Int { states.count - 1 }

  /// Returns the store's contents in every state from the start of a call until now.
  func window(of attempt: Attempt) -> [Contents] { states[attempt.start...].map(\.contents) }

  /// Records the state after a commit. One time in four, it also checks the store's indexes and deadlines.
  package func noteCommit(by program: Int) throws {
    var state = try state(of: inspector)
    state.writer = program
    if state.contents != states[position].contents { states.append(state) }
    if hasAllFeatures, random.below(4) == 0 { try checkReads(of: inspector, give: state.contents) }
  }

  /// Checks that a commit of a move has not changed what readers find.
  ///
  /// That holds for commits to either store, and also for the one that seals the source.
  package func noteCommitOfMove() throws {
    try checkHoldsLastState(inspector, isThorough: random.below(4) == 0)
  }

  /// Throws unless `archives` holds the latest state. With `isThorough`, it also checks the indexes and deadlines.
  package func checkHoldsLastState(_ archives: Archives, isThorough: Bool = true) throws {
    let contents = try state(of: archives).contents
    guard contents == states[position].contents else {
      throw Violation(
        "the store holds \(contents.sorted { $0.key < $1.key }), and not \(states[position].contents.sorted { $0.key < $1.key })"
      )
    }
    guard isThorough else { return }
    for error in try archives.verify().damaged {
      let key = error.key ?? ""
      let isExplained = contents[key].map { $0.item == nil || !contents.rivals(of: key).isEmpty } ?? false
      guard isExplained else { throw Violation("after a commit of a move, verify has found \(error)") }
    }
    try checkReads(of: archives, give: contents)
  }

  /// Reads all that a store holds, expired or not. To do so, it sets the handle's clock to the distant past.
  package func state(of archives: Archives) throws -> State {
    archives.setClock { .distantPast }
    var state = State()
    for key in try archives.keys() {
      guard let data = try archives.loadData(forKey: key) else { throw Violation("\(key) is listed and has no value") }
      let value = try decoded[data] ?? Self.decode(data)
      decoded[data] = value
      state.contents[key] = value.withDeadline(try archives.deadline(forKey: key).map(Program.time))
      state.sizes[key] = data.count
    }
    return state
  }

  /// Checks that a store's deadlines and indexes agree with `contents`, for a reader with a random clock and index
  /// version.
  func checkReads(of archives: Archives, give contents: Contents) throws {
    let reader = Program(archives, indexVersion: 1 + random.below(2))
    let deadlines = contents.values.compactMap(\.deadline).sorted()
    reader.time = random.pick(deadlines + [0]) - random.below(2)
    let seat = random.pick(contents.values.compactMap { $0.item?.seat }.sorted() + [0])
    let actions: [Action] = [
      .keys(prefix: "", after: nil, limit: .max), .findSeat(seat),
      .query(ItemQuery(parts: [.tags("p"..."s")], isFiltered: false), random.pick(ItemQuery.Form.allCases)),
    ]
    var model = Model(contents, at: reader.time, checksSeats: false)
    let expected = model.run(actions)
    let found = Outcome.answers(try reader.perform(.snapshot(actions)))
    guard found == expected else {
      throw Violation("at time \(reader.time), \(actions) gave \(found), and the values say \(expected)")
    }
  }

  /// Throws unless the model explains a call's outcome and its commits.
  ///
  /// Pass nil as `outcome` if it is unknown whether the call took effect.
  func check(_ actions: [Action], gave outcome: Outcome?, in attempt: Attempt) throws {
    let own = commits(of: attempt)
    let unexplained = own.filter { !isCleanup(from: states[$0 - 1].contents, to: $0, in: attempt) }
    if unexplained.isEmpty, outcome == nil || mayBeRefused(actions, with: outcome, in: attempt) { return }
    guard unexplained.count <= 1 else { throw Violation("the call took effect \(unexplained.count) times") }

    // A call that has changed nothing may have read any state between its start and its end.
    let unchanged = unexplained.isEmpty ? (attempt.start...position).map { ($0, $0) } : []
    let changed = (unexplained.isEmpty ? own : unexplained).map { ($0 - 1, $0) }
    var expected: [Outcome] = []
    for (before, after) in changed + unchanged {
      var model = Model(states[before].contents, at: attempt.time, checksSeats: attempt.checksSeats)
      let modelOutcome = model.run(actions)
      expected.append(modelOutcome)
      guard outcome == nil || outcome == modelOutcome else { continue }
      let isExplained =
        before == after
        ? model.contents == states[after].contents : isCleanup(from: model.contents, to: after, in: attempt)
      guard isExplained else { continue }
      if case .answers = modelOutcome, before != after { try checkInvariants(after: actions, at: after, in: attempt) }
      return
    }
    throw Violation("no serial order explains this call. The model gives one of \(expected)")
  }

  /// Throws unless each of a call's commits has only cleaned up, or written some of `values`.
  package func checkChanges(of attempt: Attempt, areAmong values: Contents = [:], mayEvict: Bool = false) throws {
    for after in commits(of: attempt) {
      let written = values.filter { states[after].contents[$0.key] == $0.value }
      let expected = states[after - 1].contents.merging(written) { $1 }
      guard isCleanup(from: expected, to: after, in: attempt, isExact: !mayEvict) else {
        throw Violation("the call changed values that it must leave alone")
      }
    }
  }

  /// Throws unless each of a call's commits has only cleaned up, or applied `change` to items that matched `query` just
  /// before that commit.
  ///
  /// Returns the keys of the changed items, once for each change.
  package func checkChanges(of attempt: Attempt, to query: ItemQuery, are change: (Item) -> Item?) throws -> [String] {
    try commits(of: attempt).flatMap { after in
      var expected = states[after - 1].contents
      let changedKeys = expected.visible(at: attempt.time).filter { key, value in
        guard StoreKeys.own(key) != nil, let item = value.item, query.place(of: item) != nil else { return false }
        return states[after].contents[key] == change(item).map(Value.item)
      }.keys
      for key in changedKeys { expected[key] = states[after].contents[key] }
      guard isCleanup(from: expected, to: after, in: attempt, isExact: false) else {
        throw Violation("the call changed values that it must leave alone")
      }
      return Array(changedKeys)
    }
  }

  private func commits(of attempt: Attempt) -> [Int] {
    (attempt.start...position).dropFirst().filter { states[$0].writer == attempt.program }
  }

  /// Whether the unique index explains an `unsupported` error. The store refuses a save if it cannot tell whether the
  /// save breaks uniqueness: one of junk, or one from a program that lacks the index.
  private func mayBeRefused(_ actions: [Action], with outcome: Outcome?, in attempt: Attempt) -> Bool {
    guard outcome == .failure(.unsupported), mayBindSeats else { return false }
    return actions.contains { action in
      let isJunk = if case .saveJunk = action { true } else { false }
      return action.savedKey?.hasPrefix(StoreKeys.collection) == true && (isJunk || !attempt.checksSeats)
    }
  }

  /// Whether the state at index `after` equals `expected`, less expired values and values that a cache has evicted.
  ///
  /// With `isExact`, an eviction counts only if the cache had no other way to make room.
  private func isCleanup(from expected: Contents, to after: Int, in attempt: Attempt, isExact: Bool = true) -> Bool {
    let state = states[after]
    guard state.contents.allSatisfy({ expected[$0.key] == $0.value }) else { return false }
    let evicted = expected.visible(at: attempt.time).keys.filter { state.contents[$0] == nil }
    guard !evicted.isEmpty else { return true }
    guard let capacity = attempt.capacity else { return false }
    guard isExact else { return true }
    // Only a save evicts, and never the value that it saves.
    let before = states[after - 1]
    guard expected != before.contents, evicted.allSatisfy({ expected[$0] == before.contents[$0] }) else { return false }
    let largest = evicted.compactMap { before.sizes[$0] }.max() ?? 0
    let keepsExpired = state.contents.values.contains { !$0.isVisible(at: attempt.time) }
    return state.sizes.values.reduce(largest, +) > capacity && !keepsExpired
  }

  private func checkInvariants(after actions: [Action], at position: Int, in attempt: Attempt) throws {
    let state = states[position]
    let saved = actions.compactMap(\.savedKey).filter { state.contents[$0] != nil }
    let before = states[position - 1].contents.visible(at: attempt.time)
    // Even an expired item with the same seat breaks uniqueness, since a program with a slower clock can still see it.
    if attempt.checksSeats, let key = saved.first(where: { state.contents.hasNewRival(of: $0, since: before) }) {
      throw Violation("\(key) was saved with the seat of \(state.contents.rivals(of: key))")
    }
    if let capacity = attempt.capacity, !saved.isEmpty, state.sizes.values.reduce(0, +) > capacity {
      throw Violation("the cache is over its capacity")
    }
  }

  private static func decode(_ data: Data) throws -> Value {
    if data.first == 0xFF { return .junk(id: Int(String(decoding: data.dropFirst(2), as: UTF8.self)) ?? 0) }
    let item = try Unarchiver().decode(Item.self, from: data)
    if item.remark != nil, try Remark.isDamaged(in: data) {
      throw Violation("item \(item.id) has lost an unknown field")
    }
    return .item(item)
  }
}
