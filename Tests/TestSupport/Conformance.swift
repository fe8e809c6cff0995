/// Tests share the machine with each other and with the thread sanitizer, so their calls get far more time than by default.
package let conformanceTimeLimit = Duration.seconds(120)

/// Runs the whole suite on a URL of the standard backends or the tests' own.
///
/// The thread sanitizer sees only one process, so there the checks with a helper are left out.
@discardableResult
package func checkConformance(of url: String, isPersistent: Bool = true, seed: UInt64 = 1) throws -> ConformanceReport {
  try StoreConformance.run(
    .withPlugins, url: url, helper: Machine.hasThreadSanitizer ? nil : "ConformanceHelper", isPersistent: isPersistent,
    seed: seed,
    timeLimit: conformanceTimeLimit)
}
