import StoreSupport

/// Decides what a program may do with a stored index, which may have been built by another version of that program.
///
/// A store has one version of an index at a time, and version numbers show which is later. If they are equal, a *trial*
/// runs the program's code on a sample of the collection's values. That detects a changed closure, or a migration of a
/// type that the model does not declare.
///
/// Other programs keep writing, so a trial that has passed is repeated now and then.
final class IndexRoles: Sendable {
  enum Role {
    /// The stored index matches the program's version, so the program reads and updates it.
    case owner
    /// The store lacks the index, or has one that the program may replace.
    case successor
    /// The program has to leave the stored index alone. It scans values to answer queries, and adds the keys that it
    /// saves to `StoredIndex.marks`.
    case guest
  }

  private struct Trial {
    let source: IndexSource.Identity
    let outcome: IndexDefinition.Relation
    /// The number of further queries and saves that may rely on this trial before it is repeated.
    var usesLeft: Int
  }

  /// Maps the identifier of each stored index to its latest trials.
  private let trials = Monitor<[Int: [Trial]]>([:])
  private let environment: any Environment

  /// How long an index is safe from replacement after it has replaced a different one of the same version. Nothing says
  /// which of two closures is later, so two programs would otherwise keep rebuilding it in turn.
  private static var secondsBetweenReplacements: Double { 86_400 }

  init(environment: any Environment) { self.environment = environment }

  /// Returns how `source` compares with the stored index, or nil if only a trial on an `IndexSample` can tell, and none
  /// has been made.
  func knownRelation(of source: IndexSource, to index: StoredIndex) throws -> IndexDefinition.Relation? {
    if source.definition != index.definition {
      let assumed = source.definition.withUndeclaredVersions([:], otherwiseAsIn: index.definition)
      let relation = try assumed.relation(to: index.definition)
      guard relation == .same else { return relation }
    }
    return trials.withLock { $0[index.id]?.first { $0.source == source.identity } }?.outcome
  }

  /// Returns the program's role, or nil if only a trial on an `IndexSample` can tell, and none has been made.
  func knownRole(of source: IndexSource, in index: StoredIndex?) throws -> Role? {
    guard let index else { return .successor }
    return try knownRelation(of: source, to: index).map { role(for: $0, to: index) }
  }

  /// Returns the program's role for one use of the index, or nil if a trial is needed. With `repeatsTrial`, this counts
  /// the use, and also returns nil when the trial is due again.
  func standingRole(of source: IndexSource, in index: StoredIndex?, repeatsTrial: Bool = true) throws -> Role? {
    let known = try knownRole(of: source, in: index)
    guard known == .owner, repeatsTrial, let index else { return known }
    let isTrialValid = useTrial(of: source, in: index)
    return isTrialValid ? known : nil
  }

  /// Returns the program's role, and makes a trial if one is needed. This can run the app's code.
  func role(of source: IndexSource, in index: StoredIndex?, of state: any StoreSnapshot) throws -> Role {
    try standingRole(of: source, in: index) ?? triedRole(of: source, in: index, of: state)
  }

  /// Makes a trial on a sample of the collection's values, and returns the resulting role. This runs the app's code.
  func triedRole(of source: IndexSource, in index: StoredIndex?, of state: any StoreSnapshot) throws -> Role {
    guard let index else { return .successor }
    let sample = try IndexSample(of: source, in: index, of: state)
    let definition = source.definition.withUndeclaredVersions(
      sample.undeclaredVersions, otherwiseAsIn: index.definition)
    var outcome = try definition.relation(to: index.definition)
    if outcome == .same, sample.agreementCount == nil { outcome = .different }
    // Trust the trial for longer the more sampled values agreed. A small sample proves little and is cheap to repeat,
    // while a large one is costly.
    note(outcome, for: source, in: index, forUses: sample.agreementCount.map { 4 * $0 * $0 } ?? 0)
    return role(for: outcome, to: index)
  }

  /// Counts one use of a trial that has passed. Returns false if the trial is due to be repeated.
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

  /// Records a trial's outcome. Any outcome but `same` is final, since the next sample might miss the difference.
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
      return abs(environment.date.timeIntervalSince1970 - time) < Self.secondsBetweenReplacements ? .guest : .successor
    }
  }
}
