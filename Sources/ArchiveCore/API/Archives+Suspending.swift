extension Archives {
  /// Gives up all file locks, and refuses calls until ``resume()``. This goes for all copies of this value.
  ///
  /// iOS ends an app that is suspended while it holds a lock on a file in an app group. Call this before the app goes to
  /// sleep. From then on, each call throws `suspended`. Observers do not end: they wait, and catch up after `resume()`.
  /// Suspending a store that is already suspended or closed does no harm.
  ///
  /// - Throws: `unsupported` if it is called inside a closure of this store, such as that of a transaction, and `storage`
  ///   if a backend cannot give up its locks.
  /// - Complexity: It blocks until the running calls have ended. One that lists, queries or walks the store, also inside
  ///   a transaction, throws `suspended` at its next step. It waits for your own code in a closure, for `backup` and
  ///   `compact`, and for a write that needs another process's lock.
  public func suspend() throws {
    try store.admission.beginSuspending()
    try store.finishSuspending()
  }

  /// Gives up all file locks, and refuses calls until ``resume()``, without blocking the caller.
  ///
  /// It behaves as the blocking form does, and cancellation does not cut it short.
  ///
  /// - Throws: `storage` if a backend cannot give up its locks, or if no thread can be started for the wait.
  /// - Complexity: It waits until the running calls have ended or have reached their next step.
  public nonisolated(nonsending) func suspend() async throws {
    // This comes before the first `await`, so that a later `resume()` on the same actor cannot overtake it.
    try store.admission.beginSuspending()
    try await onOwnThread(isCancellable: false, store.finishSuspending)
  }

  /// Lets calls and observers use the store again after `suspend()`. It does nothing if the store is not suspended.
  ///
  /// One call undoes any number of `suspend()` calls. It returns at once, and the next call opens the files again.
  public func resume() { store.admission.resume() }
}

extension StoreHandle {
  @Sendable fileprivate func finishSuspending() throws {
    try naming(nil) { try admission.finishSuspending(releaseLocks: follower.releaseLocks) }
  }
}

extension Error {
  /// Whether this says that the store is suspended. That is no failure for an observer, which waits for the resumption.
  var isSuspension: Bool { (self as? ArchiveError)?.kind == .suspended }
}
