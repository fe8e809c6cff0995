import TestSupport
import Testing

/// The proof of the conformance suite: it passes a sound log, and fails the same log with any one mistake.
///
/// By default each mistake meets only the check that is meant for it, twice. `make test-conformance` runs the whole suite
/// on each mistake 20 times.
@Suite struct MistakeTests {
  private static let runCount = runsWholeSuite ? 20 : 2
  private static let runsWholeSuite = Machine.number("ARCHIVEKIT_WHOLE_SUITE") == 1

  @Test(arguments: 1...(runsWholeSuite ? runCount : 1))
  func theSoundLogPasses(seed: Int) throws {
    let report = try checkConformance(of: "log:{folder}/store", seed: UInt64(seed))
    let checks = Set(Mistake.allCases.map(\.catcher.check)).filter { !Self.isUnavailable($0, in: report) }
    #expect(checks.isSubset(of: report.passed), "\(report)")
  }

  @Test(arguments: Mistake.allCases)
  func aMistakeIsCaughtInEveryRun(mistake: Mistake) throws {
    let subject = try Subject(.withPlugins, url: "log:{folder}/store?mistake=\(mistake)", helper: "ConformanceHelper")
    @Sendable func problems(inRun number: Int) throws -> [String]? {
      var runner = Runner(
        subject, seed: UInt64(number + 1), timeLimit: mistake.showsByWaiting ? .seconds(6) : conformanceTimeLimit)
      if !Self.runsWholeSuite { runner.selection = [mistake.catcher.check] }
      do {
        return try Self.isUnavailable(mistake.catcher.check, in: runner.run()) ? nil : []
      } catch let failure as TestFailure {
        return failure.problems
      }
    }
    let runs =
      mistake.showsByWaiting && !Self.runsWholeSuite
      ? try inThreads(Self.runCount, problems) : try (0..<Self.runCount).map(problems)
    for problems in runs {
      guard let problems else { try Test.cancel("This machine lacks what the check needs") }
      // In the whole suite an earlier check can come across the mistake first.
      let isCaught =
        Self.runsWholeSuite ? !problems.isEmpty : problems.first?.hasPrefix(mistake.catcher.promise + ":") == true
      #expect(isCaught, "\(problems)")
    }
  }

  private static func isUnavailable(_ check: String, in report: ConformanceReport) -> Bool {
    let reasons =
      ["it needs seccomp"] + (Machine.isLinux ? [] : ["it needs Linux", "the store does not declare hints"])
    return reasons.contains { reason in report.notChecked.contains { $0.hasPrefix(check + ": " + reason) } }
  }
}

extension Mistake {
  /// Whether the suite notices it only when its time is up.
  fileprivate var showsByWaiting: Bool { self == .keepsTheLockIfTheClosureThrows || self == .hintsBeforeTheWrite }

  /// The check that is meant for this mistake, and the promise that its failure has to name.
  fileprivate var catcher: (check: String, promise: String) {
    switch self {
    case .takesEmptyValuesForRemovals: ("values", "values")
    case .foldsCase, .cutsLongKeys: ("keys", "keys")
    case .sortsByUTF16, .matchesPrefixesByCharacters, .repeatsTheStartOfAPage: ("listing", "listing")
    case .cutsPagesAt1000: ("many keys", "many keys")
    case .countsLengthsInThreeBytes: ("large values", "large values")
    case .checksOnlyTheFirstCondition, .takesTheStartOfAValueForItsRevision, .countsRevisionsAfreshAfterARemoval:
      ("conditions", "conditions")
    case .skipsRemovalsWhenOpening: ("persistence", "persistence")
    case .skipsReservedRecordsWhenOpening: ("reserved records", "persistence")
    case .readsOnlyWhatItHasCached: ("sharing", "sharing")
    case .appendsEachChangeByItself, .cutsLongBatchesIntoPieces: ("atomic batches", "atomic batches")
    case .checksConditionsBeforeLocking, .checksALoneAbsenceBeforeLocking: ("racing writers", "racing writers")
    case .locksOnlyWithinTheProcess: ("racing processes", "racing processes")
    case .lendsTheLatestStateAsASnapshot: ("snapshots", "snapshots")
    case .scansOnlyUpwards: ("listing", "snapshots")
    case .runsTheExclusiveClosureBeforeLocking, .keepsTheLockIfTheClosureThrows:
      ("exclusive writes", "exclusive writes")
    case .listsReservedRecords: ("reserved records", "reserved records")
    case .setsItsFlagOnlyForOwnWrites: ("flags", "flags")
    case .hintsBeforeTheWrite: ("hints", "hints")
    case .backsUpAnEarlierState: ("backup", "backup")
    case .compactsReservedRecordsAway, .missesTheCompactionOfOthers: ("compaction", "compaction")
    case .hasOtherCapabilitiesThanItsBackend: ("declared capabilities", "declared capabilities")
    case .createsItsFolderWhenOpening: ("late creation", "late creation")
    case .ignoresMustExist: ("create=false", "create=false")
    case .compactsWhenOpenedReadOnly: ("readonly", "readonly")
    case .compactsWhatItReadBeforeLocking: ("racing compaction", "racing compaction")
    case .trimsATornEntryWithoutTheLock: ("racing opens", "racing opens")
    case .appliesTheSizeLimitToItsFile: ("max_size", "max_size")
    case .letsEveryoneRead: ("private files", "private files")
    case .leaksADescriptor: ("closing", "closing")
    case .takesDamageForTheEndOfTheLog: ("damage", "damage")
    case .locksByCreatingAFile: ("kills", "kills")
    case .appendsBehindATornEntry, .compactsInPlace: ("durability", "kills")
    case .neverSyncs, .neverSyncsItsDirectory, .neverSyncsAnExclusiveWrite: ("durability", "durability")
    case .compactsWithoutASyncWhenRelaxed: ("relaxed durability", "relaxed durability")
    case .ignoresAFailedSync, .callsAFailedSyncAStorageError, .takesAnUnreadableFileForNone:
      ("failing calls", "failing calls")
    }
  }
}
