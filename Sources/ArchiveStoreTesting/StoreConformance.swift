import StoreSupport

/// Checks that a backend or a layer keeps the promises of ``ArchiveStore``. Call it from any test framework.
///
///     @Test func conforms() throws {
///       try StoreConformance.run([.myBackend], url: "my:{folder}/store", helper: "ConformanceHelper")
///     }
///
/// A run blocks for some seconds. A ``TestFailure`` names each broken promise, with a short history that breaks it and the
/// method to look at.
public enum StoreConformance {
  /// Runs the whole suite on a backend, with or without layers.
  ///
  /// - Parameters:
  ///   - backends: The backend, and any layers that the URL names.
  ///   - url: A URL in which `{folder}` stands for a new, empty folder, or `{name}` for a new name of lower-case letters and
  ///     digits. The suite opens many stores. It removes the folders, and leaves what it has made elsewhere.
  ///   - helper: A program that calls ``serve(_:)``, for the checks that need another process. Give its path, or the name
  ///     of an executable target on which the test target depends.
  ///   - isPersistent: Whether opening a URL again, even while it is open, reaches the same values.
  ///   - seed: Chooses the random operations.
  ///   - timeLimit: How long one call to the store may take. A whole check may take twelve times as long.
  /// - Returns: What was checked, and what was not.
  /// - Throws: A ``TestFailure`` if a promise is broken, and an `ArchiveError` if the URL or the helper cannot be used.
  @discardableResult
  public static func run(
    _ backends: BackendRegistry, url: String, helper: String? = nil, isPersistent: Bool = true, seed: UInt64 = 1,
    timeLimit: Duration = .seconds(10)
  ) throws -> ConformanceReport {
    let subject = try Subject(backends, url: url, helper: helper, isPersistent: isPersistent)
    return try Runner(subject, seed: seed, timeLimit: timeLimit).run()
  }

  /// Runs the checks that need no more than a way to open stores. It leaves out settings, other processes and the disk.
  ///
  /// - Parameters:
  ///   - isPersistent: Whether opening a name again, even while it is open, reaches the same values.
  ///   - seed: Chooses the random operations.
  ///   - timeLimit: How long one call to the store may take. A whole check may take twelve times as long.
  ///   - open: Opens the store with a name of lower-case letters and digits. A name that is new must give an empty store.
  ///     It is always called on the caller's thread.
  /// - Returns: What was checked, and what was not.
  /// - Throws: A ``TestFailure`` if a promise is broken.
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

  /// Checks a layer over stores in memory: that it keeps every promise of a store, and its duties to the store below.
  ///
  /// - Parameters:
  ///   - layer: The layer, as it is added to a registry.
  ///   - options: Its options, as in a URL.
  ///   - seed: Chooses the random operations.
  ///   - timeLimit: How long one call to the store may take. A whole check may take twelve times as long.
  /// - Returns: What was checked, and what was not.
  /// - Throws: A ``TestFailure`` if a promise is broken, and an `ArchiveError` if the layer cannot be opened.
  @discardableResult
  public static func run(
    layer: Backend, options: [String: String] = [:], seed: UInt64 = 1, timeLimit: Duration = .seconds(10)
  ) throws -> ConformanceReport {
    try Runner(Subject(layer: layer, options: options), seed: seed, timeLimit: timeLimit).run()
  }

  /// The whole of a helper program: it does what the suite has started it for, and ends the process.
  ///
  /// - Parameter backends: The same backend and layers that the suite was given.
  public static func serve(_ backends: BackendRegistry) -> Never { HelperProgram.main(backends) }
}
