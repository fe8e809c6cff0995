import StoreSupport

/// What a write does to a key's deadline. Without this note, it clears it.
package enum Deadline: Sendable {
  case kept
  /// In microseconds since 1970.
  case at(Int64)

  var time: Int64? { if case .at(let time) = self { time } else { nil } }
}

/// Keeps the records of deadlines, and the clock that they are compared with.
///
/// That clock decides when a value is hidden and when it is swept, and nothing else. Until it is swept, an expired value
/// is in its indexes and in a cache's accounts like any other, since another clock may still show it.
package final class Expiry: Maintainer {
  /// Each key's deadline.
  static let byKey = RecordFamily("d")
  /// The same keys in the order of their deadlines.
  static let byTime = RecordFamily("e")

  let sweepSchedule = Monitor(SweepSchedule())
  private let clock: Monitor<Callback<Void, Date>>

  init(environment: any Environment) { clock = Monitor(Callback { environment.date }) }

  package var now: Int64 { time(after: .zero) }

  package func setClock(_ now: @escaping @Sendable () -> Date) { clock.withLock { $0 = Callback(now) } }

  package func time(after lifetime: Duration) -> Int64 {
    let start = (clock.withLock { $0 }.call(()).timeIntervalSince1970 * 1e6).rounded()
    let microseconds = lifetime == .zero ? start : start + (lifetime / .microseconds(1)).rounded(.up)
    return microseconds > 0 ? Int64(min(microseconds, 0x1p62)) : 0
  }

  /// The records of the deadlines up to `time`.
  static func passed(by time: Int64) -> KeyScan {
    var scan = byTime.all
    scan.upperBound = byTime[time, ""].utf8 + [0xFF]
    return scan
  }

  /// A key whose deadline is damaged is not among them, so that `verify` finds it.
  static func expired(among keys: [String], at time: Int64, in state: any StoreSnapshot) throws -> Set<String> {
    let deadlines = try state.readEach(keys.map { byKey[$0] })
    return Set(zip(keys, deadlines).filter { $1.soundValue?.data.number() ?? .max <= time }.map(\.0))
  }

  static func damagedDeadline(ofKey key: String) -> ArchiveError {
    ArchiveError(.corrupt, "the value's deadline is damaged", remedy: "Save or remove the key.", key: key)
  }

  func update(for changes: [Change], in draft: Draft) throws {
    if draft.catalog.hasDeadlines {
      sweepIfDue(before: draft, saving: changes.count { $0.data != nil })
    } else {
      guard changes.contains(where: { !$0.notes.isEmpty && $0.note(Deadline.self)?.time != nil }) else { return }
      try draft.engine.require(.records, for: "a deadline")
      draft.catalog.hasDeadlines = true
    }
    let changes = changes.filter { if case .kept = $0.note(Deadline.self) { false } else { true } }
    for (change, record) in zip(changes, try draft.records(changes.map { Self.byKey[$0.key] })) {
      let time = change.data == nil ? nil : change.note(Deadline.self)?.time
      if let old = record?.number() { draft.set(nil, forRecord: Self.byTime[old, change.key]) }
      if let time { draft.set(Data(), forRecord: Self.byTime[time, change.key]) }
      draft.set(time.map { Data(numbers: $0) }, forRecord: Self.byKey[change.key])
    }
  }

  func owns(_ record: String) -> Bool { Self.byKey.contains(record) || Self.byTime.contains(record) }
}

extension Engine {
  /// How long it is until the first deadline after `time`, a reading of the expiry clock.
  package func timeUntilDeadline(after time: Int64) throws -> Duration? {
    guard storage.mayHoldRecords, try catalog(in: storage.latest).hasDeadlines else { return nil }
    var later = Expiry.byTime.all.limited(to: 1)
    later.lowerBound = Expiry.passed(by: time).upperBound
    let next = try storage.reading { try $0.keys(in: later).first }
    return next.map { .microseconds(max(Expiry.byTime.timeAndKey(of: $0).time, 0) - expiry.now) }
  }
}
