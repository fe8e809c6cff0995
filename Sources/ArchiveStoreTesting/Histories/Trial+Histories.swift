extension Trial {
  /// Plays `steps`, and then compares the store with a dictionary three times: through the first handle, through a
  /// second handle that was open all along, and after reopening.
  func checkHistory(_ steps: [Step]) throws {
    try checkExactly([.compare(via: .second)] + steps + [.compare(via: .first), .compare(via: .second), .reopen])
  }

  /// Plays `steps` without adding any. If they break a promise, throws the shortest failing history that it can find.
  func checkExactly(_ steps: [Step]) throws {
    let steps = subject.isPersistent ? steps : steps.filter { !$0.isReopening }.map(\.throughFirstHandle)
    let search = try Shortening(steps, in: self) { steps in
      var run = HistoryRun(in: self, at: try self.newSite())
      try run.play(steps)
    }
    guard let search else { return }
    let shortest = try Self.simplified(steps.prefix(search.finding.history.count).map(\.self), by: search)
    var finding = search.finding
    if finding.promise == nil, !search.isOutOfTime, let promise = Self.promise(neededBy: shortest) {
      finding.promise = promise
      finding.methods = nil
    }
    throw finding
  }

  private static func simplified(_ failing: [Step], by search: Shortening<Step>) throws -> [Step] {
    var steps = try failing.shortened(while: search.stillFails)
    if try search.stillFails(steps.map(\.throughFirstHandle)) { steps = steps.map(\.throughFirstHandle) }
    // A second handle may be wrong only because it was opened later. Try reopening in its place, which makes a simpler
    // report.
    let reopening = steps.map { if case .compare(via: .second) = $0 { Step.reopen } else { $0 } }
    if steps.contains(where: { $0.handle == .second }), try search.stillFails(reopening) { steps = reopening }
    for position in steps.indices {
      guard case .write(let write) = steps[position] else { continue }
      steps[position] = .write(
        try simplified(write) { candidate in
          var changed = steps
          changed[position] = .write(candidate)
          return try search.stillFails(changed)
        })
    }
    return try steps.shortened(while: search.stillFails)
  }

  private static func simplified(_ failing: Step.Write, while stillFails: (Step.Write) throws -> Bool) throws
    -> Step.Write
  {
    var write = failing
    func keepIfFailing(_ change: (inout Step.Write) -> Void) throws -> Bool {
      var candidate = write
      change(&candidate)
      guard try stillFails(candidate) else { return false }
      write = candidate
      return true
    }
    if write.isExclusive { _ = try keepIfFailing { $0.isExclusive = false } }
    _ = try failing.conditions.shortened { conditions in try keepIfFailing { $0.conditions = conditions } }
    _ = try failing.changes.shortened { changes in try keepIfFailing { $0.changes = changes } }
    return write
  }

  /// Infers the broken promise from the kinds of step that remain in the shortest failing history.
  private static func promise(neededBy steps: [Step]) -> Promise? {
    if steps.contains(where: { if case .compact = $0 { true } else { false } }) { return .compaction }
    if steps.contains(where: \.isReopening) { return .persistence }
    if steps.contains(where: { $0.handle == .second }) { return .sharing }
    return nil
  }
}

extension Step {
  fileprivate var isReopening: Bool { if case .reopen = self { true } else { false } }
}
