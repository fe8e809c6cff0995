#if Encryption && !canImport(CryptoKit)
  import ArchiveBackendKit
  import CCrypto

  /// Lends each ``Cipher`` to one thread at a time, since setting one up takes longer than sealing a small value.
  ///
  /// Every call to libcrypto is made during such a loan, so the pool also knows when the library may be shut down.
  enum CipherPool {
    private struct State {
      var idle: [Cipher] = []
      var loans = 0
      var isShutDown = false
    }

    private static let state: Monitor<State> = {
      // By default libcrypto frees its state when the process exits, while other threads may still be using it. If
      // another library has started it first, that cannot be turned off, and its clean-up has to wait for our threads.
      archivekit_start_libcrypto { CipherPool.shutDown() }
      return Monitor(State())
    }()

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

    /// A function of its own, so that the key is wiped, and a cipher that failed is freed, before the loan ends.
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

    private static func shutDown() {
      state.withLock { $0.isShutDown = true }
      state.withLock(when: { $0.loans == 0 }) { _ in }
    }
  }
#endif
