/// The read-modify-write loop behind `update`: a transaction on one key.
///
/// Unlike the closure of a general transaction, `transform` runs on the calling task in the `async` form. Only the read
/// and the commit go to a storage thread.
struct Update<Value> {
  private let type: Value.Type
  private let key: String
  private let archives: Archives
  private let indexes: BoundIndexes<Value>?

  init(_ type: Value.Type, forKey key: String, in archives: Archives, indexes: BoundIndexes<Value>? = nil) {
    self.type = type
    self.key = key
    self.archives = archives
    self.indexes = indexes
  }

  func run(_ transform: (Value?) throws -> Value) throws -> Value {
    let store = archives.store
    return try store.operations.run(.update) {
      try naming(key) { try Admission.Ticket(store.admission) }.ending {
        try store.follower.run { engine in
          try Retry(on: engine.storage, key: key, takesLock: true).run { retry in
            let reading = try UpdateReading(ofKey: key, from: engine, in: retry)
            let (value, write) = try apply(transform, to: reading.value)
            try store.commit(write, to: engine, given: reading.reads, under: retry.lock)
            return value
          }
        }
      }
    }
  }

  nonisolated(nonsending) func runAwaiting(_ transform: (Value?) throws -> Value) async throws -> Value {
    try await archives.store.operations.run(.update) { meter in
      try await archives.store.updaters.inOrder(on: key) { try await attemptUntilCommitted(transform, meter: meter) }
    }
  }

  private nonisolated(nonsending) func attemptUntilCommitted(_ transform: (Value?) throws -> Value, meter: Meter?)
    async throws -> Value
  {
    var firstRead = archives.store.call(.read) { [key] store in
      try store.admitting(key) { try UpdateReading(ofKey: key, from: $0) }
    }
    firstRead.readsOneKey = true
    var reading = try await firstRead.runAsStep(meter: meter)
    while true {
      // The ticket makes `close` wait from here to the end of the commit. `close` must not wait for the whole `async`
      // call, since resuming it may need an actor that is itself blocked in `close`.
      let ticket = try naming(key) { try Admission.Ticket(archives.store.admission) }
      let outcome = Result {
        try meter.measuring {
          try ticket.running { try reading.retry.attempting { try apply(transform, to: reading.value) } }
        }
      }
      guard case .success(let (value, write)) = outcome else { return try ticket.ending { try outcome.get().value } }
      guard let next = try await committing(write, after: reading, ticket: ticket).runAsStep(meter: meter) else {
        return value
      }
      reading = next
    }
  }

  private func apply(_ transform: (Value?) throws -> Value, to stored: StoredValue?) throws -> (
    value: Value, write: Write
  ) {
    let archives = archives.keepingLeftovers()
    let value = try transform(archives.decode(type, from: stored, forKey: key))
    let deadline: Deadline? = stored == nil ? nil : .kept
    return (value, Write([try archives.change(to: value, forKey: key, indexes: indexes, deadline: deadline)]))
  }

  /// Returns the call that commits `write`. Its result is nil on success, or else a fresh reading for the next attempt.
  private func committing(_ write: Write, after reading: UpdateReading, ticket: Admission.Ticket) -> Call<
    UpdateReading?, UpdateReading?
  > {
    // While this update holds the write lock, commit on one of the threads for reads: every thread for writes may be
    // waiting for that lock.
    archives.store.call(reading.retry.lock == nil ? .update : .read) { [key] store in
      try ticket.ending {
        try store.follower.run(startingAt: reading.engine) { engine in
          guard engine === reading.engine else { return try UpdateReading(ofKey: key, from: engine) }
          do {
            try store.commit(write, to: engine, given: reading.reads, under: reading.retry.lock)
            return nil
          } catch is StaleRead {
            try reading.retry.prepareNextAttempt()
            return try UpdateReading(ofKey: key, from: engine, in: reading.retry)
          }
        }
      }
    }
  }
}

/// The result of an update's read: the key's value, and the reads that must still be current when the new value is
/// committed.
private struct UpdateReading: Sendable {
  let engine: Engine
  let retry: Retry
  let value: StoredValue?
  let reads: ReadSet

  /// Reads the key. A nil `retry` starts a first attempt on `engine`.
  init(ofKey key: String, from engine: Engine, in retry: Retry? = nil) throws {
    let retry = retry ?? Retry(on: engine.storage, key: key, takesLock: true)
    if retry.attempt > 1 { Meter.countRetry() }
    self.engine = engine
    self.retry = retry
    (value, reads) = try naming(key) { try engine.readForUpdate(Key.canonical(key), in: retry) }
  }
}
