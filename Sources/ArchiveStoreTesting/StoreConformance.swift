import StoreSupport

/// Checks that a backend or a layer keeps the promises of ``ArchiveStore``. Call it from any test framework.
///
///     @Test func conforms() throws {
///       try StoreConformance.run([.myBackend], url: "my:{folder}/store", helper: "ConformanceHelper")
///     }
///
/// A run blocks the calling thread for some seconds. If it fails, it throws a ``TestFailure`` that names each broken
/// promise, with a short history of calls that breaks it and the method to look at.
public enum StoreConformance {
  /// Runs the whole suite on a backend, with or without layers.
  ///
  /// - Parameters:
  ///   - backends: The backend, and any layers that the URL names.
  ///   - url: A URL in which `{folder}` stands for a new, empty folder, or `{name}` for a new name of lower-case
  ///     letters and digits. The suite removes the folders afterwards, but not the stores that it has created
  ///     elsewhere, such as tables on a server.
  ///   - helper: A program that calls ``serve(_:)``, for the checks that need another process. Give its path, or the
  ///     name of an executable target on which the test target depends. If it is nil, those checks are left out.
  ///   - isPersistent: Whether opening a URL again, even while it is open, reaches the same values.
  ///   - seed: The seed of the random operations.
  ///   - timeLimit: How long one call to the store may take. A whole check may take twelve times as long.
  /// - Returns: A report of what was checked, and what was not.
  /// - Throws: A ``TestFailure`` if a promise is broken, which includes a store that fails to open. An `ArchiveError`
  ///   of kind `configuration` if the URL is malformed or has an unknown scheme, if the URL of a persistent store has
  ///   neither placeholder, or if the helper program is not found.
  /// - Complexity: Blocks for some seconds, and creates about 300 stores, which can take 400 MB in all.
  @discardableResult
  public static func run(
    _ backends: BackendRegistry, url: String, helper: String? = nil, isPersistent: Bool = true, seed: UInt64 = 1,
    timeLimit: Duration = .seconds(10)
  ) throws -> ConformanceReport {
    let subject = try Subject(backends, url: url, helper: helper, isPersistent: isPersistent)
    return try Runner(subject, seed: seed, timeLimit: timeLimit).run()
  }

  /// Runs the checks that need only a closure that opens stores.
  ///
  /// This leaves out the checks of URL settings, of other processes and of the disk.
  ///
  /// - Parameters:
  ///   - isPersistent: Whether opening a name again, even while it is open, reaches the same values.
  ///   - seed: The seed of the random operations.
  ///   - timeLimit: How long one call to the store may take. A whole check may take twelve times as long.
  ///   - open: Opens the store with the given name, which consists of lower-case letters and digits. A new name must
  ///     give an empty store. The closure is always called on the caller's thread.
  /// - Returns: A report of what was checked, and what was not.
  /// - Throws: A ``TestFailure`` if a promise is broken. An error that `open` throws is reported in the same way.
  /// - Complexity: Blocks for some seconds, and opens many stores, which the caller has to remove.
  @discardableResult
  public static func run(
    isPersistent: Bool = true, seed: UInt64 = 1, timeLimit: Duration = .seconds(10),
    open: (_ name: String) throws -> any ArchiveStore
  ) throws -> ConformanceReport {
    try CallerThread.run(serving: open) { caller in
      let subject = Subject(isPersistent: isPersistent) { site, _ in try caller.open(site.name) }
      return try Runner(subject, seed: seed, timeLimit: timeLimit).run()
    }
  }

  /// Checks that a layer keeps every promise of a store, and does its duties to the store below it.
  ///
  /// - Parameters:
  ///   - layer: The layer, as it is added to a registry. The suite puts it over stores in memory.
  ///   - options: The layer's options, as they would appear in a URL.
  ///   - seed: The seed of the random operations.
  ///   - timeLimit: How long one call to the store may take. A whole check may take twelve times as long.
  /// - Returns: A report of what was checked, and what was not.
  /// - Throws: A ``TestFailure`` if a promise is broken, and an `ArchiveError` of kind `configuration` if `layer` is
  ///   not a layer. An error from first opening the layer with `options` passes through unchanged.
  /// - Complexity: Blocks for some seconds, and holds values of up to 68 MB in memory.
  @discardableResult
  public static func run(
    layer: Backend, options: [String: String] = [:], seed: UInt64 = 1, timeLimit: Duration = .seconds(10)
  ) throws -> ConformanceReport {
    try Runner(Subject(layer: layer, options: options), seed: seed, timeLimit: timeLimit).run()
  }

  /// Runs this process as the suite's helper program, and never returns.
  ///
  /// Make this call the only statement of an executable target. It does the job that the suite has started the process
  /// for, and exits. If anything else has started the process, it prints a message and exits with status 2.
  ///
  /// - Parameter backends: The same backend and layers that the suite was given.
  public static func serve(_ backends: BackendRegistry) -> Never { HelperProgram.main(backends) }
}
