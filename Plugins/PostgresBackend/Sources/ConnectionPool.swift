#if Postgres
  import ArchiveBackendKit

  /// Gives each connection of a ``PostgresStore`` to one thread at a time, and opens connections on demand.
  ///
  /// A write can wait long for a lock, and a snapshot keeps its connection while its closure runs, which may need
  /// another one. To prevent starvation and deadlock, writes and snapshots leave connections free for other kinds of
  /// ``Use``. A kind that still has no connection after a short wait gets one, even if that exceeds the pool's size.
  final class ConnectionPool: Sendable {
    /// The kind of work that a connection is borrowed for. Each distinct value can always get at least one connection.
    enum Use: Equatable {
      /// A single round trip, which never waits for a writer.
      case read
      case write
      /// A snapshot, of a thread that already has `depth` others open.
      ///
      /// Snapshots of `async` calls (`isAwaited`) are a separate kind. Their closure can wait for an actor that is
      /// itself blocked in a synchronous call, which needs a connection.
      case snapshot(isAwaited: Bool, depth: Int)
    }

    struct Loan {
      let session: Session
      fileprivate let borrower: Borrower
    }

    fileprivate struct Borrower: Equatable {
      let use: Use
      /// The thread that opened a snapshot, or nil for another use.
      var thread: ObjectIdentifier?
    }

    private struct State {
      var idle: [Session] = []
      var borrowers: [Borrower] = []
      var isClosed = false

      func hasBorrower(for use: Use) -> Bool { borrowers.contains { $0.use == use } }

      func hasRoom(for use: Use, inPoolOf size: Int) -> Bool {
        guard borrowers.count < size else { return false }
        guard use != .read else { return true }
        // Leave one connection free for reads. If this `Use` already has a connection, leave a second one free for a
        // `Use` that has none.
        let spared = hasBorrower(for: use) ? 2 : 1
        return borrowers.count { $0.use != .read } < max(size - spared, 1)
      }

      /// Takes an idle session, preferably one that is ready at once. Returns nil if the caller should open a new one.
      mutating func takeSession(inPoolOf size: Int) -> Session? {
        if let position = idle.lastIndex(where: { !$0.connection.isAwaitingAnswer }) {
          return idle.remove(at: position)
        }
        return borrowers.count + idle.count <= size || idle.isEmpty ? nil : idle.removeFirst()
      }
    }

    private let size: Int
    private let waitSeconds: Int
    private let connect: @Sendable () throws -> Session
    private let state = Monitor(State())

    /// How long a use without any connection waits before it assumes that the others are stuck, and exceeds the pool's
    /// size.
    private static var secondsBeforeExceedingSize: Double { 0.25 }

    init(size: Int, waitSeconds: Int, connect: @escaping @Sendable () throws -> Session) {
      self.size = size
      self.waitSeconds = waitSeconds
      self.connect = connect
    }

    func lend<Result>(for use: Use, _ body: (Session) throws -> Result) throws -> Result {
      let loan = try borrow(as: Borrower(use: use))
      defer { giveBack(loan) }
      return try body(loan.session)
    }

    func borrowForSnapshot() throws -> Loan {
      let thread = ObjectIdentifier(Thread.current)
      let depth = state.withLock { $0.borrowers.count { $0.thread == thread } }
      return try borrow(as: Borrower(use: .snapshot(isAwaited: StoreCall.current != nil, depth: depth), thread: thread))
    }

    func giveBack(_ loan: Loan) { release(loan.borrower, returning: loan.session) }

    func dropIdleConnections() { _ = state.withLock { exchange(&$0.idle, with: []) } }

    func close() {
      state.withLock { $0.isClosed = true }
      dropIdleConnections()
      state.wakeAll()
    }

    private func borrow(as borrower: Borrower) throws -> Loan {
      let idle = try admit(borrower)
      do {
        try StoreCall.current?.endWaiting()
        // Check the connection before using it. If it turned out dead during a write, the write's outcome would be
        // unknown.
        if let idle, idle.connection.isReady() { return Loan(session: idle, borrower: borrower) }
        return Loan(session: try connect(), borrower: borrower)
      } catch {
        release(borrower, returning: nil)
        throw (error as? ServerFailure)?.asError(.storage) ?? error
      }
    }

    private func release(_ borrower: Borrower, returning session: Session?) {
      state.withLock { state in
        if let position = state.borrowers.firstIndex(of: borrower) { state.borrowers.remove(at: position) }
        guard let session, session.connection.isUsable, !state.isClosed else { return }
        // Keep one connection beyond the pool's size while all others are in use, so that it is not reopened for each
        // call.
        if state.idle.isEmpty || state.borrowers.count + state.idle.count < size { state.idle.append(session) }
      }
      state.wakeAll()
    }

    /// Waits until `borrower` may have a connection. Returns an idle session, or nil if the caller should open a new
    /// one. Throws `storage` once `pool_timeout` has passed.
    private func admit(_ borrower: Borrower) throws -> Session? {
      let call = StoreCall.current
      try call?.beginWaiting()
      let seconds = Double(waitSeconds) - (call?.timeInQueue ?? .zero) / .seconds(1)
      let waits = [(Self.secondsBeforeExceedingSize, false), (seconds - Self.secondsBeforeExceedingSize, true)]
      for (limit, mayExceedSize) in waits {
        func mayGo(in state: State) -> Bool {
          if state.hasRoom(for: borrower.use, inPoolOf: size) { return true }
          let hasExtra = state.borrowers.count >= size && !state.idle.isEmpty
          return (mayExceedSize || hasExtra) && !state.hasBorrower(for: borrower.use)
        }
        let admission: Session?? = try state.withLock(when: { $0.isClosed || mayGo(in: $0) }, orAfter: limit) { state in
          if state.isClosed { throw ArchiveError.closedStore }
          guard mayGo(in: state) else { return nil }
          state.borrowers.append(borrower)
          return .some(state.takeSession(inPoolOf: size))
        }
        if let admission { return admission }
      }
      throw ArchiveError(
        .storage, "none of the \(size) connections came free for this call in \(waitSeconds) s",
        remedy: "Raise pool_size or pool_timeout.")
    }
  }
#endif
