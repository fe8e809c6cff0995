import ArchiveBackendKit

/// Queues the writers of one ``Database``, and lets concurrent ones share a transaction and its sync (group commit).
///
/// The writer at the front becomes the leader, and applies the waiting batches for all. It does so on its own thread,
/// since LMDB ties a write transaction to one thread.
final class CommitQueue: Sendable {
  private struct Request {
    let ticket: Int
    /// The batch to apply, or nil for a writer that needs a transaction of its own.
    let batch: StoreBatch?
    let isDurable: Bool
    let call = StoreCall.current
  }

  /// The result for one batch. Nil means that the shared commit failed, perhaps because of another writer's batch, and
  /// that this batch should be retried alone.
  private typealias Outcome = Result<Void, any Error>?

  private struct State {
    var waiting: [Request] = []
    var outcomes: [Int: Outcome] = [:]
    var lastTicket = 0
    var hasLeader = false

    mutating func enqueue(_ batch: StoreBatch?, isDurable: Bool) -> Int {
      lastTicket += 1
      waiting.append(Request(ticket: lastTicket, batch: batch, isDurable: isDurable))
      return lastTicket
    }

    func isNext(_ ticket: Int) -> Bool { !hasLeader && waiting.first?.ticket == ticket }
  }

  private let state = Monitor(State())

  /// Commits `batch`, possibly together with other writers' batches, and blocks until that is done.
  func submit(_ batch: StoreBatch, isDurable: Bool, to database: Database) throws {
    try StoreCall.current?.beginWaiting()
    let ticket = state.withLock { $0.enqueue(batch, isDurable: isDurable) }
    var outcome: Outcome = nil
    let group = state.withLock(when: { $0.outcomes[ticket] != nil || $0.isNext(ticket) }) { state -> [Request] in
      if let known = state.outcomes.removeValue(forKey: ticket) {
        outcome = known
        return []
      }
      state.hasLeader = true
      let group = Array(state.waiting.prefix { $0.batch != nil })
      state.waiting.removeFirst(group.count)
      return group
    }
    if !group.isEmpty {
      let outcomes = Self.commit(group, to: database)
      outcome = outcomes[0]
      resign(reporting: zip(group.map(\.ticket), outcomes).dropFirst())
    }
    if let outcome {
      try outcome.get()
    } else {
      try submitAlone(isDurable: isDurable, to: database) { _ in batch }
    }
  }

  /// Waits for earlier writers, then makes and commits a batch in a transaction of its own.
  func submitAlone(isDurable: Bool, to database: Database, makeBatch: (Transaction) throws -> StoreBatch) throws {
    try StoreCall.current?.beginWaiting()
    let ticket = state.withLock { $0.enqueue(nil, isDurable: isDurable) }
    state.withLock(when: { $0.isNext(ticket) }) { state in
      state.hasLeader = true
      state.waiting.removeFirst()
    }
    defer { resign(reporting: []) }
    try database.write(isDurable: isDurable) { transaction in
      try StoreCall.current?.endWaiting()
      let batch = try makeBatch(transaction)
      try transaction.checkConditions(of: batch)
      try transaction.apply(batch.changes)
    }
  }

  /// Ends the leader's turn, and hands the other writers of its group their outcomes.
  private func resign(reporting outcomes: some Sequence<(Int, Outcome)>) {
    state.withLock { state in
      for (ticket, outcome) in outcomes { state.outcomes[ticket] = .some(outcome) }
      state.hasLeader = false
    }
    state.wakeAll()
  }

  private static func commit(_ group: [Request], to database: Database) -> [Outcome] {
    do {
      return try database.write(isDurable: group.contains(where: \.isDurable)) { transaction in
        try group.map { request in
          // A failed condition or a cancelled call fails only this batch, since none of it has been written yet.
          let checked = Result {
            try request.call?.endWaiting()
            try request.batch.map(transaction.checkConditions) ?? ()
          }
          if case .success = checked { try transaction.apply(request.batch?.changes ?? []) }
          return checked
        }
      }
    } catch {
      let isFinal = group.count == 1 || (error as? ArchiveError)?.kind == .outcomeUnknown
      return group.map { _ in isFinal ? .failure(error) : nil }
    }
  }
}
