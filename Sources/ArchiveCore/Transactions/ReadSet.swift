import StoreSupport

/// The keys, absences and ranges that a closure read. A transaction checks it at its commit, an observer at each hint.
struct ReadSet: Sendable {
  /// Nil for a key that was absent.
  fileprivate(set) var revisions: [String: Revision?] = [:]
  fileprivate var listings: [(scan: KeyScan, keys: [String])] = []
  fileprivate var counts: [(scan: KeyScan, count: Int)] = []
  /// These could not be read, and so have no revision.
  fileprivate var damagedKeys: Set<String> = []

  init() {}

  init(key: String, revision: Revision?) { revisions = [key: revision] }

  init(damaged key: String) { damagedKeys = [key] }

  init(absent keys: [String]) { for key in keys { revisions[key] = .some(nil) } }

  var hasRanges: Bool { !listings.isEmpty || !counts.isEmpty || !damagedKeys.isEmpty }

  var conditions: [StoreBatch.Condition] { revisions.map { .init(key: $0, revision: $1) } }

  /// Whether reading the same in `state` gives the same.
  func holds(in state: any StoreSnapshot) throws -> Bool {
    let conditions = conditions
    do {
      for start in stride(from: 0, to: conditions.count, by: 500) {
        let part = conditions[start...].prefix(500)
        guard try state.read(part.map(\.key)).elementsEqual(part, by: { $0?.revision == $1.revision }) else {
          return false
        }
      }
    } catch let error as ArchiveError where error.isAboutValue {
      return false
    }
    for key in damagedKeys {
      do {
        _ = try state.read(key)
        return false
      } catch let error as ArchiveError where error.isAboutValue {}
    }
    return try rangesHold(in: state)
  }

  /// Whether each key has the revision that it has in `known`. Nil if that takes a look at the store.
  func holds(given known: [String: Revision?]) -> Bool? {
    guard !hasRanges, revisions.keys.allSatisfy({ known[$0] != nil }) else { return nil }
    return revisions.allSatisfy { known[$0] == .some($1) }
  }

  static func check(_ conditions: [StoreBatch.Condition], in values: [StoredValue?]) throws {
    for (condition, value) in zip(conditions, values) where value?.revision != condition.revision {
      throw condition.conflict
    }
  }

  fileprivate func rangesHold(in state: any StoreSnapshot) throws -> Bool {
    try listings.allSatisfy { try state.keys(in: $0.scan) == $0.keys }
      && counts.allSatisfy { try state.count(in: $0.scan) == $0.count }
  }
}

/// Reads from a state, and keeps the ``ReadSet``.
final class Recorder: StoreSnapshot {
  private(set) var reads = ReadSet()
  private let state: any StoreSnapshot
  /// A store without snapshots, with which each read has to be confirmed.
  private var checkedStore: (any ArchiveStore)?
  /// Set once the reads can no longer be of one state, whatever the closure makes of the error.
  private var isVoid = false

  init(_ state: any StoreSnapshot) { self.state = state }

  /// Makes one state of separate reads: after each, a batch without changes shows that all still hold.
  convenience init(checking store: any ArchiveStore) {
    self.init(LatestState(store: store))
    checkedStore = store
  }

  /// Nil if the run has to be repeated.
  func unlessVoid<Result>(_ run: () throws -> Result) throws -> Result? {
    let outcome = Swift.Result(catching: run)
    return isVoid ? nil : try outcome.get()
  }

  func read(_ key: String) throws -> StoredValue? { try recording(key) { note(try state.read(key), forKey: key) } }

  func read(_ keys: [String]) throws -> [StoredValue?] {
    try recording { try zip(keys, state.read(keys)).map { note($1, forKey: $0) } }
  }

  func contains(_ key: String) throws -> Bool {
    do {
      return try read(key) != nil
    } catch let error as ArchiveError where error.isAboutValue {
      return try state.contains(key)
    }
  }

  func keys(in scan: KeyScan) throws -> [String] {
    try recording {
      let keys = try state.keys(in: scan)
      reads.listings.append((scan, keys))
      return keys
    }
  }

  func count(in scan: KeyScan) throws -> Int {
    try recording {
      let count = try state.count(in: scan)
      reads.counts.append((scan, count))
      return count
    }
  }

  func scan(_ scan: KeyScan, visit: (String, StoredValue) throws -> Bool) throws {
    try recording {
      var (keys, isComplete): ([String], Bool) = ([], false)
      defer { reads.listings.append((isComplete ? scan : scan.limited(to: keys.count), keys)) }
      var goesOn = true
      try state.scan(scan) { key, value in
        keys.append(key)
        _ = note(value, forKey: key)
        goesOn = try visit(key, value)
        return goesOn
      }
      isComplete = goesOn
    }
  }

  private func note(_ value: StoredValue?, forKey key: String) -> StoredValue? {
    if let earlier = reads.revisions.updateValue(value?.revision, forKey: key), earlier != value?.revision {
      // The first answer may have been acted on, so it is the one that a commit has to check.
      reads.revisions[key] = .some(earlier)
      isVoid = true
    }
    return value
  }

  private func recording<Result>(_ key: String? = nil, _ read: () throws -> Result) throws -> Result {
    do {
      let result = try read()
      if let checkedStore, !isVoid { isVoid = try !isConfirmed(by: checkedStore) }
      guard !isVoid else { throw ArchiveError.staleRead }
      return result
    } catch let error as ArchiveError {
      isVoid = isVoid || error.kind == .conflict
      if error.isAboutValue, let key = key ?? error.key { reads.damagedKeys.insert(key) }
      throw error
    }
  }

  private func isConfirmed(by store: any ArchiveStore) throws -> Bool {
    guard reads.revisions.count + reads.listings.count + reads.counts.count > 1 else { return true }
    do {
      if !reads.revisions.isEmpty { try store.apply(StoreBatch(conditions: reads.conditions)) }
    } catch let error as ArchiveError where error.kind == .conflict {
      return false
    }
    return try reads.rangesHold(in: state)
  }
}

extension ArchiveError {
  private struct StaleRead: Error {}

  /// The conflict that makes a closure run again.
  static var staleRead: ArchiveError {
    var error = ArchiveError(.conflict, "another writer has changed what was read")
    error.underlyingError = StaleRead()
    return error
  }

  var isStaleRead: Bool { underlyingError is StaleRead }
}
