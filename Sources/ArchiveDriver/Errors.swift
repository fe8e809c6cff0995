/// The internal error that another writer has changed what was read. The engine's `Retry` loop runs work again after
/// this error, and after no other.
package struct StaleRead: Error {
  package init() {}
}

/// Wraps an error from the app's own closure, so that the engine does not mistake it for an error of the store.
/// `naming(_:_:)` unwraps it again.
package struct ClosureFailure: Error {
  let error: any Error

  package init(_ error: any Error) { self.error = error }
}

extension ArchiveError {
  /// The error for any use of a store after it was closed.
  public static var closedStore: ArchiveError {
    ArchiveError(.closed, "the store was closed", remedy: "Open it again.")
  }

  /// The error for a call that is made, or that reaches its next step, while its store is suspended.
  package static var suspendedStore: ArchiveError {
    ArchiveError(.suspended, "the store is suspended", remedy: "Call resume(), and try again.")
  }

  /// Whether this error may concern just one value, so that other values of the store can still be read.
  package var isAboutValue: Bool { kind == .corrupt || kind == .limit || kind == .unknownKey || kind == .unprotected }
}

/// Runs `body`, and prepares any error for the user: an `ArchiveError` gets `key` unless it has one, a `ClosureFailure`
/// is unwrapped, and an unknown error is wrapped as a `storage` error. Cancellation and `StaleRead` pass unchanged.
@inlinable @inline(__always)
package func naming<Value>(_ key: String?, _ body: () throws -> Value) throws -> Value {
  do {
    return try body()
  } catch {
    throw named(error, key: key)
  }
}

@usableFromInline
func named(_ error: any Error, key: String?) -> any Error {
  if error is CancellationError || error is StaleRead { return error }
  if let failure = error as? ClosureFailure { return failure.error }
  if var error = error as? ArchiveError {
    error.key = error.key ?? key
    return error
  }
  // An error of another type comes from a third party's backend.
  var wrapped = ArchiveError(.storage, "the backend threw \(type(of: error))", remedy: "See underlyingError.", key: key)
  wrapped.underlyingError = error
  return wrapped
}
