import StoreSupport

/// Decides what one program's version of an index may do with the one that the store has.
///
/// One version is stored at a time. The numbers show which is later, and a trial of the closure on stored records shows
/// a change that came with no new number.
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
    if let role = try knownRole(of: source.definition, in: index) { return role }
    guard let index else { return .successor }
    let hasPassed = try passesTrial(source, in: index, of: state)
    note(source.definition, hasPassed: hasPassed, in: index)
    return hasPassed ? .owner : rivalRole(in: index)
  }

  /// A failure is final, since the next sample may not show it.
  func note(_ definition: IndexDefinition, hasPassed: Bool, in index: StoredIndex) {
    trials.withLock { trials in
      trials[index.id, default: []].removeAll { $0.definition == definition && $0.hasPassed }
      trials[index.id, default: []].append(Trial(definition: definition, hasPassed: hasPassed))
    }
  }

  /// Whether an index has entered other values for the very same bytes. `values` has nil where they are unknown.
  static func disagree(
    _ values: [IndexKeys?], for items: [Cursor.Item], with index: StoredIndex, in state: any StoreSnapshot
  )
    throws -> Bool
  {
    try zip(zip(items, values), Summary.stored(for: items.map(\.key), in: state)).contains { pair, summary in
      guard let data = pair.0.soundValue?.data, let values = pair.1,
        let entered = summary?.values(inIndex: index.id, for: data)
      else { return false }
      return entered != values && Set(entered) != Set(values)
    }
  }

  private func rivalRole(in index: StoredIndex) -> Role {
    guard let time = index.replacementTime else { return .successor }
    return abs(environment.date.timeIntervalSince1970 - time) < Self.secondsOfTenure ? .guest : .successor
  }

  private func passesTrial(_ source: IndexSource, in index: StoredIndex, of state: any StoreSnapshot) throws -> Bool {
    let prefix = Summary.family[index.definition.prefix]
    let first = try state.keys(in: KeyScan(prefix: prefix, limit: Self.sampleSize))
    let last = try state.keys(in: KeyScan(prefix: prefix, limit: Self.sampleSize, descending: true))
    let keys = Set(first + last).sorted().map(Summary.family.key).filter { Key.problem(with: $0) == nil }
    // A few at a time, since values can be large.
    for start in stride(from: 0, to: keys.count, by: 8) {
      let items = try state.readEach(Array(keys[start...].prefix(8)))
      if try Self.disagree(source.values(of: items), for: items, with: index, in: state) { return false }
    }
    return true
  }
}
