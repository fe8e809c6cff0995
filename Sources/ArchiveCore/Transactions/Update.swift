/// A transaction of one key, whose closure runs on the caller.
struct Update<Value> {
  private typealias Run = (commit: Commit, reads: ReadSet)

  private let type: Value.Type
  private let key: String
  private let archives: Archives
  private let indexes: [BoundIndex<Value>]
  private let contender: Contender

  init(_ type: Value.Type, forKey key: String, in archives: Archives, indexes: [BoundIndex<Value>] = []) {
    (self.type, self.key, self.archives, self.indexes) = (type, key, archives, indexes)
    contender = Contender(archives.store, key: key)
  }

  func run(_ transform: (Value?) throws -> Value) throws -> Value {
    try archives.store.operations.run(.update) {
      defer { contender.end() }
      var (value, last) = try attempt(on: archives.reading(key).runAsStep(), transform)
      while let stored = try committing(last).runAsStep() { (value, last) = try attempt(on: stored, transform) }
      return value
    }
  }

  nonisolated(nonsending) func runAwaiting(_ transform: (Value?) throws -> Value) async throws -> Value {
    try await archives.store.operations.run(.update) { meter in
      try await archives.store.updaters.inTurn(on: key) { try await contend(transform, meter: meter) }
    }
  }

  private nonisolated(nonsending) func contend(_ transform: (Value?) throws -> Value, meter: Meter?) async throws
    -> Value
  {
    defer { contender.end() }
    var stored = try await archives.reading(key).runAsStep(meter: meter)
    while true {
      let (value, run) = try meter.measuring { try attempt(on: stored, transform) }
      guard let next = try await committing(run).runAsStep(meter: meter) else { return value }
      stored = next
    }
  }

  private func attempt(on stored: StoredValue?, _ transform: (Value?) throws -> Value) throws -> (Value, Run) {
    try contender.run {
      let value = try transform(archives.decode(type, from: stored, forKey: key))
      var batch = ArchiveBatch(archives: archives)
      batch.add(try archives.encode(value, forKey: key), of: value, forKey: key, indexes: indexes, deadline: .kept)
      return (value, (batch.commit, ReadSet(key: key.composed, revision: stored?.revision)))
    }
  }

  /// Gives nil once a run has been committed, and else the value for the next.
  private func committing(_ last: Run) -> Call<StoredValue??, StoredValue??> {
    // The writers in the other lane may all be waiting for this turn to end.
    archives.store.call(contender.hasTurn ? .read : .update) { [contender, key] store in
      try store.admitting(key) {
        guard try !contender.commit(last.commit, reads: last.reads) else { return nil }
        try contender.awaitNextRun()
        if contender.hasTurn, let stored = try contender.reading({ try $0.read(key.composed) }) { return .some(stored) }
        return .some(try store.records.read(key.composed))
      }
    }
  }
}
