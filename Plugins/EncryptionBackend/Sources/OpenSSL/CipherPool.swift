#if Encryption && !canImport(CryptoKit)
  import ArchiveBackendKit
  import CCrypto

  /// A pool of reusable ``Cipher`` objects, since creating one takes longer than encrypting a small value.
  ///
  /// A *loan* is the time for which one thread has a cipher to itself. Ciphers call libcrypto only during a loan, so
  /// the pool also knows when it is safe for libcrypto to shut down.
  enum CipherPool {
    private struct State {
      var idle: [Cipher] = []
      /// The number of loans in progress.
      var loans = 0
      var isShutDown = false
    }

    private static let state: Monitor<State> = {
      // By default, libcrypto frees its state when the process exits, although other threads may still be using it.
      // This call turns that off. That fails if another library has initialised libcrypto first, in which case the
      // clean-up calls `shutDown()`, which waits for our threads.
      archivekit_start_libcrypto { CipherPool.shutDown() }
      return Monitor(State())
    }()

    /// Runs `body` with an idle cipher, or a new one if none is idle. Throws `closed` once libcrypto is shutting down.
    static func using<Result>(_ body: (Cipher) throws -> Result) throws -> Result {
      var pooled = try state.withLock { state in
        guard !state.isShutDown else {
          throw ArchiveError(.closed, "libcrypto has been shut down", remedy: "Finish saving before the process exits.")
        }
        state.loans += 1
        return state.idle.popLast()
      }
      var reusable: Cipher?
      defer { endLoan(returning: reusable) }
      return try lend(pooled.take(), to: body, reusable: &reusable)
    }

    /// Runs `body` with the pooled cipher or a new one, and sets `reusable` to that cipher only if `body` succeeds.
    ///
    /// This is a separate function so that the derived key is erased, and a cipher that failed is freed, before the
    /// loan ends. Both steps call libcrypto.
    private static func lend<Result>(
      _ pooled: consuming Cipher?, to body: (Cipher) throws -> Result, reusable: inout Cipher?
    )
      throws -> Result
    {
      let cipher = try pooled ?? Cipher()
      defer { cipher.wipe() }
      let result = try body(cipher)
      reusable = cipher
      return result
    }

    private static func endLoan(returning cipher: Cipher?) {
      let isShutDown = state.withLock { state in
        if let cipher { state.idle.append(cipher) }
        state.loans -= 1
        return state.isShutDown
      }
      if isShutDown { state.wakeAll() }
    }

    /// Refuses new loans, and waits until those in progress have ended.
    private static func shutDown() {
      state.withLock { $0.isShutDown = true }
      state.withLock(when: { $0.loans == 0 }) { _ in }
    }
  }
#endif
