/// Says that another writer has changed what was read. It is the only error after which work is tried again.
package struct StaleRead: Error {
  package init() {}
}

/// Carries an error of the app's own closure through the engine, which must not take it for one of the store.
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

  /// Whether this can be the fault of one value, in a store that is sound otherwise.
  package var isAboutValue: Bool { kind == .corrupt || kind == .limit || kind == .unknownKey || kind == .unprotected }
}

/// Adds the key to an error that `body` throws.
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
