import StoreSupport

/// What a save does to its key's deadline. A `Change` that has no `Deadline` clears the key's deadline.
package enum Deadline: Sendable {
  /// The key keeps the deadline that it has.
  case kept
  /// The value expires at this time, in microseconds since 1970.
  case at(Int64)

  var time: Int64? { if case .at(let time) = self { time } else { nil } }
}

/// The `Maintainer` of deadlines, which also owns the clock that they are compared with.
///
/// The clock only decides when a value is hidden and when it is swept, that is, removed. Until then an expired value
/// stays in its indexes and counts towards a cache's size, since a program with a slower clock may still see it.
package final class Expiry: Maintainer {
  static let timeline = Timeline("d", of: "deadline") { $0.deadline }

  let catalogCache: CatalogCache
  let sweepSchedule: Monitor<SweepSchedule>
  private let clock: Monitor<Callback<Void, Date>>

  init(catalogCache: CatalogCache, storage: Storage) {
    self.catalogCache = catalogCache
    sweepSchedule = Monitor(SweepSchedule(isRemote: storage.isRemote))
    clock = Monitor(Callback { [environment = storage.environment] in environment.date })
  }

  package var now: Int64 { time(after: .zero) }

  package func setClock(_ now: @escaping @Sendable () -> Date) { clock.withLock { $0 = Callback(now) } }

  package func useClock(of other: Expiry) {
    let source = other.clock.withLock { $0 }
    clock.withLock { $0 = source }
  }

  /// Returns the time `lifetime` from now in microseconds since 1970, clamped to the range that reserved records can
  /// hold.
  package func time(after lifetime: Duration) -> Int64 {
    let start = (clock.withLock { $0 }.call(()).timeIntervalSince1970 * 1e6).rounded()
    let microseconds = lifetime == .zero ? start : start + (lifetime / .microseconds(1)).rounded(.up)
    return microseconds > 0 ? Int64(min(microseconds, 0x1p62)) : 0
  }

  /// Returns the deadline of each key. This works in formats 1 and 2. If a key's `Summary` is damaged, this searches
  /// the whole `Timeline` of deadlines instead.
  func deadlines(of keys: [String], in state: any StoreSnapshot) throws -> [Int64?] {
    let catalog = try keys.isEmpty ? Catalog() : catalogCache.readableCatalog(in: state)
    guard catalog?.hasDeadlines != false else { return keys.map { _ in nil } }
    // An upgrade moves deadlines from the reserved records of format 1 into each key's `Summary`. Read format 1 first,
    // so that a concurrent upgrade cannot make us miss a deadline.
    let earlier = try catalog?.isCurrent == true ? nil : Format1.deadlines(of: keys, in: state)
    let summaries = try state.readEach(keys.map { Summary.family[$0] }).map(Summary.init(in:))
    let damaged = zip(keys, summaries).filter { $1 == nil }.map(\.0)
    let recovered = try Self.timeline.times(of: Set(damaged), in: state)
    return keys.indices.map { summaries[$0]?.deadline ?? recovered[keys[$0]] ?? earlier?[$0] }
  }

  func expired(among keys: [String], at time: Int64, in state: any StoreSnapshot) throws -> Set<String> {
    Set(zip(keys, try deadlines(of: keys, in: state)).filter { $1 ?? .max <= time }.map(\.0))
  }

  func update(for changes: [Change], in draft: Draft) throws {
    if draft.catalog.hasDeadlines {
      sweepIfDue(before: draft, saving: changes.count { $0.data != nil })
    } else {
      guard changes.contains(where: { $0.deadline?.time != nil }) else { return }
      try draft.engine.require(.records, for: "a deadline")
      draft.catalog.hasDeadlines = true
    }
    let changes = changes.filter { !$0.keepsDeadline }
    for (change, summary) in zip(changes, try draft.summaries(of: changes.map(\.key))) {
      Self.setDeadline(change.data == nil ? nil : change.deadline?.time, in: summary, of: draft)
    }
  }

  func apply(_ touches: [Touch], to draft: Draft) throws {
    if touches.contains(where: { $0.time != nil }) { draft.catalog.hasDeadlines = true }
    guard draft.catalog.hasDeadlines else { return }
    for (touch, summary) in zip(touches, try draft.summaries(of: touches.map(\.key))) {
      Self.setDeadline(touch.time, in: summary, of: draft)
    }
  }

  static func setDeadline(_ time: Int64?, in summary: Draft.KeySummary, of draft: Draft) {
    timeline.move(summary.key, from: summary.contents.deadline, to: time, in: draft)
    summary.contents.deadline = time
  }
}

extension Change {
  private final class DeadlineNote: Sendable {
    let deadline: Deadline

    init(_ deadline: Deadline) { self.deadline = deadline }
  }

  package var deadline: Deadline? { note(DeadlineNote.self)?.deadline }

  /// Attaches a deadline to this change, which must not have one yet.
  package mutating func addDeadline(_ deadline: Deadline) { notes.append(DeadlineNote(deadline)) }

  /// Whether the save keeps the key's existing deadline.
  var keepsDeadline: Bool { if case .kept = deadline { true } else { false } }

  mutating func replaceDeadline(with time: Int64?) {
    notes.removeAll { $0 is DeadlineNote }
    if let time { addDeadline(.at(time)) }
  }
}

extension Engine {
  /// Returns a key's deadline, or nil if it has none or has no value in `state`.
  package func deadline(ofKey key: String, in state: any StoreSnapshot) throws -> Int64? {
    // Look even if the store has no reserved records yet, so that a transaction depends on there being no deadline.
    guard try state.contains(key), storage.keepsRecords else { return nil }
    return try expiry.deadlines(of: [key], in: state)[0]
  }

  /// Returns the time from now until the first deadline after `time`, a reading of the expiry clock. Nil if there is
  /// none.
  package func timeUntilDeadline(after time: Int64) throws -> Duration? {
    guard storage.mayHoldRecords else { return nil }
    let catalog = try catalogCache.readableCatalog(in: storage.latest)
    guard catalog?.hasDeadlines != false else { return nil }
    var later = Expiry.timeline.all.limited(to: 1)
    later.lowerBound = Expiry.timeline.through(time).upperBound
    let next = try storage.reading { state in
      let current = try state.keys(in: later).first.map { Expiry.timeline.timeAndKey(of: $0).time }
      let earlier = try catalog?.isCurrent == true ? nil : Format1.firstDeadline(after: time, in: state)
      return [current, earlier].compactMap(\.self).min()
    }
    return next.map { .microseconds($0 - expiry.now) }
  }
}
