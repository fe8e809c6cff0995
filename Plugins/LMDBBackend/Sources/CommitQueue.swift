import ArchiveCore
import StoreSupport

/// Lets concurrent writers share a commit. One of them applies all waiting batches, on its own thread, as LMDB demands.
final class CommitQueue: Sendable {
  private struct Request {
    let ticket: Int
    let batch: StoreBatch
    let isDurable: Bool
  }

  private struct State {
    var waiting: [Request] = []
    var outcomes: [Int: Result<Void, any Error>] = [:]
    var lastTicket = 0
    var hasLeader = false
  }

  private enum Role {
    case lead([Request])
    case report(Result<Void, any Error>)
  }

  private let state = Monitor(State())

  func submit(_ batch: StoreBatch, isDurable: Bool, to database: Database) throws {
    let ticket = state.withLock { state in
      state.lastTicket += 1
      state.waiting.append(Request(ticket: state.lastTicket, batch: batch, isDurable: isDurable))
      return state.lastTicket
    }
    while true {
      let role: Role = state.withLock(when: { $0.outcomes[ticket] != nil || !$0.hasLeader }) { state in
        if let outcome = state.outcomes.removeValue(forKey: ticket) { return .report(outcome) }
        state.hasLeader = true
        return .lead(exchange(&state.waiting, with: []))
      }
      switch role {
      case .report(let outcome): return try outcome.get()
      case .lead(let group):
        let outcomes = Self.commit(group, to: database)
        state.withLock { state in
          for (request, outcome) in zip(group, outcomes) { state.outcomes[request.ticket] = outcome }
          state.hasLeader = false
        }
        state.wakeAll()
      }
    }
  }

  private static func commit(_ group: [Request], to database: Database) -> [Result<Void, any Error>] {
    do {
      let outcomes = try database.use(.creating) { environment in
        try environment.write(isDurable: group.contains(where: \.isDurable)) { transaction in
          try group.map { try apply($0.batch, in: transaction) }
        }
      }
      guard let outcomes else { throw ArchiveError(.storage, "the environment could not be created") }
      return outcomes
    } catch {
      if (error as? ArchiveError)?.kind == .outcomeUnknown { database.reset() }
      return group.map { _ in .failure(error) }
    }
  }

  /// A failed condition fails this batch alone, since nothing of it has been written.
  private static func apply(_ batch: StoreBatch, in transaction: Transaction) throws -> Result<Void, any Error> {
    let checked = Result {
      try batch.checkConditions { try transaction.storedValue(forKey: $0, limits: ArchiveLimits(maxSize: .max)) }
    }
    if case .success = checked {
      for change in batch.changes { try transaction.set(change.data, forKey: change.key) }
    }
    return checked
  }
}
