extension Cache {
  /// Takes room from what no reader can see, and only then from the least recently used values.
  func makeRoom(upTo capacity: Int, besides savedSize: Int, in draft: Draft) throws {
    guard try total(in: draft) > capacity else { return }
    // Other programs work in a shared folder all the time, and each eviction there lists it anyway.
    let isRecountDue =
      draft.engine.layers.folder != nil || nextRecount.withLock { $0 } <= draft.engine.storage.environment.uptime
    if draft.mayBePutOff, isRecountDue { return draft.putOff(until: forgetDeletedValues) }
    try draft.engine.removeHidden(in: draft) { try total(in: draft) > capacity }

    var excess = try total(in: draft) - Int64(capacity)
    var candidates = Candidates(uses: uses)
    var victims: [String] = []
    while excess > 0, let key = try candidates.next(in: draft) {
      guard let account = try accounts(of: [key], in: draft)[0] else { continue }
      victims.append(key)
      excess -= account.size
    }
    try draft.remove(victims)
    // All else has gone, so the total was wrong.
    if excess > 0 { draft.set(Data(numbers: Int64(savedSize)), forRecord: Self.totalKey) }
  }

  /// The keys that a commit may evict, the least recently used first.
  private struct Candidates {
    let uses: UseLog
    private var cursor = Cursor(Cache.byUse.all)
    private var pageSize = 8
    /// The least recently used is last.
    private var listed: [(key: String, use: Int64)] = []
    private var listedUpTo: Int64 = -1

    init(uses: UseLog) { self.uses = uses }

    mutating func next(in draft: Draft) throws -> String? {
      // A read that is not recorded yet can put a key behind some that are still unlisted.
      while listed.last?.use ?? .max > listedUpTo {
        let page = try cursor.nextKeys(in: draft.state, atMost: pageSize)?.map(Cache.byUse.timeAndKey) ?? []
        listed += page.filter { !draft.isChanging($0.key) }.map { ($1, max($0, uses.lastRead(of: $1) ?? 0)) }
        listed.sort { $0.use > $1.use }
        listedUpTo = page.last?.time ?? .max
        pageSize = min(pageSize * 2, Cursor.pageSize)
      }
      return listed.popLast()?.key
    }
  }
}
