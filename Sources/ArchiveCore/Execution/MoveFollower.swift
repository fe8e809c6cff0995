import StoreSupport
import Synchronization

/// The engine that a handle's calls go to: that of its URL, and once that store is sealed, that of `next`.
final class MoveFollower: Sendable {
  /// It stays open after a move, since calls may still be running on it.
  let first: Engine
  /// Nil without `next`.
  private let openNext: (@Sendable () throws -> Engine)?
  /// The store that `next` names. It is opened when the seal is met, and may turn out to be the wrong one.
  private let candidate = Monitor<Engine?>(nil)
  /// Set once it has turned out to be the right one.
  private let hasFollowed = Atomic(false)
  /// The uptime until which the sealed store is left alone, after a read of it has failed.
  private let endOfRest = Monitor(Duration.zero)

  init(_ first: Engine, openNext: (@Sendable () throws -> Engine)? = nil) {
    self.first = first
    self.openNext = openNext
  }

  /// Take it once for each call. Reads, locks and retries belong to one engine.
  @inline(__always)
  var engine: Engine { hasFollowed.load(ordering: .acquiring) ? candidate.withLock { $0 } ?? first : first }

  var hasNext: Bool { openNext != nil }

  /// Runs `work`, and runs it again at the next store if it meets the seal. It has written nothing then.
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

  /// A program can hold a revision from before the move, and the next store has revisions of its own.
  ///
  /// This replaces those whose values are still the same there. It gives nil if there is no such condition.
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
  func releaseLocks() throws {
    let outcome = Result(catching: first.releaseLocks)
    try candidate.withLock { $0 }?.releaseLocks()
    try outcome.get()
  }

  @Sendable func close() throws {
    let outcome = Result(catching: first.storage.store.close)
    try candidate.withLock { $0 }?.storage.store.close()
    try outcome.get()
  }

  /// Throws `error` again unless it comes from a seal that can be followed.
  private func successor(of engine: Engine, after error: any Error) throws -> Engine {
    guard (error as? ArchiveError)?.kind == .moved, engine === first, let openNext else { throw error }
    if hasFollowed.load(ordering: .acquiring) { return self.engine }
    // The error may also be that of another store, which a closure has used.
    guard let id = try first.sealID() else { throw error }
    do {
      let next = try candidate.withLock { candidate in
        let next = try candidate ?? openNext()
        next.expiry.useClock(of: first.expiry)
        candidate = next
        return next
      }
      if try next.takeOver(fromSealWithID: id) {
        hasFollowed.store(true, ordering: .releasing)
        return next
      }
    } catch var failure as ArchiveError {
      // Whatever became of the attempt to open the next store, the call itself has not been made.
      let mayPass = [.storage, .outcomeUnknown, .conflict].contains(failure.kind)
      failure.kind = mayPass ? .storage : .moved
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
    guard endOfRest.withLock({ $0 }) <= environment.uptime else { return nil }
    do {
      return try first.storage.latest.read(key)
    } catch {
      // The sealed store may be gone. The caller then gets its conflict, and the next ones do not wait for that store.
      endOfRest.withLock { $0 = environment.uptime + .seconds(600) }
      return nil
    }
  }
}
