/// The result of copying one store to another, or of a dry run of that copy.
public struct CopyReport: Sendable {
  /// The number of values that were written to the destination and read back, or that a dry run would write.
  public internal(set) var copiedCount = 0
  /// The number of values that were not written because the destination had the same value already.
  public internal(set) var identicalCount = 0
  /// The keys that were not copied because the destination has a different value or deadline for them, and overwriting
  /// was not requested.
  public internal(set) var differingKeys: [String] = []
  /// An error for each value that could not be read or that the destination refused, with its key. Other damage that
  /// the copy found in the source is listed too.
  public internal(set) var damaged: [ArchiveError] = []
  /// The names of the files, subfolders and links that other programs keep in the source's folder, which were not
  /// copied.
  public internal(set) var skipped: [String] = []
}

/// Copies one state of a store to another store, in short commits.
package final class Copy {
  private let source: Engine
  private let destination: Engine
  private let overwrites: Bool
  private let isDryRun: Bool
  private var report = CopyReport()
  /// The refusals to retry at the end. The value that caused one may be overwritten later in the copy.
  private var postponed: [Refusals.Refusal] = []

  package init(from source: Engine, to destination: Engine, overwrites: Bool, isDryRun: Bool) {
    self.source = source
    self.destination = destination
    self.overwrites = overwrites
    self.isDryRun = isDryRun
  }

  /// Runs the copy. If `limits` is given, values that fail `Engine.checkIsSound` are reported as damaged and left out.
  package func run(checkingWithin limits: ArchiveLimits?, progress: (Int) -> Void) throws -> CopyReport {
    func check(_ entry: StoredEntry) throws {
      try source.options.limits.checkSize(entry.value.data.count)
      if let limits { try source.checkIsSound(entry, limits: limits) }
      try destination.options.limits.checkSize(entry.value.data.count)
    }
    // Have the destination check itself first. A backend that has found damage in itself refuses to go on with a write.
    _ = try destination.storage.store.unlistedDamage()
    let findings = try Inspection.run(on: source) { inspection in
      if limits != nil { try source.layers.checkIsComplete() }
      try source.layers.checkNeedsNoDictionaries(in: inspection.state)
      for maintainer in source.maintainers {
        try maintainer.beginCopy(from: inspection, to: isDryRun ? nil : destination)
      }
      var pending: [Change] = []
      try inspection.forEachGroup(check: check, progress: progress) { entries in
        pending += try copies(of: entries, from: inspection)
        guard pending.count >= 500 || pending.reduce(0, { $0 + ($1.data?.count ?? 0) }) >= 8 << 20 else { return }
        postponed += try deliver(exchange(&pending, with: []))
      }
      postponed += try deliver(pending)
      try deliverPostponed(from: inspection)
    }
    report.damaged = findings.damaged + report.damaged
    report.skipped = findings.skipped
    return report
  }

  private func copies(of entries: [StoredEntry], from inspection: Inspection) throws -> [Change] {
    var copies = try entries.map { entry in
      var change = try StoreBatch.Change(
        copying: entry, from: source.storage.capabilities, to: destination.storage.capabilities)
      change.isForeign = try destination.layers.folder != nil && !source.isOwn(entry.key)
      return Change(change)
    }
    for maintainer in source.maintainers { try maintainer.annotate(&copies, of: entries, from: inspection) }
    return copies
  }

  /// Retries the postponed copies in one commit. Keys that have swapped unique values block each other, so they can
  /// only be written together.
  private func deliverPostponed(from inspection: Inspection) throws {
    let entries = try inspection.state.readEach(postponed.map(\.key).sorted()).entries()
    report.damaged += try deliver(copies(of: entries, from: inspection)).map(\.error)
  }

  /// Writes the copies that the destination lacks and accepts. Returns the refusals that may succeed when retried
  /// later.
  private func deliver(_ copies: [Change]) throws -> [Refusals.Refusal] {
    var refused: [Refusals.Refusal] = []
    var rest = copies
    while !rest.isEmpty {
      do {
        try write(rest)
        break
      } catch let refusals as Refusals {
        var keys = Set<String>()
        for refusal in refusals.all where keys.insert(refusal.key).inserted {
          if refusal.mayPass, overwrites { refused.append(refusal) } else { report.damaged.append(refusal.error) }
        }
        rest.removeAll { keys.contains($0.key) }
      } catch var error as ArchiveError where error.kind == .limit {
        // A cache refuses a batch that exceeds its capacity. Split the batch, down to the single value that does not
        // fit.
        guard rest.count == 1 else {
          return try refused + deliver(Array(rest[..<(rest.count / 2)])) + deliver(Array(rest[(rest.count / 2)...]))
        }
        error.key = rest.removeFirst().key
        report.damaged.append(error)
      }
    }
    return refused
  }

  private func write(_ copies: [Change]) throws {
    // Compare without the lock first, so that repeating a copy does not block other writers for values that the
    // destination already has.
    var plan = try compare(copies, with: destination.storage.latest)
    if !isDryRun, !plan.changes.isEmpty {
      try destination.checkWritable()
      try destination.commit(locksAtOnce: true) { draft in
        plan = try compare(copies, with: draft.state)
        try draft.add(plan.changes)
      }
      try readBack(plan.changes)
    }
    report.copiedCount += plan.changes.count
    report.differingKeys += plan.differingKeys
    report.identicalCount += copies.count - plan.changes.count - plan.differingKeys.count
  }

  /// Returns the copies that have to be written, and the keys that are skipped because `state`, a state of the
  /// destination, has other values for them.
  private func compare(_ copies: [Change], with state: any StoreSnapshot) throws -> (
    changes: [Change], differingKeys: [String]
  ) {
    let existing = try state.readEach(copies.map(\.key))
    let present = existing.filter(\.isPresent).map(\.key)
    let taken = Set(present).subtracting(try destination.hidden(among: present, in: state))
    let alike = zip(copies, existing).filter { taken.contains($1.key) && $0.stored.gives($1.soundValue) }.map(\.0)
    var identical = Set(alike.map(\.key))
    for maintainer in destination.maintainers where destination.storage.keepsRecords {
      identical.subtract(try maintainer.keys(outdatedBy: alike, in: state))
    }
    let needed = copies.filter { !identical.contains($0.key) }
    guard !overwrites else { return (needed, []) }
    return (needed.filter { !taken.contains($0.key) }, needed.map(\.key).filter(taken.contains))
  }

  private func readBack(_ changes: [Change]) throws {
    for (change, item) in zip(changes, try destination.storage.latest.readEach(changes.map(\.key))) {
      if change.stored.gives(item.soundValue) { continue }
      if !item.isPresent, destination.mayDiscard(change) { continue }
      throw ArchiveError(
        .conflict, "the copy differs from what was written", remedy: "Stop other writers, and check the disk.",
        key: change.key)
    }
  }
}
