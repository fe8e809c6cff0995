import StoreSupport

/// The result of a read, now and after each change to what it read, whichever process or host wrote.
///
/// States may be skipped, never reordered, and the last one always arrives. The sequence ends when its task is
/// cancelled or the store is closed. It throws what the read throws, but waits out five minutes of a failing store.
public struct ArchiveObservation<Element>: AsyncSequence, Sendable {
  /// What a run read, and how the consumer gets its element. That step decodes, so models need not be `Sendable`.
  typealias Run = (reads: ReadSet, element: () throws -> Element)

  let observers: Observers
  let run: @Sendable () throws -> Run

  /// Waits for one state after another.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate var observation: ArchiveObservation?
    fileprivate var membership: Observers.Membership?
    fileprivate var reads: ReadSet?

    /// The next state, or nil at the end.
    public mutating func next(isolation actor: isolated (any Actor)?) async throws -> Element? {
      guard let observation = observation.take() else { return nil }
      let membership = try membership.take() ?? observation.observers.join()
      var damage: (any Error)?
      while let run = try await observation.run(after: reads, within: damage == nil ? nil : .seconds(1)) {
        reads = run.reads
        do {
          let element = try run.element()
          (self.observation, self.membership) = (observation, membership)
          return .some(element)
        } catch let error as ArchiveError where error.kind == .corrupt {
          // Another program may be in the middle of writing the file.
          damage = error
        }
      }
      withExtendedLifetime(membership) {}
      if let damage, !Task.isCancelled { throw damage }
      return nil
    }

    /// The next state, or nil at the end.
    public mutating func next() async throws -> Element? { try await next(isolation: nil) }
  }

  /// Starts observing, with the current state.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(observation: self) }

  /// Nil if the wait ended without a change.
  private nonisolated(nonsending) func run(after reads: ReadSet?, within limit: Duration?) async throws -> Run? {
    let waiter = Waiter<Run?>()
    let watch = Observers.Watch(reads: reads, limit: limit.map { .now + $0 }) {
      waiter.resume(with: .success(try run()))
    } end: { error in
      waiter.resume(
        with: error.flatMap { ($0 as? ArchiveError)?.kind == .closed ? nil : .failure($0) } ?? .success(nil))
    }
    defer { observers.remove(watch) }
    do {
      return try await waiter.wait(start: { observers.add(watch) }, onCancel: waiter.cancel)
    } catch is CancellationError {
      return nil
    }
  }
}

extension Archives {
  /// Runs `read` on a snapshot, and again whenever what it read has changed.
  ///
  /// All closures of one store take turns on one thread, so keep them short.
  public func observe<Element>(_ read: @escaping @Sendable (ArchiveSnapshot) throws -> Element) -> ArchiveObservation<
    Element
  > {
    ArchiveObservation(observers: store.observers) {
      let (snapshot, reads, outcome) = try store.records.withState { state in
        let recorder = Recorder(state)
        let snapshot = ArchiveSnapshot(recorder, of: self)
        guard let outcome = try recorder.unlessVoid({ Result { try snapshot.lending { try read(snapshot) } } }) else {
          throw ArchiveError.staleRead
        }
        return (snapshot, recorder.reads, outcome)
      }
      let result = outcome.flatMap { element in Result { try snapshot.catchUp() }.map { element } }
      if case .failure(let error as ArchiveError) = result, error.kind == .storage { throw error }
      return (reads, result.get)
    }
  }

  /// What `load` gives for a key, now and after each change.
  public func values<Value>(_ type: Value.Type, forKey key: String) -> ArchiveObservation<Value?> {
    observation(of: key) { try decode(type, from: $0, forKey: key) }
  }

  func observation<Element>(of key: String, decode: @escaping @Sendable (StoredValue?) throws -> Element)
    -> ArchiveObservation<Element>
  {
    ArchiveObservation(observers: store.observers) {
      do {
        let stored = try store.screening { try store.read(key) }
        return (ReadSet(key: key.composed, revision: stored?.revision), { try decode(stored) })
      } catch let error as ArchiveError where error.kind != .storage {
        return (ReadSet(damaged: key.composed), { throw error })
      }
    }
  }
}

extension ArchiveCollection {
  /// What `load` gives for a key, now and after each change.
  public func values(forKey key: String) -> ArchiveObservation<Value?> {
    archives.values(type, forKey: prefix + key)
  }
}
