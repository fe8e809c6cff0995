extension Cache {
  /// Brings the total size down to `capacity`, by removing expired values first and then the least recently used.
  /// `savedSize` is the size of the values that this commit saves.
  ///
  /// If a search for deleted values is due, this postpones the commit for that search instead of evicting.
  func makeRoom(upTo capacity: Int, besides savedSize: Int, in draft: Draft) throws {
    guard try Self.total(in: draft) > capacity else { return }
    if draft.mayBePutOff, try isRecountDue(in: draft) {
      draft.putOff(until: forgetDeletedValues)
      return
    }
    try draft.engine.removeHidden(in: draft) { try Self.total(in: draft) > capacity }

    var excess = try Self.total(in: draft) - Int64(capacity)
    var candidates = Candidates(uses: uses)
    var victims: [String] = []
    while excess > 0, let key = try candidates.next(in: draft) {
      guard let account = try draft.summaries(of: [key])[0].contents.account else { continue }
      victims.append(key)
      excess -= account.size
    }
    try draft.remove(victims)
    // Everything else has been evicted and the total is still too high, so the stored total was wrong. Reset it.
    if excess > 0 { Self.setTotal(Int64(savedSize), in: draft) }
  }

  /// The keys that a commit may evict, the least recently used first.
  private struct Candidates {
    let uses: UseLog
    private var cursor = Cursor(Cache.timeline.all)
    private var pageSize = 8
    /// The candidates listed so far, with the least recently used last.
    private var listed: [(key: String, use: Int64)] = []
    private var listedUpTo: Int64 = -1

    init(uses: UseLog) { self.uses = uses }

    mutating func next(in draft: Draft) throws -> String? {
      // A read that no commit has stored yet can make a listed key more recent than unlisted ones. Keep listing until
      // the best candidate is certain to be the oldest.
      while listed.last?.use ?? .max > listedUpTo {
        let page = try cursor.nextKeys(in: draft.state, atMost: pageSize)?.map(Cache.timeline.timeAndKey) ?? []
        listed += page.filter { !draft.isChanging($0.key) }.map { ($1, max($0, uses.lastRead(of: $1) ?? 0)) }
        listed.sort { $0.use > $1.use }
        listedUpTo = page.last?.time ?? .max
        pageSize = min(pageSize * 2, Cursor.pageSize)
      }
      return listed.popLast()?.key
    }
  }
}
