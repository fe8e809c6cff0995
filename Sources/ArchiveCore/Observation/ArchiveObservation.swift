import StoreSupport

/// An asynchronous sequence that yields the result of a read, first for the store's current state and then after each
/// change to the data that was read.
///
/// It sees changes from any process or host. Intermediate states may be skipped, but states are never reordered, and
/// the latest one always arrives.
///
/// The sequence ends when its task is cancelled or the store is closed. It throws whatever the read throws. Once a
/// first result has arrived, a `storage` error is thrown only after the store has been failing for five minutes.
public struct ArchiveObservation<Element>: AsyncSequence, Sendable {
  /// The outcome of running the read: what it read, and a closure that produces the element. That closure runs on the
  /// consumer's task and may decode, so models need not be `Sendable`.
  typealias Run = (reads: ReadSet, element: () throws -> Element)
  private typealias Next = (run: Watch.LastRun, element: () throws -> Element)

  let scheduler: ObserverScheduler
  let run: @Sendable () throws -> Run

  /// An iterator that suspends until the observed data changes.
  public struct AsyncIterator: AsyncIteratorProtocol {
    fileprivate var observation: ArchiveObservation?
    fileprivate var membership: ObserverScheduler.Membership?
    fileprivate var lastRun: Watch.LastRun?

    /// Returns the first result, or waits for a change and returns the next one.
    ///
    /// - Returns: The result, or nil if the task was cancelled or the store was closed while it waited.
    /// - Throws: Whatever the read throws, or `closed` if the store was closed before the first call. A `corrupt` error
    ///   is thrown only if the data does not change again within a second. An error ends the sequence.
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
          // Another program may be halfway through writing the file, so wait a second for a further change.
          damage = error
        }
      }
      withExtendedLifetime(membership) {}
      if let damage, !Task.isCancelled { throw damage }
      return nil
    }

    /// Returns the first result, or waits for a change and returns the next one, without inheriting an actor's
    /// isolation.
    ///
    /// - Returns: The result, or nil if the task was cancelled or the store was closed while it waited.
    /// - Throws: Whatever the read throws, or `closed` if the store was closed before the first call.
    public mutating func next() async throws -> Element? { try await next(isolation: nil) }
  }

  /// Returns an iterator whose first element is the result for the store's current state. Nothing is read until then.
  public func makeAsyncIterator() -> AsyncIterator { AsyncIterator(observation: self) }

  /// Waits until the reads of `lastRun` are stale, and runs the read again. Returns nil if the wait ended without a
  /// change.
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
  /// Returns a sequence of the results of `read`, which runs on a snapshot and again whenever the data that it read
  /// changes.
  ///
  /// `read` runs on a background thread once you iterate, and the sequence throws whatever it throws. A slow or failing
  /// observer does not delay the others.
  ///
  /// - Complexity: While the sequence is awaited, the keys and ranges that `read` used are read again after commits,
  ///   and periodically, to see whether they have changed.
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

  /// Returns a sequence of the value under a key, as `load` returns it: first the current one, then after each change.
  ///
  /// Values are decoded on the iterating task. The sequence throws the errors of `load`.
  ///
  /// - Complexity: While the sequence is awaited, the key is read again after commits and periodically. It is decoded
  ///   only when it has changed.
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

  /// Runs `read`, and returns its outcome with what it has read. A `storage` error is thrown instead of returned, so
  /// that the scheduler can retry, since the failure may be temporary.
  private func record<Element>(
    in state: any StoreSnapshot, catchUp: IndexCatchUp, _ read: (ArchiveSnapshot) throws -> Element
  ) throws -> (ReadSet, Result<Element, any Error>) {
    // Record digests of the values instead of revisions. Saving an identical value then counts as no change, even if
    // encryption has given it different stored bytes.
    let recorder = Recorder(state, keepingRevisionsUpTo: 0)
    let snapshot = ArchiveSnapshot(recorder, of: self, catchUp: catchUp)
    let outcome = try recorder.unlessStale { Result { try snapshot.lending { try read(snapshot) } } }
    if case .failure(let error as ArchiveError) = outcome, error.kind == .storage || error.isSuspension { throw error }
    return (recorder.reads, outcome)
  }
}

extension ArchiveCollection {
  /// Returns a sequence of the value under a key of the collection: first the current one, then after each change.
  ///
  /// Values are decoded on the iterating task. The sequence throws the errors of `load`.
  ///
  /// - Complexity: While the sequence is awaited, the key is read again after commits and periodically. It is decoded
  ///   only when it has changed.
  public func values(forKey key: String) -> ArchiveObservation<Value?> {
    // With the prefix, an empty key would pass as valid. Without it, the sequence throws `invalidKey`.
    archives.values(type, forKey: key.isEmpty ? key : prefix + key)
  }
}
