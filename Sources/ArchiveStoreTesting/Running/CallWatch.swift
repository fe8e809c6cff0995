import StoreSupport

/// Tracks and times the running calls of a check, so that a hang or an error can be attributed to a store's method.
final class CallWatch: Sendable {
  private struct Call {
    let name: String
    let isMethod: Bool
    let thread = pthread_self()
    var start = ContinuousClock.now
  }

  private struct State {
    var limit: Duration
    var running: [Int: Call] = [:]
    var callCount = 0
    /// The last error, as text, with the innermost method that threw it.
    var lastFailure: (method: String, error: String)?
  }

  /// How many times as long as one call a whole check may take.
  private static var callsPerCheck: Int { 12 }

  private let start = ContinuousClock.now
  private let state: Monitor<State>

  init(limit: Duration) { state = Monitor(State(limit: limit)) }

  /// How long one call may take.
  var limit: Duration { state.withLock { $0.limit } }

  /// Multiplies the time limit, for a check whose calls have far more to do than usual.
  func extendLimit(times factor: Int) { state.withLock { $0.limit *= factor } }

  /// Times a call to one of the store's methods.
  func during<Value>(_ method: String, _ call: () throws -> Value) throws -> Value {
    do {
      return try timing(method, isMethod: true, call)
    } catch {
      let text = "\(error)"
      state.withLock { if $0.lastFailure?.error != text { $0.lastFailure = (method, text) } }
      throw error
    }
  }

  /// Times work whose calls to the store the suite cannot see, such as a call of `Archives` or work in a helper
  /// process.
  func waiting<Value>(for work: String, _ call: () throws -> Value) throws -> Value {
    try timing(work, isMethod: false, call)
  }

  /// Whether a store is being opened.
  var isOpening: Bool { state.withLock { $0.running.values.contains { $0.name == "open" } } }

  /// Turns an unexpected error into a finding, which names the method that threw the error if that is known.
  func explain(_ error: any Error) -> BrokenPromise {
    guard let failure = state.withLock({ $0.lastFailure }), failure.error == "\(error)" else {
      return BrokenPromise("\(error)")
    }
    return BrokenPromise("\(failure.method) threw: \(error)", methods: failure.method)
  }

  /// Returns a finding if a running call or the whole check has exceeded its time limit, and otherwise nil.
  func overdue() -> BrokenPromise? {
    let (limit, running) = state.withLock { ($0.limit, $0.running.values.sorted { $0.start < $1.start }) }
    let advice = "If the store is only slow, raise timeLimit."
    guard let oldest = running.first, .now - oldest.start > limit else {
      guard .now - start > limit * Self.callsPerCheck else { return nil }
      return BrokenPromise("the check did not end within \(limit * Self.callsPerCheck). \(advice)")
    }
    let methods = Set(running.filter(\.isMethod).map(\.name)).sorted()
    return BrokenPromise(
      "\(oldest.name) did not return within \(limit). \(advice)",
      methods: methods.isEmpty ? nil : methods.joined(separator: ", "))
  }

  private func timing<Value>(_ name: String, isMethod: Bool, _ call: () throws -> Value) throws -> Value {
    let number = state.withLock { state in
      state.callCount += 1
      state.running[state.callCount] = Call(name: name, isMethod: isMethod)
      return state.callCount
    }
    defer { end(call: number) }
    return try call()
  }

  /// Ends a call, and restarts the timers of the calls that enclose it on this thread.
  ///
  /// A method that runs a closure, such as `withSnapshot`, should not be charged for the calls that the closure makes.
  private func end(call number: Int) {
    state.withLock { state in
      state.running[number] = nil
      for (outer, call) in state.running where call.thread == pthread_self() { state.running[outer]?.start = .now }
    }
  }
}
