import ArchiveCore

/// A broken promise.
package struct Violation: Error, CustomStringConvertible {
  package let description: String

  package init(_ description: String) { self.description = description }
}

/// Knows every state that the store has had, and judges each call by them.
///
/// The order of the commits is the serial order. A call is right if the model, run on one of the states between the
/// call's start and its end, gives the same outcome and leads to the state that followed. Beyond that, a commit may only
/// remove what has expired for its writer, or what a cache has no room for.
package final class Oracle {
  package struct State {
    package var contents = Contents()
    var sizes: [String: Int] = [:]
    /// The program whose commit led to it.
    package var writer: Int?
  }

  /// A call that has ended.
  package struct Attempt {
    let program: Int
    /// The position of the state in which it began.
    let start: Int
    let time: Int
    let checksSeats: Bool
    /// Set if the program's handle is a cache.
    let capacity: Int?
  }

  package private(set) var states = [State()]
  /// Whether any program has made a write or a build after which the unique index may refuse those who do not know it.
  package var mayBindSeats = false
  private let inspector: Archives
  private let hasAllFeatures: Bool
  private var random: SeededGenerator
  private var decoded: [Data: Value] = [:]

  /// `inspector` is a read-only handle that the scheduler never interrupts.
  init(inspector: Archives, hasAllFeatures: Bool, seed: UInt64) {
    self.inspector = inspector
    self.hasAllFeatures = hasAllFeatures
    random = SeededGenerator(seed: seed)
  }

  package var position: Int { states.count - 1 }

  func window(of attempt: Attempt) -> [Contents] { states[attempt.start...].map(\.contents) }

  /// Notes the state after a commit. Now and then it also asks what a reader with any clock and index version sees.
  package func noteCommit(by program: Int) throws {
    var state = try state(of: inspector)
    state.writer = program
    if state.contents != states[position].contents { states.append(state) }
    if hasAllFeatures, random.below(4) == 0 { try checkReads(of: inspector, give: state.contents) }
  }

  /// No commit of a move may change what readers find, on either store. That includes the seal.
  package func noteCommitOfMove() throws {
    try checkHoldsLastState(inspector, isThorough: random.below(4) == 0)
  }

  /// `isThorough` also checks the store's indexes and deadlines.
  package func checkHoldsLastState(_ archives: Archives, isThorough: Bool = true) throws {
    let contents = try state(of: archives).contents
    guard contents == states[position].contents else {
      throw Violation(
        "a move has made \(contents.sorted { $0.key < $1.key }) of \(states[position].contents.sorted { $0.key < $1.key })"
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

  /// All that a store holds, expired or not.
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

  /// Compares a store's deadlines and indexes with its values.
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

  /// `outcome` is nil if the call may or may not have taken effect.
  func check(_ actions: [Action], gave outcome: Outcome?, in attempt: Attempt) throws {
    let own = commits(of: attempt)
    let unexplained = own.filter { !isCleanup(from: states[$0 - 1].contents, to: $0, in: attempt) }
    if unexplained.isEmpty, outcome == nil || mayBeRefused(actions, with: outcome, in: attempt) { return }
    guard unexplained.count <= 1 else { throw Violation("the call took effect \(unexplained.count) times") }

    // A call that has changed nothing can stand at any state.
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

  /// Throws unless each of a call's commits has only cleaned up, or made `change` to items that matched a query just before.
  ///
  /// Returns the keys of those items, once for each change.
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

  /// A unique index refuses the writers that cannot tell whether they would break it.
  private func mayBeRefused(_ actions: [Action], with outcome: Outcome?, in attempt: Attempt) -> Bool {
    guard outcome == .failure(.unsupported), mayBindSeats else { return false }
    return actions.contains { action in
      let isJunk = if case .saveJunk = action { true } else { false }
      return action.savedKey?.hasPrefix(StoreKeys.collection) == true && (isJunk || !attempt.checksSeats)
    }
  }

  /// Whether a state is `expected`, less what has expired and what a cache had to evict.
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
    // Even an expired rival breaks uniqueness, since another clock can show it.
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
