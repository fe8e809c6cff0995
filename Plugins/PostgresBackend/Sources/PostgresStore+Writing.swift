#if Postgres
  import ArchiveBackendKit

  // A commit is one message, which takes its locks, checks its conditions, writes and ends.
  extension PostgresStore {
    /// A paused client's request can wait 8 seconds, and then hold for this long. That is within the others' default time limit.
    private static var maxLease: Duration { .seconds(15) }
    private static var shortestLease: Duration { .seconds(5) }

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

    /// If the server ends the hold, this starts over with a longer lease.
    private func hold(
      _ footprint: StoreBatch?, for firstLease: Duration, _ makeBatch: (any StoreSnapshot) throws -> StoreBatch
    ) throws {
      let isDone = try retrying(writes: true) { attempt in
        try withSession(for: .write) { session in
          defer { session.abandonTransaction() }
          try presence.createIfAbsent(on: session)
          let hold = Hold(of: footprint, for: min(firstLease * attempt, Self.maxLease), on: session, in: self)
          let state = try hold.begin(reading: footprint?.conditions.map(\.key) ?? [])
          let outcome = Result { try makeBatch(state) }
          if case .success(let batch) = outcome, batch.changes.isEmpty, batch.conditions.isEmpty, batch.ranges.isEmpty {
            return true
          }
          // Finding out now that the locks are gone spares the commit an unknown outcome.
          guard session.connection.isAlive else { throw Hold.ended }
          let batch = try outcome.get()
          guard !needsMarker(batch) else { return false }
          try hold.commit(batch)
          return true
        }
      }
      guard !isDone else { return }
      try mark()
      try hold(footprint, for: firstLease, makeBatch)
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

    /// Sends a batch as the calls of a message that has its locks.
    func commit(_ batch: StoreBatch, in frame: Message, on session: Session) throws {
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
  }
#endif
