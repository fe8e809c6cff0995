/// Opens the stores that a configuration names. A handle keeps its opener, since the handle needs the store `next` only
/// after a move.
struct StoreOpener: Sendable {
  private let configuration: StoreConfiguration
  private let backends: BackendRegistry
  private let runtime: Runtime

  init(_ configuration: StoreConfiguration, backends: BackendRegistry, runtime: Runtime) throws {
    guard configuration.next?.next == nil else {
      throw ArchiveError(
        .configuration, "next has a next of its own", remedy: "Finish one move before the following one.")
    }
    self.configuration = configuration.anchoredAtWorkingDirectory
    self.backends = backends
    self.runtime = runtime
    // A move can be what adds a required layer, such as encryption. So with `next`, the first store may lack it.
    if configuration.next == nil { try backends.checkRequiredLayers(areIn: configuration.url) }
  }

  func openFirst() throws -> (follower: MoveFollower, settings: StoreSettings) {
    let (engine, settings) = try backends.open(configuration, runtime: runtime)
    guard configuration.next != nil else { return (MoveFollower(engine), settings) }
    try checkNext(after: engine)
    return (MoveFollower(engine) { try open(nextConfiguration()) }, settings)
  }

  /// Opens the store that `next` names, whether or not it exists yet. Returns nil if there is no `next`.
  func openNext() throws -> Engine? {
    guard var next = configuration.next else { return nil }
    do {
      try backends.checkRequiredLayers(areIn: next.url)
      next = try nextConfiguration()
      next.options["create"] = "true"
      return try open(next)
    } catch var error as ArchiveError {
      error.message = "next: " + error.message
      throw error
    }
  }

  /// Opens the handle's first or next store a second time, with `durability=full`.
  func openDurably(isNext: Bool) throws -> Engine {
    var durable = try isNext ? nextConfiguration() : configuration
    durable.options["durability"] = "full"
    return try open(durable)
  }

  private func open(_ configuration: StoreConfiguration) throws -> Engine {
    try backends.open(configuration, runtime: runtime).engine
  }

  private func nextConfiguration() throws -> StoreConfiguration {
    guard let next = try configuration.completedNext() else { throw ArchiveError(.configuration, "next is missing") }
    return next
  }

  /// Opens `next` once, so that a mistake in it shows when the program starts and not when the move finishes. Also
  /// throws if the first store seems to have been deleted after a finished move.
  private func checkNext(after first: Engine) throws {
    let seemsDeleted = try withEngine(openNext()) { next in
      do {
        return try next.map(first.seemsDeleted) ?? false
      } catch let error as ArchiveError where error.kind == .storage {
        // A program must be able to start even if the server of `next` is down, since it does not need it yet.
        return false
      }
    }
    guard seemsDeleted else { return }
    throw ArchiveError(
      .configuration, "there is nothing at the store's URL, while a move to next has finished",
      remedy: "If the old store was deleted, make next the URL.")
  }
}

/// Calls `body` with an engine that was opened just for it, and closes the engine's store afterwards, even on an error.
func withEngine<Result>(_ engine: Engine?, _ body: (Engine?) throws -> Result) throws -> Result {
  let outcome = Swift.Result { try body(engine) }
  let closing = Swift.Result { try engine?.storage.store.close() }
  let result = try outcome.get()
  try closing.get()
  return result
}
