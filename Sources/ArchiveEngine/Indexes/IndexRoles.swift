import StoreSupport

/// Decides what one program's version of an index may do with the one that the store has.
///
/// One version is stored at a time. The numbers show which is later, and a trial on stored records shows a changed
/// closure, or a migration of a type that the model does not declare.
///
/// Other programs keep writing, so a trial that has passed is repeated now and then.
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
    let source: IndexSource.Identity
    let outcome: IndexDefinition.Relation
    /// How many queries and saves may rely on it.
    var usesLeft: Int
  }

  /// By the identifier of the stored index.
  private let trials = Monitor<[Int: [Trial]]>([:])
  private let environment: any Environment

  /// No number says which of two closures is the later one. So that they do not take turns, one keeps the index this long.
  private static var secondsOfTenure: Double { 86_400 }

  init(environment: any Environment) { self.environment = environment }

  /// Nil if the program has to be tried first.
  func knownRelation(of source: IndexSource, to index: StoredIndex) throws -> IndexDefinition.Relation? {
    if source.definition != index.definition {
      let assumed = source.definition.withUndeclaredVersions([:], otherwiseAsIn: index.definition)
      let relation = try assumed.relation(to: index.definition)
      guard relation == .same else { return relation }
    }
    return trials.withLock { $0[index.id]?.first { $0.source == source.identity } }?.outcome
  }

  /// Nil if the program has to be tried first.
  func knownRole(of source: IndexSource, in index: StoredIndex?) throws -> Role? {
    guard let index else { return .successor }
    return try knownRelation(of: source, to: index).map { role(for: $0, to: index) }
  }

  /// The same for a use of the index. With `repeatsTrial`, it counts that use, and is also nil if a trial is due again.
  func standingRole(of source: IndexSource, in index: StoredIndex?, repeatsTrial: Bool = true) throws -> Role? {
    let known = try knownRole(of: source, in: index)
    guard known == .owner, repeatsTrial, let index else { return known }
    return useTrial(of: source, in: index) ? known : nil
  }

  /// This can run the app's code.
  func role(of source: IndexSource, in index: StoredIndex?, of state: any StoreSnapshot) throws -> Role {
    try standingRole(of: source, in: index) ?? triedRole(of: source, in: index, of: state)
  }

  /// Tries the program on a sample. This runs the app's code.
  func triedRole(of source: IndexSource, in index: StoredIndex?, of state: any StoreSnapshot) throws -> Role {
    guard let index else { return .successor }
    let sample = try IndexSample(of: source, in: index, of: state)
    let definition = source.definition.withUndeclaredVersions(
      sample.undeclaredVersions, otherwiseAsIn: index.definition)
    var outcome = try definition.relation(to: index.definition)
    if outcome == .same, sample.agreementCount == nil { outcome = .different }
    // Little evidence is soon looked at again, and much evidence is costly to get.
    note(outcome, for: source, in: index, forUses: sample.agreementCount.map { 4 * $0 * $0 } ?? 0)
    return role(for: outcome, to: index)
  }

  /// Counts one use of a trial that has passed. False if it is due to be repeated.
  func useTrial(of source: IndexSource, in index: StoredIndex) -> Bool {
    trials.withLock { trials in
      guard let position = trials[index.id]?.firstIndex(where: { $0.source == source.identity && $0.usesLeft > 0 })
      else {
        return false
      }
      trials[index.id]?[position].usesLeft -= 1
      return true
    }
  }

  /// Any outcome but `same` is final, since the next sample may not show it.
  func note(
    _ outcome: IndexDefinition.Relation, for source: IndexSource, in index: StoredIndex, forUses uses: Int = 0
  ) {
    trials.withLock { trials in
      trials[index.id, default: []].removeAll { $0.source == source.identity && $0.outcome == .same }
      guard trials[index.id]?.contains(where: { $0.source == source.identity }) != true else { return }
      trials[index.id, default: []].append(Trial(source: source.identity, outcome: outcome, usesLeft: uses))
    }
  }

  private func role(for relation: IndexDefinition.Relation, to index: StoredIndex) -> Role {
    switch relation {
    case .same: return .owner
    case .later: return .successor
    case .earlier: return .guest
    case .different:
      guard let time = index.replacementTime else { return .successor }
      return abs(environment.date.timeIntervalSince1970 - time) < Self.secondsOfTenure ? .guest : .successor
    }
  }
}
