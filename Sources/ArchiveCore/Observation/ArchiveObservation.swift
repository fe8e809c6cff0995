import StoreSupport

/// The result of a read, now and after each change to what it read, whichever process or host wrote.
///
/// States may be skipped, never reordered, and the last one always arrives. The sequence ends when its task is
/// cancelled or the store is closed. It throws what the read throws, but waits out five minutes of a failing store.
public struct ArchiveObservation<Element>: AsyncSequence, Sendable {
  /// What a run read, and how the consumer gets its element. That step decodes, so models need not be `Sendable`.
  typealias Run = (reads: ReadSet, element: () throws -> Element)
  private typealias Next = (run: Watch.LastRun, element: () throws -> Element)

  let scheduler: ObserverScheduler
  let run: @Sendable () throws -> Run

  /// Waits for one state after another.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate var observation: ArchiveObservation?
    fileprivate var membership: ObserverScheduler.Membership?
    fileprivate var lastRun: Watch.LastRun?

    /// The next state, or nil at the end.
    public mutating func next(isolation actor: isolated (any Actor)?) async throws -> Element? {
      guard let observation = observation.take() else { return nil }
      let membership = try membership.take() ?? observation.scheduler.join()
      var damage: (any Error)?
      while let next = try await observation.next(after: lastRun, within: damage == nil ? nil : .seconds(1)) {
        lastRun = next.run
        do {
          let element = try next.element()
          self.observation = observation
          self.membership = membership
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
  private nonisolated(nonsending) func next(after lastRun: Watch.LastRun?, within limit: Duration?) async throws
    -> Next?
  {
    try await scheduler.waitForChange(after: lastRun, within: limit) { measured in
      let (reads, element) = try run()
      return (measured(reads), element)
    }
  }
}

extension Archives {
  /// Runs `read` on a snapshot, and again whenever what it read has changed.
  ///
  /// It runs on a background thread. One that is slow or fails holds up no other observer.
  public func observe<Element>(_ read: @escaping @Sendable (ArchiveSnapshot) throws -> Element) -> ArchiveObservation<
    Element
  > {
    ArchiveObservation(scheduler: store.observers) {
      let (reads, outcome) = try store.follower.run { engine in
        try engine.readingIndexed { state, catchUp in try record(in: state, catchUp: catchUp, read) }
      }
      return (reads, outcome.get)
    }
  }

  /// What `load` gives for a key, now and after each change.
  public func values<Value>(_ type: Value.Type, forKey key: String) -> ArchiveObservation<Value?> {
    observation(of: key) { try decode(type, from: $0, forKey: key) }
  }

  func observation<Element>(of key: String, decode: @escaping @Sendable (StoredValue?) throws -> Element)
    -> ArchiveObservation<Element>
  {
    ArchiveObservation(scheduler: store.observers) {
      let (reads, outcome) = try store.follower.run { engine in
        try Retry(on: engine.storage).run { _ in
          let catchUp = IndexCatchUp(engine, interrupts: false)
          return try engine.withLatest { try record(in: $0, catchUp: catchUp) { try $0.read(key) } }
        }
      }
      return (reads, { try decode(outcome.get()) })
    }
  }

  /// A failure of the store throws, since it may pass. Any other error is the outcome of the read.
  private func record<Element>(
    in state: any StoreSnapshot, catchUp: IndexCatchUp, _ read: (ArchiveSnapshot) throws -> Element
  ) throws -> (ReadSet, Result<Element, any Error>) {
    // With no revisions, a value that is stored again as it was is no change, even if it was encrypted anew.
    let recorder = Recorder(state, keepingRevisionsUpTo: 0)
    let snapshot = ArchiveSnapshot(recorder, of: self, catchUp: catchUp)
    let outcome = try recorder.unlessStale { Result { try snapshot.lending { try read(snapshot) } } }
    if case .failure(let error as ArchiveError) = outcome, error.kind == .storage || error.isSuspension { throw error }
    return (recorder.reads, outcome)
  }
}

extension ArchiveCollection {
  /// What `load` gives for a key, now and after each change.
  public func values(forKey key: String) -> ArchiveObservation<Value?> {
    archives.values(type, forKey: prefix + key)
  }
}
