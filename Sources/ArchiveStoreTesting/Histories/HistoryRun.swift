/// Plays steps on a new store and on a dictionary, and throws where the two differ.
struct HistoryRun {
  /// A value and its revision, as a `remember` step has read them.
  private struct RememberedValue {
    let value: StoredValue
    /// The handle through which the store must still accept the revision. Nil after a write, compaction or reopening,
    /// when the store may give the same bytes another revision.
    var owner: Step.Handle?
  }

  private var expected = ExpectedContents()
  private let trial: Trial
  private let site: Site
  /// The open handles. Each is opened by the first step that uses it.
  private var stores: [Step.Handle: WatchedStore] = [:]
  private var rememberedValues: [String: RememberedValue] = [:]

  init(in trial: Trial, at site: Site) {
    self.trial = trial
    self.site = site
  }

  /// Plays the steps, compares the store at the end, and closes it.
  mutating func play(_ steps: [Step]) throws {
    for step in steps {
      trial.note(step.description)
      try perform(step)
    }
    switch steps.last {
    case .compare, .reopen: break
    default: try expected.compare(with: store(steps.last?.handle ?? .first))
    }
    try closeAll()
  }

  private mutating func perform(_ step: Step) throws {
    switch step {
    case .write(let write): try perform(write)
    case .remember(let key, let handle):
      rememberedValues[key] = try expected.read(key, in: store(handle)).map {
        RememberedValue(value: $0, owner: handle)
      }
    case .compact(let handle):
      // A store may refuse to compact while it has other users.
      _ = try tolerating(.conflict, in: store(handle).compact)
      allowNewRevisions(of: Array(rememberedValues.keys))
    case .compare(let handle): try expected.compare(with: store(handle))
    case .comparePages: try expected.comparePages(of: store(.first))
    case .reopen:
      try closeAll()
      allowNewRevisions(of: Array(rememberedValues.keys))
      try expected.compare(with: store(.first))
    }
  }

  private mutating func perform(_ write: Step.Write) throws {
    let store = try store(write.handle)
    let conditions = try write.conditions.compactMap { try resolve($0, in: store, via: write.handle) }
    let batch = StoreBatch(changes: write.changes, conditions: conditions.map(\.condition))
    expected.expectAbsent(unlessWritten: batch.changes.map(\.key))
    let isAccepted: Bool
    do {
      isAccepted = try tolerating(.conflict) { try apply(batch, to: store, isExclusive: write.isExclusive) } != nil
    } catch let error as ArchiveError
      where error.kind == .limit && ExpectedContents.isLarge(batch.changes.compactMap(\.data))
    {
      trial.omit("the store refuses a value: \(error.message)")
      return
    }
    let method = write.isExclusive ? "applyExclusively" : "apply"
    guard isAccepted else {
      try require(
        conditions.contains { $0.holds != true }, "the batch was refused with a conflict, although no condition failed",
        promise: .conditions, methods: method + ", and the revisions that read gives")
      do {
        for change in batch.changes { try expected.read(change.key, in: store) }
      } catch let finding as BrokenPromise {
        throw BrokenPromise("the batch was refused, and yet " + finding.finding, promise: .conditions, methods: method)
      }
      return
    }
    if let failing = conditions.first(where: { $0.holds == false }) {
      throw BrokenPromise(
        "the batch was accepted, although the condition on \(failing.condition.key.quoted) does not hold",
        promise: .conditions, methods: method + ", and the revisions that read gives")
    }
    expected.apply(batch.changes)
    allowNewRevisions(of: batch.changes.map(\.key))
  }

  private func apply(_ batch: StoreBatch, to store: WatchedStore, isExclusive: Bool) throws {
    guard isExclusive else {
      try store.apply(batch)
      return
    }
    try store.applyExclusively { state in
      try expected.compare(with: state, providedBy: "applyExclusively", promise: .exclusiveWrites)
      return batch
    }
  }

  /// Turns a step's condition into one for a batch, and predicts whether it holds.
  ///
  /// `holds` is nil where the store may decide either way: the bytes are the same, but the revision may be new. The
  /// whole result is nil for a `remembered` condition with no remembered value.
  private func resolve(_ condition: Step.Condition, in store: WatchedStore, via handle: Step.Handle) throws -> (
    condition: StoreBatch.Condition, holds: Bool?
  )? {
    switch condition {
    case .absent(let key):
      return (.init(key: key, revision: nil), expected[key] == nil)
    case .current(let key):
      return (.init(key: key, revision: try expected.read(key, in: store)?.revision), true)
    case .remembered(let key):
      guard let memory = rememberedValues[key] else { return nil }
      let holds: Bool? = expected[key] != memory.value.data ? false : memory.owner == handle ? true : nil
      return (.init(key: key, revision: memory.value.revision), holds)
    }
  }

  private mutating func allowNewRevisions(of keys: [String]) {
    for key in keys { rememberedValues[key]?.owner = nil }
  }

  private mutating func store(_ handle: Step.Handle) throws -> WatchedStore {
    let store = try stores[handle] ?? trial.open(site)
    stores[handle] = store
    return store
  }

  private mutating func closeAll() throws {
    for store in exchange(&stores, with: [:]).values { try store.close() }
  }
}
