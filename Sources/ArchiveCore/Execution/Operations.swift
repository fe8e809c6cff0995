import StoreSupport
import Synchronization

/// Wraps each public call: measures it for `onOperation`, removes keys from its error if `hide_keys` is set, and counts
/// it so that `shutdown` can wait for it.
final class Operations: Sendable {
  private struct Tasks {
    /// The number of `async` calls in progress.
    var running = 0
    /// The `shutdown` calls that wait for `running` to reach zero. It is nil until the first one is made.
    var drainers: [Waiter<Void>]?
  }

  /// The kinds of error for which this process has warned of a skipped value.
  private static let warnedKinds = Monitor<Set<ArchiveError.Kind>>([])

  let skipHandler = Monitor<Callback<ArchiveError, Void>?>(nil)
  private let hidesKeys: Bool
  private let environment: any Environment
  private let handler = Monitor<Callback<ArchiveOperation, Void>?>(nil)
  /// Whether there is a handler or keys are hidden. If not, calls skip measuring and screening.
  private let needsReporting: Atomic<Bool>
  private let tasks = Monitor(Tasks())

  init(hidesKeys: Bool, environment: any Environment) {
    self.hidesKeys = hidesKeys
    self.environment = environment
    needsReporting = Atomic(hidesKeys)
  }

  func setHandler(_ new: (@Sendable (ArchiveOperation) -> Void)?) {
    handler.withLock { handler in
      handler = new.map(Callback.init)
      needsReporting.store(hidesKeys || new != nil, ordering: .relaxed)
    }
  }

  @inline(__always)
  func run<Result>(_ kind: ArchiveOperation.Kind, _ body: () throws -> Result) throws -> Result {
    guard needsReporting.load(ordering: .relaxed) else { return try body() }
    let meter = Meter(start: environment.uptime)
    return try report(Swift.Result { try meter.measuring(body) }, of: kind, meter: meter)
  }

  nonisolated(nonsending) func run<Result>(
    _ kind: ArchiveOperation.Kind, _ body: nonisolated(nonsending) (Meter?) async throws -> Result
  ) async throws -> Result {
    try tasks.withLock { tasks in
      guard tasks.drainers == nil else { throw ArchiveError.closedStore }
      tasks.running += 1
    }
    defer { endTask() }
    guard needsReporting.load(ordering: .relaxed) else { return try await body(nil) }
    let meter = Meter(start: environment.uptime)
    let outcome: Swift.Result<Result, any Error>
    do { outcome = .success(try await body(meter)) } catch { outcome = .failure(error) }
    return try report(outcome, of: kind, meter: meter)
  }

  /// Refuses new `async` calls, and waits for those already made to finish.
  func drain() async throws {
    let waiter = Waiter<Void>()
    try await waiter.wait {
      tasks.withLock { tasks in
        tasks.drainers = (tasks.drainers ?? []) + [waiter]
        tasks.running += 1
      }
      endTask()
    } onCancel: {
    }
  }

  /// Runs `body`, and removes the key from its error if `hide_keys` is set. `run` does this when a call ends, so use
  /// this directly for errors that a user's closure can catch before then.
  @inline(__always)
  func screening<Result>(_ body: () throws -> Result) throws -> Result {
    do {
      return try body()
    } catch let error as ArchiveError where hidesKeys {
      throw error.withoutKey
    }
  }

  /// Tells the app's handler of a value that a query has left out. Without a handler, it warns on standard error.
  func reportSkipped(_ error: any Error) {
    guard var error = error as? ArchiveError else { return }
    if hidesKeys { error = error.withoutKey }
    if let handler = skipHandler.withLock({ $0 }) {
      handler.call(error)
      return
    }
    // A mistake in a model skips every value, so each kind of error is shown only once.
    let isFirst = Self.warnedKinds.withLock { $0.insert(error.kind).inserted }
    guard isFirst else { return }
    printWarning("a query skipped a value (onSkippedValue reports each one): \(error)")
  }

  private func endTask() {
    let drainers = tasks.withLock { tasks in
      tasks.running -= 1
      return tasks.running == 0 ? tasks.drainers : nil
    }
    for drainer in drainers ?? [] { drainer.resume(with: .success(())) }
  }

  private func report<Result>(_ outcome: Swift.Result<Result, any Error>, of kind: ArchiveOperation.Kind, meter: Meter)
    throws -> Result
  {
    let error: (any Error)? = if case .failure(let error) = outcome { error } else { nil }
    handler.withLock { $0 }?.call(
      ArchiveOperation(
        kind: kind, duration: environment.uptime - meter.start, bytes: meter.bytes.load(ordering: .relaxed),
        retries: meter.retries.load(ordering: .relaxed), succeeded: error == nil,
        errorKind: (error as? ArchiveError)?.kind))
    return try screening(outcome.get)
  }
}

extension ArchiveError {
  /// This error without its key. The message is replaced too if it may contain the key, which is most often as the file
  /// name of a failed system call.
  fileprivate var withoutKey: ArchiveError {
    var error = self
    error.key = nil
    if let code = nativeCode.flatMap({ Int32($0) }), (1..<200).contains(code),
      kind == .storage || kind == .outcomeUnknown
    {
      error.message = String(cString: strerror(code))
    } else if let key, message.contains(key) {
      error.message = "the details would show a key"
    }
    return error
  }
}
