#if Postgres
  import ArchiveBackendKit

  // An ordinary commit is one `Message`, and so one round trip: it takes its locks, checks its conditions, writes and
  // commits. Exclusive and reserved writes keep their locks over several messages, in a `Hold`.
  extension PostgresStore {
    /// The longest time for which the server keeps the locks of a ``Hold`` whose client has gone silent.
    ///
    /// A paused client's request can wait 8 seconds for its locks and then keep them this long. The sum is within the
    /// 30 seconds that other clients wait by default.
    private static var maxLease: Duration { .seconds(15) }
    private static var shortestLease: Duration { .seconds(5) }

    func apply(_ batch: StoreBatch) throws {
      if needsMarker(batch) { try mark() }
      try retrying(writes: true) { attempt in
        try withSession(for: .write) { session in
          try presence.createIfAbsent(on: session)
          let didApply = try applyShortcut(batch, on: session)
          if didApply { return }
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

    /// Runs `makeBatch` and commits its batch in a ``Hold``. If the server ends that transaction, this starts over with
    /// a longer lease.
    ///
    /// The transaction locks what the batch `footprint` reads and writes, or the whole table if `footprint` is nil.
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
          // Check before sending the commit. A connection that is lost during the commit leaves its outcome unknown.
          guard session.connection.isAlive else { throw Hold.ended }
          let batch = try outcome.get()
          guard !needsMarker(batch) else { return false }
          try hold.commit(batch)
          return true
        }
      }
      guard !isDone else { return }
      // The batch has a reserved record, so the table needs the layout marker. Write the marker outside the `Hold`, and
      // start over.
      try mark()
      try hold(footprint, for: firstLease, makeBatch)
    }

    /// Tries to commit `batch` with the single statement of `TableWriter.shortcut(for:)`.
    ///
    /// Returns false, having written nothing, if the batch is not a plain save or the table has a layout marker.
    private func applyShortcut(_ batch: StoreBatch, on session: Session) throws -> Bool {
      guard !presence.isMarked, let shortcut = writer.shortcut(for: batch) else { return false }
      let rows = try session.send(Message(begins: .writing, calls: [shortcut]))[0]
      guard let row = rows.first else {
        presence.note(key: Table.markerKey)
        return false
      }
      if row[0].isTrue { notify(on: session) }
      return true
    }

    /// Sends `batch` in `frame`, a message that has the necessary locks but no calls yet. Throws `conflict` if a
    /// condition fails.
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

    /// Notifies observers after a commit, without waiting for the answer.
    ///
    /// A `NOTIFY` inside the transaction would hold a server-wide lock while the commit is flushed to disk.
    private func notify(on session: Session) { session.connection.post(table.notify) }

    private func needsMarker(_ batch: StoreBatch) -> Bool {
      !presence.isMarked && batch.changes.contains { ReservedKey.contains($0.key) }
    }

    private func mark() throws { try retrying(writes: false) { _ in try withSession(for: .write, presence.mark) } }
  }
#endif
