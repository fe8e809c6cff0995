/// A transaction of one key, whose closure runs on the caller.
struct Update<Value> {
  /// A key's value, and what the write that follows from it depends on.
  private typealias Reading = (value: StoredValue?, reads: ReadSet)

  private let type: Value.Type
  private let key: String
  private let archives: Archives
  private let indexes: BoundIndexes<Value>?
  private let retry: Retry

  init(_ type: Value.Type, forKey key: String, in archives: Archives, indexes: BoundIndexes<Value>? = nil) {
    self.type = type
    self.key = key
    self.archives = archives
    self.indexes = indexes
    retry = Retry(on: archives.store.engine.storage, key: key, takesLock: true)
  }

  func run(_ transform: (Value?) throws -> Value) throws -> Value {
    let store = archives.store
    return try store.operations.run(.update) {
      try naming(key) { try Admission.Ticket(store.admission) }.ending {
        try retry.run { retry in
          let reading = try store.readForUpdate(key, in: retry)
          let (value, write) = try apply(transform, to: reading.value)
          try store.commit(write, given: reading.reads, under: retry.lock)
          return value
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
    var firstRead = archives.store.call(.read) { [key, retry] store in
      try store.admitting(key) { try store.readForUpdate(key, in: retry) }
    }
    firstRead.readsOneKey = true
    var reading = try await firstRead.runAsStep(meter: meter)
    while true {
      // `close` waits from here to the end of the commit. It cannot wait for the whole call: that may need an actor
      // which is itself blocked in `close`.
      let ticket = try naming(key) { try Admission.Ticket(archives.store.admission) }
      let outcome = Result {
        try meter.measuring { try ticket.running { try retry.attempting { try apply(transform, to: reading.value) } } }
      }
      guard case .success(let (value, write)) = outcome else { return try ticket.ending { try outcome.get().value } }
      guard let next = try await committing(write, given: reading.reads, ticket: ticket).runAsStep(meter: meter) else {
        return value
      }
      reading = next
    }
  }

  private func apply(_ transform: (Value?) throws -> Value, to stored: StoredValue?) throws -> (
    value: Value, write: Write
  ) {
    let value = try transform(archives.decode(type, from: stored, forKey: key))
    let deadline: Deadline? = stored == nil ? nil : .kept
    return (value, Write([try archives.change(to: value, forKey: key, indexes: indexes, deadline: deadline)]))
  }

  /// Gives nil once the write has been committed, and else what the next attempt starts from.
  private func committing(_ write: Write, given reads: ReadSet, ticket: Admission.Ticket) -> Call<Reading?, Reading?> {
    // The writers in the other lane may all be waiting for this very lock.
    archives.store.call(retry.lock == nil ? .update : .read) { [key, retry] store in
      try ticket.ending {
        do {
          try store.commit(write, given: reads, under: retry.lock)
          return nil
        } catch is StaleRead {
          try retry.prepareNextAttempt()
          return try store.readForUpdate(key, in: retry)
        }
      }
    }
  }
}

extension StoreHandle {
  fileprivate func readForUpdate(_ key: String, in retry: Retry) throws -> (value: StoredValue?, reads: ReadSet) {
    if retry.attempt > 1 { Meter.countRetry() }
    return try naming(key) { try engine.readForUpdate(Key.canonical(key), in: retry) }
  }
}
