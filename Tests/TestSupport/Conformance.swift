/// Tests share the machine with each other and with the thread sanitizer, so their calls get far more time than by default.
package let conformanceTimeLimit = Duration.seconds(120)

/// Whether the checks with a second process are run on a URL.
///
/// Those checks kill writers, which not every store outlives.
package func usesConformanceHelper(for url: String) -> Bool {
  Machine.freesLockOfKilledWriter(scheme: String(url.prefix { $0 != ":" }))
}

/// Runs the whole suite on a URL of the standard backends or the tests' own.
@discardableResult
package func checkConformance(of url: String, isPersistent: Bool = true, seed: UInt64 = 1) throws -> ConformanceReport {
  try StoreConformance.run(
    .withPlugins, url: url, helper: usesConformanceHelper(for: url) ? "ConformanceHelper" : nil,
    isPersistent: isPersistent,
    seed: seed,
    timeLimit: conformanceTimeLimit)
}

/// Runs only the checks in which threads race, for the thread sanitizer. The whole suite is too slow under it.
package func checkRaces(of url: String) throws -> ConformanceReport {
  var runner = Runner(try Subject(.withPlugins, url: url, helper: nil), timeLimit: conformanceTimeLimit)
  runner.selection = [
    "atomic batches", "racing writers", "racing compaction", "racing opens", "snapshots", "exclusive writes", "hints",
    "transactions", "remote stores",
  ]
  return try runner.run()
}
