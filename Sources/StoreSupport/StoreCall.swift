/// The `async` call for which a storage thread is working. It lets a backend make its waits cancellable.
///
/// A cancelled call promises that it has written nothing, so mark only the waits that come before any write.
public final class StoreCall: Sendable {
  private struct State {
    var isCancelled = false
    var isWaiting = false
    var timeInQueue = Duration.zero
    /// Lets the caller go while its thread is still blocked.
    var abandon: (@Sendable () -> Void)?
  }

  private static let running = ThreadLocal<StoreCall>()

  private let start = ContinuousClock.now
  private let state = Monitor(State())

  package init() {}

  /// Nil on a thread that makes a blocking call.
  public static var current: StoreCall? { running.value }

  /// How long the call waited for a thread, which a backend's own time-outs should count.
  public var timeInQueue: Duration { state.withLock { $0.timeInQueue } }

  /// For a backend that polls, and throws `CancellationError` itself.
  public var isCancelled: Bool { state.withLock { $0.isCancelled } }

  /// Lets long work stop between its steps.
  package static func checkCancellation() throws { if current?.isCancelled == true { throw CancellationError() } }

  /// Runs a wait that cannot be interrupted. A caller that is cancelled returns at once, and this throws afterwards.
  public static func waiting(_ wait: () throws -> Void) throws {
    let call = current
    try call?.beginWaiting()
    let outcome = Result(catching: wait)
    try call?.endWaiting()
    try outcome.get()
  }

  /// The start of ``waiting(_:)``, for a wait that another thread ends.
  public func beginWaiting() throws { try setWaiting(true) }

  /// The end of ``waiting(_:)``. If it throws, the caller has gone and nothing may be written for it.
  public func endWaiting() throws { try setWaiting(false) }

  package func run<Result>(abandon: @escaping @Sendable () -> Void, _ body: () throws -> Result) throws -> Result {
    try state.withLock { state in
      if state.isCancelled { throw CancellationError() }
      state.abandon = abandon
      state.timeInQueue = .now - start
    }
    return try Self.running.withValue(self, body)
  }

  /// Returns whether the work has begun.
  package func cancel() -> Bool {
    let (abandon, isWaiting) = state.withLock { state in
      state.isCancelled = true
      return (state.abandon, state.isWaiting)
    }
    if isWaiting { abandon?() }
    return abandon != nil
  }

  private func setWaiting(_ isWaiting: Bool) throws {
    try state.withLock { state in
      if state.isCancelled { throw CancellationError() }
      state.isWaiting = isWaiting
    }
  }
}
