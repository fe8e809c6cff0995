#if Postgres
  import ArchiveBackendKit

  // A commit is one message, which takes its locks, checks its conditions, writes and ends.
  extension PostgresStore {
    /// The longest that one quiet client can keep others waiting, which is less than their default time limit.
    private static var maxLease: Duration { .seconds(20) }
    private static var shortestLease: Duration { .seconds(5) }
    /// A reservation takes them out of order, so their holder may be waiting for it.
    private static var waitForFurtherLocks: Duration { .milliseconds(200) }

    func apply(_ batch: StoreBatch) throws {
      if needsMarker(batch) { try mark() }
      try retrying(writes: true) { attempt in
        try withSession(for: .write) { session in
          try presence.createIfAbsent(on: session)
          if try applyShortcut(batch, on: session) { return }
          let locks = writer.locking(batch, withStripes: presence.mayHaveEarlierWriters)
          let message = Message(begins: .writing, locks: locks, calls: [], lease: Self.shortestLease * attempt)
          try commit(batch, in: message, on: session)
        }
      }
    }

    func applyExclusively(_ makeBatch: (any StoreSnapshot) throws -> StoreBatch) throws {
      try hold(nil, for: Self.shortestLease * 2, makeBatch)
    }

    func apply(
      reserving earlier: StoreBatch, for lease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
    ) throws { try hold(earlier, for: Self.shortestLease + lease, makeBatch) }

    /// Keeps locks over several messages: those of a footprint, or without one the table's.
    ///
    /// The server ends them if it hears nothing for the length of the lease. Then this starts over, with a longer one.
    private func hold(
      _ footprint: StoreBatch?, for firstLease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
    ) throws {
      let isDone = try retrying(writes: true) { attempt in
        try withSession(for: .write) { session in
          defer { session.abandonTransaction() }
          try presence.createIfAbsent(on: session)
          let lease = min(firstLease * attempt, Self.maxLease)
          let state = try lock(footprint, for: lease, on: session)
          let outcome = Result { try makeBatch(state) }
          if case .success(let batch) = outcome, batch.changes.isEmpty, batch.conditions.isEmpty { return true }
          // Finding out now that the locks are gone spares the commit an unknown outcome.
          guard session.connection.isAlive else { throw Self.endedHold }
          let batch = try outcome.get()
          guard session.isTransactionOpen else { throw Self.endedHold }
          guard !needsMarker(batch) else { return false }
          try commitHeld(batch, isReserved: footprint != nil, lease: lease, on: session)
          return true
        }
      }
      guard !isDone else { return }
      try mark()
      try hold(footprint, for: firstLease, makeBatch)
    }

    /// Gives the state under the locks. The keys that a footprint has checked are read in the same round trip.
    ///
    /// Whatever else is read gets locked first. So it is all of one state, and takes no second session from a pooler.
    private func lock(_ footprint: StoreBatch?, for lease: Duration, on session: Session) throws -> TableState {
      var held = footprint.map(LockSet.init) ?? .wholeTable
      var firstLocks =
        footprint == nil ? writer.lockingAll(withStripes: presence.mayHaveEarlierWriters) : writer.locking(held)
      let state = TableState(of: self) { [self] query in
        var message = Message(calls: query.calls, commits: false, lease: lease)
        guard firstLocks.isEmpty else {
          message.begins = .writing
          message.locks = exchange(&firstLocks, with: [])
          message.laterStatements = footprint.map { [writer.statement(applying: $0)] } ?? []
          return try session.send(message)
        }
        if case let added = held.cover(keys: query.keys, ranges: query.ranges), !added.modes.isEmpty {
          guard held.modes.count <= 2 * LockSet.maxCount else { throw Self.exceededReservation }
          message.locks = writer.locking(added, passesGates: false)
          message.lockTimeout = Self.waitForFurtherLocks
        }
        do {
          return try continueTransaction(on: session, with: message)
        } catch is ArchiveError where !session.connection.isUsable {
          throw Self.endedHold.asError(.conflict)
        }
      }
      try state.prefetchNow(footprint?.conditions.map(\.key) ?? [])
      return state
    }

    private func commitHeld(_ batch: StoreBatch, isReserved: Bool, lease: Duration, on session: Session) throws {
      // Locks that are held already cost nothing. They still make a long message keep the server's limit running.
      let locks =
        isReserved
        ? writer.locking(batch, passesGates: false, withStripes: presence.mayHaveEarlierWriters)
        : writer.locking(.wholeTable)
      let message = Message(
        locks: locks, calls: [], lease: lease, lockTimeout: isReserved ? Self.waitForFurtherLocks : .zero)
      do {
        try commit(batch, in: message, on: session)
      } catch let failure as ServerFailure where isReserved && failure.isLockRefused {
        throw Self.exceededReservation
      }
    }

    /// False if the batch is no plain save, or if the table turns out to have a marker.
    private func applyShortcut(_ batch: StoreBatch, on session: Session) throws -> Bool {
      guard !presence.isMarked, let shortcut = writer.shortcut(for: batch) else { return false }
      guard let row = try session.send(Message(begins: .writing, calls: [shortcut]))[0].first else {
        presence.note(key: Table.markerKey)
        return false
      }
      if row[0].isTrue { notify(on: session) }
      return true
    }

    private func commit(_ batch: StoreBatch, in frame: Message, on session: Session) throws {
      var message = frame
      message.calls = [try writer.applying(batch)]
      let outcome = writer.outcome(of: batch, from: try session.send(message)[0])
      if let conflict = outcome.conflict {
        for case (let key, _?) in (conflict.underlyingError as? FailedConditions)?.values ?? [:] {
          presence.note(key: key)
        }
        throw conflict
      }
      if let packed = batch.changes.first(where: { $0.data != nil && ReservedKey.isPacked($0.key) }) {
        presence.note(key: packed.key)
      }
      if outcome.hasListeners, !batch.changes.isEmpty { notify(on: session) }
    }

    /// A notification inside the commit would hold a lock of the whole server through the flush.
    private func notify(on session: Session) { session.connection.post(table.notify) }

    private func needsMarker(_ batch: StoreBatch) -> Bool {
      !presence.isMarked && batch.changes.contains { ReservedKey.contains($0.key) }
    }

    private func mark() throws { try retrying(writes: false) { _ in try withSession(for: .write, presence.mark) } }

    private static var exceededReservation: ArchiveError {
      ArchiveError(.conflict, "the work needs more than could be reserved for it")
    }

    private static var endedHold: ServerFailure {
      ServerFailure(
        message: "the server has ended a transaction that kept other writers waiting", isConnectionLost: true)
    }
  }
#endif
