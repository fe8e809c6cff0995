import StoreSupport

/// Decides what one program's version of an index may do with the one that the store has.
///
/// One version is stored at a time. The numbers show which is later, and a trial of the closure on stored records shows
/// a change that came with no new number. Other programs keep writing, so a trial that has passed is repeated now and then.
final class IndexRoles: Sendable {
  enum Role {
    /// The stored index is the program's own.
    case owner
    /// The store lacks the index, or has one that the program may replace.
    case successor
    /// The program has to leave the stored index alone. It examines the values, and marks the keys that it saves.
    case guest
  }

  private struct Trial {
    let definition: IndexDefinition
    let hasPassed: Bool
    /// How many queries and saves may rely on it.
    var usesLeft: Int
  }

  /// By the identifier of the stored index.
  private let trials = Monitor<[Int: [Trial]]>([:])
  private let environment: any Environment

  /// How many records at each end of a collection are tried.
  private static var sampleSize: Int { 16 }
  /// No number says which of two closures is the later one. So that they do not take turns, one keeps the index this long.
  private static var secondsOfTenure: Double { 86_400 }

  init(environment: any Environment) { self.environment = environment }

  /// Nil if the closure has to be tried first.
  func knownRole(of definition: IndexDefinition, in index: StoredIndex?) throws -> Role? {
    guard let index else { return .successor }
    switch try definition.relation(to: index.definition) {
    case .later: return .successor
    case .earlier: return .guest
    case .different: return rivalRole(in: index)
    case .same:
      let trial = trials.withLock { $0[index.id]?.first { $0.definition == definition } }
      return trial.map { $0.hasPassed ? .owner : rivalRole(in: index) }
    }
  }

  /// This can run the app's code.
  func role(of source: IndexSource, in index: StoredIndex?, of state: any StoreSnapshot) throws -> Role {
    let known = try knownRole(of: source.definition, in: index)
    guard let index, known == nil || known == .owner && !useTrial(of: source.definition, in: index) else {
      return known ?? .successor
    }
    let comparedCount = try trial(of: source, in: index, of: state)
    // Little evidence is soon looked at again, and much evidence is costly to get.
    note(source.definition, hasPassed: comparedCount != nil, in: index, forUses: comparedCount.map { 4 * $0 * $0 } ?? 0)
    return comparedCount == nil ? rivalRole(in: index) : .owner
  }

  /// Counts one use of a trial that has passed. False if it is due to be repeated.
  func useTrial(of definition: IndexDefinition, in index: StoredIndex) -> Bool {
    trials.withLock { trials in
      guard let position = trials[index.id]?.firstIndex(where: { $0.definition == definition && $0.usesLeft > 0 })
      else {
        return false
      }
      trials[index.id]?[position].usesLeft -= 1
      return true
    }
  }

  /// A failure is final, since the next sample may not show it.
  func note(_ definition: IndexDefinition, hasPassed: Bool, in index: StoredIndex, forUses uses: Int = 0) {
    trials.withLock { trials in
      trials[index.id, default: []].removeAll { $0.definition == definition && $0.hasPassed }
      guard trials[index.id]?.contains(where: { $0.definition == definition }) != true else { return }
      trials[index.id, default: []].append(Trial(definition: definition, hasPassed: hasPassed, usesLeft: uses))
    }
  }

  /// How many of some values an index has entered for the very same bytes. Nil if it has entered others for one.
  ///
  /// `values` has nil where they are unknown.
  static func agreements(
    of values: [IndexKeys?], for items: [Cursor.Item], with index: StoredIndex, in state: any StoreSnapshot
  ) throws -> Int? {
    var count = 0
    for ((item, values), summary) in zip(zip(items, values), try Summary.stored(for: items.map(\.key), in: state)) {
      guard let data = item.soundValue?.data, let values, let entered = summary?.values(inIndex: index.id, for: data)
      else { continue }
      guard entered == values || Set(entered) == Set(values) else { return nil }
      count += 1
    }
    return count
  }

  private func rivalRole(in index: StoredIndex) -> Role {
    guard let time = index.replacementTime else { return .successor }
    return abs(environment.date.timeIntervalSince1970 - time) < Self.secondsOfTenure ? .guest : .successor
  }

  /// How many records agree with the index. Nil if one does not.
  private func trial(of source: IndexSource, in index: StoredIndex, of state: any StoreSnapshot) throws -> Int? {
    let keys = try sample(of: index, in: state)
    var count = 0
    // A few at a time, since values can be large.
    for start in stride(from: 0, to: keys.count, by: 8) {
      let items = try state.readEach(Array(keys[start...].prefix(8)))
      guard let more = try Self.agreements(of: source.values(of: items), for: items, with: index, in: state) else {
        return nil
      }
      count += more
    }
    return count
  }

  private func sample(of index: StoredIndex, in state: any StoreSnapshot) throws -> [String] {
    let prefix = Summary.family[index.definition.prefix]
    let first = try state.keys(in: KeyScan(prefix: prefix, limit: Self.sampleSize))
    let last = try state.keys(in: KeyScan(prefix: prefix, limit: Self.sampleSize, descending: true))
    var keys = (first + last).map(Summary.family.key)
    // Until it is built, the index may have only records that lie in between.
    if !index.isBuilt {
      let layout = IndexEntries(of: index)
      var cursor = Cursor(layout.all)
      keys += try cursor.nextScanned(in: state, atMost: Self.sampleSize).flatMap(layout.entries)?.map(\.key) ?? []
    }
    return Set(keys).sorted().filter { Key.problem(with: $0) == nil }
  }
}
