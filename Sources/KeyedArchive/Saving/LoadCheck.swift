/// Encodes values for a store, and refuses those that the store's unarchiver could not decode again.
///
/// Only the decoder knows all its rules, and a hand-written initialiser adds its own. So where ``SaveAudit`` reports a
/// risk, the archive is really decoded. That happens on every save that may come near a limit. For other risks it
/// happens the first time that a type is saved in a given kind of place and, if the value may have a cycle that is hard
/// to rebuild, again for each power of two of the archive's size.
///
/// `@unchecked Sendable` is safe because `lock` guards `tried`, the only mutable state.
package final class LoadCheck: @unchecked Sendable {
  private let lock = NSLock()
  /// Hashes of the combinations of root type, place and stored type that have already loaded successfully.
  private var tried: Set<UInt64> = []

  /// The size above which `tried` is emptied. It needs a bound, since hand-written classes can invent any number of
  /// keys.
  private static var maxTriedCount: Int { 50_000 }

  /// Creates a check. Use it with only one pair of archiver and unarchiver, since it remembers what they have loaded.
  package init() {}

  /// Encodes a value with the `Leftovers` of its `predecessors`, and decodes it on trial if there is a risk. Throws the
  /// encoder's errors, or the decoder's if the value would not load again.
  package func encode<Value>(
    _ value: Value, after predecessors: Predecessors?, with archiver: Archiver, for unarchiver: Unarchiver
  )
    throws -> Data
  {
    let audit = SaveAudit(limits: unarchiver.limits)
    // Allow for the fixed cost of reading even a plain value. Only a very low limit does not cover it.
    audit.expect(values: 1000)
    let data = try archiver.encode(value, after: predecessors, audit: audit)
    try unarchiver.limits.checkSize(data.count)
    let hasDoubtfulCycle = audit.hasBackReferences && audit.hasDelicateCycles
    guard audit.isCostly || hasDoubtfulCycle || !audit.choiceList.isEmpty, !audit.isWriteOnly else { return data }

    let root = PlanCache.plan(for: Value.self)
    // In a doubtful cycle, more shared objects can make loading recurse deeper, depending on the order in which code
    // asks for them. So try again for each power of two of the archive's size.
    let situation = SmallCache.key(root.id, hasDoubtfulCycle ? data.count.leadingZeroBitCount : 0)
    let choices = (audit.choiceList + [0]).map { SaveAudit.mix(situation, $0) }
    guard audit.isCostly || lock.withLock({ !tried.isSuperset(of: choices) }) else { return data }
    do {
      try load(data, as: root, with: unarchiver, audit: audit)
    } catch var error as ArchiveError {
      error.message = "the value was not saved, since it would not load again: " + error.message
      throw error
    }
    lock.withLock {
      if tried.count > Self.maxTriedCount { tried = [] }
      tried.formUnion(choices)
    }
    return data
  }

  private func load(_ data: Data, as root: AnyPlan, with unarchiver: Unarchiver, audit: SaveAudit) throws {
    try ByteView.lending(BinaryPlist.data(ofDocument: data, limits: unarchiver.limits)) { bytes in
      let session = try DecodingSession(bytes, options: unarchiver, root: root)
      try session.runTrial(plan: root)
      // Loading without an error is not enough: a type that is not allowed may have been read as its superclass, or as
      // another type of the same name.
      let allowed = try session.classes.allowList.reachable
      for (plan, name) in audit.namedTypes where !allowed.contains(where: { $0 === plan }) {
        guard let other = session.classes.selections.first(where: { $0.names.fit(of: name) != nil || $0.admits(plan) })
        else { continue }
        throw ArchiveError(
          .disallowedClass, "\(String(reflecting: plan.type)) would be read as \(String(reflecting: other.type))",
          remedy: "Add it to the unarchiver's allowedTypes, or list it with @ArchiveAllowed.")
      }
    }
  }
}
