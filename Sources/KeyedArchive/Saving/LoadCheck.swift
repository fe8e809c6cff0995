/// Makes sure that what is encoded for a store can be decoded by that store's unarchiver.
///
/// Only the reader knows all its rules, and a hand-written initialiser has its own. So where there is doubt, the archive
/// is really loaded: each time if it may come near a limit, and else the first time that a type stands in a new place.
///
/// `@unchecked Sendable` is safe because a lock guards what has been tried.
package final class LoadCheck: @unchecked Sendable {
  private let lock = NSLock()
  private var tried: Set<UInt64> = []

  /// Hand-written classes can make up keys without end.
  private static var largestMemory: Int { 50_000 }

  /// One check serves one pair of an archiver and an unarchiver.
  package init() {}

  package func encode<Value>(
    _ value: Value, after predecessors: Predecessors?, with archiver: Archiver, for unarchiver: Unarchiver
  )
    throws -> Data
  {
    let audit = SaveAudit(limits: unarchiver.limits)
    // Even a plain value costs a reader something, which only a very low limit does not cover.
    audit.expect(values: 1000)
    let data = try archiver.encode(value, after: predecessors, audit: audit)
    try unarchiver.limits.checkSize(data.count)
    let hasDoubtfulCycle = audit.hasBackReferences && audit.hasDelicateCycles
    guard audit.isCostly || hasDoubtfulCycle || !audit.choiceList.isEmpty, !audit.isWriteOnly else { return data }

    let root = PlanCache.plan(for: Value.self)
    // The order in which code asks for shared objects can make loading deeper, the more of them there are.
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
      if tried.count > Self.largestMemory { tried = [] }
      tried.formUnion(choices)
    }
    return data
  }

  private func load(_ data: Data, as root: AnyPlan, with unarchiver: Unarchiver, audit: SaveAudit) throws {
    try ByteView.lending(BinaryPlist.data(ofDocument: data, limits: unarchiver.limits)) { bytes in
      let session = try DecodingSession(bytes, options: unarchiver, root: root)
      try session.runTrial(plan: root)
      // A type that is not allowed must not come back as its superclass or as a namesake.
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
