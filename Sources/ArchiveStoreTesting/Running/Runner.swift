import StoreSupport

/// Runs the checks one after the other, each on a thread of its own and within its time limit.
package struct Runner {
  private enum Outcome {
    case passed
    case notChecked(reason: String)
    case broken(BrokenPromise)
    /// The check ran out of time. Its thread is left behind, and may hold locks that later checks would wait for.
    case hung(BrokenPromise)
  }

  /// The names of the only promises to check, or nil for all.
  package var selection: Set<String>?
  /// How many writers are killed at random moments.
  package var killCount = 6
  private let subject: Subject
  private let seed: UInt64
  private let timeLimit: Duration

  package init(_ subject: Subject, seed: UInt64 = 1, timeLimit: Duration = .seconds(10)) {
    self.subject = subject
    self.seed = seed
    self.timeLimit = timeLimit
  }

  /// The names of all promises that have a check.
  package static var promiseNames: [String] { Check.stages.joined().map(\.promise.name) }

  /// Runs the selected checks and returns the report. Throws a `TestFailure` if a promise is broken.
  @discardableResult
  package func run() throws -> ConformanceReport {
    var report = ConformanceReport()
    var findings: [(promise: Promise, finding: BrokenPromise)] = []
    var postponed: [String] = []
    var hasHung = false
    for stage in Check.stages {
      let hadFailed = !findings.isEmpty
      for check in stage where selection?.contains(check.promise.name) != false {
        guard !hadFailed, !hasHung else {
          postponed.append(check.promise.name)
          continue
        }
        let trial = Trial(subject, seed: seed, timeLimit: timeLimit, killCount: killCount)
        switch try perform(check, in: trial) {
        case .passed:
          report.passed.append(check.promise.name)
          report.notChecked += trial.omissions.map { "\(check.promise.name), in part: \($0)" }
        case .notChecked(let reason):
          report.notChecked.append("\(check.promise.name): \(reason)")
        case .broken(let finding):
          findings.append((finding.promise ?? check.promise, finding))
          if finding.promise ?? check.promise != check.promise { postponed.append(check.promise.name) }
        case .hung(let finding):
          findings.append((check.promise, finding))
          hasHung = true
        }
      }
    }
    return try conclude(report, findings: findings, postponed: postponed)
  }

  /// Completes the report and returns it, or throws it in a `TestFailure` if there are findings.
  private func conclude(
    _ report: ConformanceReport, findings: [(promise: Promise, finding: BrokenPromise)], postponed: [String]
  ) throws -> ConformanceReport {
    var report = report
    report.notChecked += Promise.beyondTheSuite
    guard !findings.isEmpty else { return report }
    // One mistake can fail many checks. Each promise is reported once, with the shortest of their histories.
    var problems: [String] = []
    var broken = Set<String>()
    for (promise, _) in findings where broken.insert(promise.name).inserted {
      let own = findings.filter { $0.promise == promise }.map { $0.finding.description(as: promise) }
      problems += own.sorted { $0.count < $1.count }.prefix(1)
    }
    report.passed.removeAll(where: broken.contains)
    let waiting = postponed.filter { !broken.contains($0) }
    if !waiting.isEmpty {
      report.notChecked.append(
        waiting.joined(separator: ", ") + ": they were not reached, since they rely on what has failed")
    }
    throw TestFailure(problems: problems, report: report)
  }

  private func perform(_ check: Check, in trial: Trial) throws -> Outcome {
    let work = try Background { try trial.run(check.body) }
    while !work.ends(within: .milliseconds(50)) {
      guard var finding = trial.watch.overdue() else { continue }
      finding.history = trial.history
      // Close the stores only if an `open` is running: it may be waiting for one of them, and be blocking the caller's
      // thread. Closing during any other call could crash. The cleanup can hang too, so wait only briefly for it.
      let closesStores = trial.watch.isOpening
      _ = try Background { try trial.cleanUp(closingStores: closesStores) }.ends(within: .seconds(1))
      return .hung(finding)
    }
    do {
      try work.value()
      return .passed
    } catch let omission as NotChecked {
      return .notChecked(reason: omission.reason)
    } catch let finding as BrokenPromise {
      return .broken(finding)
    }
  }
}
