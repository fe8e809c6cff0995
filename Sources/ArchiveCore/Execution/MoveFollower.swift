import StoreSupport
import Synchronization

/// Chooses the engine that a handle's calls go to: that of its URL, or that of `next` once a move has sealed the first.
final class MoveFollower: Sendable {
  /// The engine of the handle's URL. It stays open after a move, since calls may still be running on it.
  let first: Engine
  /// Opens the store that `next` names. It is nil if the configuration has no `next`.
  private let openNext: (@Sendable () throws -> Engine)?
  /// The engine of `next`. It is opened when a call first finds `first` sealed, and may then turn out not to be the
  /// move's destination.
  private let candidate = Monitor<Engine?>(nil)
  /// Whether `candidate` has been confirmed as the move's destination.
  private let hasFollowed = Atomic(false)
  /// The uptime before which `sealedValue(forKey:)` does not read the sealed store, because an earlier read failed.
  private let nextSealedReadTime = Monitor(Duration.zero)

  init(_ first: Engine, openNext: (@Sendable () throws -> Engine)? = nil) {
    self.first = first
    self.openNext = openNext
  }

  /// The current engine. Read this only once for each call, since a call's reads, locks and retries belong to one
  /// engine.
  @inline(__always)
  var engine: Engine { hasFollowed.load(ordering: .acquiring) ? candidate.withLock { $0 } ?? first : first }

  var hasNext: Bool { openNext != nil }

  /// Runs `work` on the current engine, and again on the next store if the first turns out to be sealed. Repeating it
  /// is safe, since a call that finds the store sealed has written nothing.
  @inline(__always)
  func run<Result>(startingAt start: Engine? = nil, _ work: (Engine) throws -> Result) throws -> Result {
    var engine = start ?? engine
    while true {
      do {
        return try work(engine)
      } catch {
        engine = try successor(of: engine, after: error)
      }
    }
  }

  func setClock(_ now: @escaping @Sendable () -> Date) {
    candidate.withLock { candidate in
      first.expiry.setClock(now)
      candidate?.expiry.setClock(now)
    }
  }

  /// Converts conditions that name revisions of the sealed store into revisions of `engine`, the store that took over.
  ///
  /// A program may hold a revision from before the move, but the new store has revisions of its own. A condition is
  /// converted if its key still has the same value there. Returns nil if no condition was converted.
  func translating(_ conditions: [StoreBatch.Condition], for engine: Engine) throws -> [StoreBatch.Condition]? {
    guard engine !== first else { return nil }
    let translated = try conditions.map { condition in
      guard condition.revision != nil, let sealed = sealedValue(forKey: condition.key) else { return condition }
      guard sealed.revision == condition.revision else { return condition }
      let revision = try engine.revision(ofCopyOf: (condition.key, sealed), from: first)
      return StoreBatch.Condition(key: condition.key, revision: revision ?? condition.revision)
    }
    return translated.map(\.revision) == conditions.map(\.revision) ? nil : translated
  }

  /// Gives up the locks of the first store and, if it has been opened, of the next one.
  func releaseLocks() throws { try forEachOpenEngine { try $0.releaseLocks() } }

  @Sendable func close() throws { try forEachOpenEngine { try $0.storage.store.close() } }

  /// Runs `body` on the first store and, if it has been opened, on the next one, even if the first has failed.
  private func forEachOpenEngine(_ body: (Engine) throws -> Void) throws {
    let outcome = Result { try body(first) }
    if let next = candidate.withLock({ $0 }) { try body(next) }
    try outcome.get()
  }

  /// Returns the engine on which to repeat a call that failed with `error`. Rethrows `error` unless it means that
  /// `first` is sealed and there is a `next` to try.
  private func successor(of engine: Engine, after error: any Error) throws -> Engine {
    guard (error as? ArchiveError)?.kind == .moved, engine === first, let openNext else { throw error }
    if hasFollowed.load(ordering: .acquiring) { return self.engine }
    // Check that `first` really is sealed: the error could have come from another store that a user's closure called.
    guard let id = try first.sealID() else { throw error }
    do {
      let next = try candidate.withLock { candidate in
        let next = try candidate ?? openNext()
        next.expiry.useClock(of: first.expiry)
        candidate = next
        return next
      }
      let hasTakenOver = try next.takeOver(fromSealWithID: id)
      if hasTakenOver {
        hasFollowed.store(true, ordering: .releasing)
        return next
      }
    } catch var failure as ArchiveError {
      // The user's call itself has written nothing, so it must not report `outcomeUnknown` or `conflict`, even if
      // opening the next store did.
      let isTransient = [.storage, .outcomeUnknown, .conflict].contains(failure.kind)
      failure.kind = isTransient ? .storage : .moved
      failure.message = "the store has moved, and the next one cannot be used: " + failure.message
      failure.key = nil
      throw failure
    }
    throw ArchiveError(
      .moved, "the store has moved, but not to the one that next names",
      remedy: "Correct next. If that store is lost, archivectl export --sealed gets this one out.")
  }

  private func sealedValue(forKey key: String) -> StoredValue? {
    let environment = first.storage.environment
    guard nextSealedReadTime.withLock({ $0 }) <= environment.uptime else { return nil }
    do {
      return try first.storage.latest.read(key)
    } catch {
      // The sealed store may have been deleted. This caller gets its conflict, and for ten minutes later callers skip
      // the read, so that they do not wait for an unreachable store.
      nextSealedReadTime.withLock { $0 = environment.uptime + .seconds(600) }
      return nil
    }
  }
}
