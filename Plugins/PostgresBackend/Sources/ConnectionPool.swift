#if Postgres
  import ArchiveBackendKit

  /// Lends each connection to one thread at a time, and opens them as they are needed.
  ///
  /// A write can wait long for a lock, and a snapshot for its closure, which may itself need a connection. So no use can
  /// take them all, and one that has none gets one even if that exceeds the pool's size.
  final class ConnectionPool: Sendable {
    enum Use: Equatable {
      /// One round trip, which waits for no writer.
      case read
      case write
      /// That of an `async` call can wait for an actor, which can be blocked in a call of its own.
      case snapshot(isAwaited: Bool, depth: Int)
    }

    struct Loan {
      let session: Session
      fileprivate let borrower: Borrower
    }

    fileprivate struct Borrower: Equatable {
      let use: Use
      /// Set for a snapshot.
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
        // One stays free for reads, and one more for a use that has none yet.
        let spared = hasBorrower(for: use) ? 2 : 1
        return borrowers.count { $0.use != .read } < max(size - spared, 1)
      }

      /// Nil is the right to open a connection.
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

    /// After this long without a turn, the other uses may be stuck.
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
        // Finding out now that the server has gone spares a write an unknown outcome.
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
        // One beyond the size is kept for as long as the others are out, so that it is not opened for each call.
        if state.idle.isEmpty || state.borrowers.count + state.idle.count < size { state.idle.append(session) }
      }
      state.wakeAll()
    }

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
