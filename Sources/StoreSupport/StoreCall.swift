/// The `async` call on whose behalf the current thread is running a backend's code.
///
/// A backend's methods are synchronous. For an `async` caller they run on a background thread, where `Task.isCancelled`
/// does not reflect the caller's task. Use this type to make a wait cancellable: wrap it in ``waiting(_:)``, or poll
/// ``isCancelled``.
///
/// A call that throws `CancellationError` promises that it has written nothing, so make only those waits cancellable
/// that come before any write.
public final class StoreCall: Sendable {
  private struct State {
    var isCancelled = false
    var isWaiting = false
    var timeInQueue = Duration.zero
    /// Resumes the caller with `CancellationError`, even if the thread is still blocked. Nil until the work has begun.
    var abandon: (@Sendable () -> Void)?
  }

  private static let running = ThreadLocal<StoreCall>()

  private let start = ContinuousClock.now
  private let state = Monitor(State())

  package init() {}

  /// The `async` call that the current thread is working for, or nil if the thread is not working for one.
  public static var current: StoreCall? { running.value }

  /// How long the call waited for a background thread. A backend should count this time towards its own time-outs.
  public var timeInQueue: Duration { state.withLock { $0.timeInQueue } }

  /// Whether the caller's task has been cancelled. A backend that polls this should throw `CancellationError` itself.
  public var isCancelled: Bool { state.withLock { $0.isCancelled } }

  /// Throws `CancellationError` if the current call has been cancelled. Long-running work calls this between its steps.
  package static func checkCancellation() throws { if current?.isCancelled == true { throw CancellationError() } }

  /// Runs a blocking wait, and lets the `async` caller leave early if its task is cancelled in the meantime.
  ///
  /// The wait itself is not interrupted. A cancelled caller gets `CancellationError` at once, while this thread stays
  /// blocked until `wait` returns, and then throws too. Release anything that `wait` acquired, such as a lock, in that
  /// case as well. If there is no ``current`` call, this simply runs `wait`.
  ///
  /// - Throws: `CancellationError` if the call is cancelled before or during the wait. Otherwise, errors from `wait`
  ///   pass through.
  /// - Complexity: Blocks the thread for as long as `wait` does.
  public static func waiting(_ wait: () throws -> Void) throws {
    let call = current
    try call?.beginWaiting()
    let outcome = Result(catching: wait)
    try call?.endWaiting()
    try outcome.get()
  }

  /// Marks the start of a wait during which a cancelled caller may leave at once.
  ///
  /// Use this and ``endWaiting()`` where ``waiting(_:)`` does not fit, for example because another thread ends the
  /// wait.
  ///
  /// - Throws: `CancellationError` if the call has been cancelled already.
  public func beginWaiting() throws { try setWaiting(true) }

  /// Marks the end of a wait that ``beginWaiting()`` started. Any thread may call it.
  ///
  /// After it returns, a cancelled caller waits for the work to finish, so it is safe to write.
  ///
  /// - Throws: `CancellationError` if the call has been cancelled. The caller may have left, so write nothing for it.
  public func endWaiting() throws { try setWaiting(false) }

  /// Runs `body` with this call as ``current``, or throws `CancellationError` if the call was cancelled while queued.
  ///
  /// `abandon` is called if the call is cancelled during a wait, and must resume the caller.
  package func run<Result>(abandon: @escaping @Sendable () -> Void, _ body: () throws -> Result) throws -> Result {
    try state.withLock { state in
      if state.isCancelled { throw CancellationError() }
      state.abandon = abandon
      state.timeInQueue = .now - start
    }
    return try Self.running.withValue(self, body)
  }

  /// Marks the call as cancelled, and resumes its caller if the thread is in a cancellable wait.
  ///
  /// Returns whether the work has begun. If it has not, it never will, and whoever cancels must resume the caller.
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
