import Observation

/// The entries of a query, for a user interface. They follow the store, whichever process writes.
///
///     let list = ObservedQuery(articles.query(byDay).reversed().limit(50))
///     list.query = articles.query(byWord, prefix: typed).limit(50)
///
/// It reads on a storage thread and decodes on the main actor. After a write, it decodes only the records that have changed.
@MainActor @Observable
public final class ObservedQuery<Value> {
  /// The records, in order. After ``query`` is replaced, these stay until its own arrive.
  public private(set) var entries: [ArchiveEntry<Value>] = []
  /// Whether ``entries`` are those of the current query.
  public private(set) var isLoaded = false
  /// Why the query cannot be read. It is tried again each second, unless the store is closed or the query has a mistake.
  ///
  /// Once entries are shown, a failing disk or server is first waited out for five minutes, as by any observer.
  public private(set) var error: (any Error)?

  /// What to show. Once it is replaced, no result of the earlier one arrives.
  public var query: ArchiveQuery<Value> {
    didSet {
      isLoaded = false
      error = nil
      follow()
    }
  }

  @ObservationIgnored private var shown: [QueryMatch] = []
  @ObservationIgnored private var follower: Task<Void, Never>?

  /// Starts to follow a query. That ends when this object is released, or the store is closed.
  public init(_ query: ArchiveQuery<Value>) {
    self.query = query
    follow()
  }

  deinit { follower?.cancel() }

  private func follow() {
    follower?.cancel()
    do {
      _ = try query.checked()
    } catch {
      return show(error)
    }
    follower = Task { [weak self, query] in
      repeat {
        do {
          try await query.followMatches { matches in
            if !Task.isCancelled { self?.show(matches) }
          }
        } catch {
          guard !Task.isCancelled else { return }
          if !error.isSuspension { self?.show(error) }
          if (error as? ArchiveError)?.kind == .closed { return }
        }
      } while (try? await Task.sleep(for: .seconds(1))) != nil
    }
  }

  /// Setting a property redraws the views that read it, so only what has changed is set.
  private func show(_ matches: [QueryMatch]) {
    if !isLoaded || !matches.elementsEqual(shown, by: { $0.model === $1.model }) {
      shown = matches
      entries = query.entries(of: matches)
    }
    if !isLoaded { isLoaded = true }
    if error != nil { error = nil }
  }

  private func show(_ failure: any Error) {
    if !isLoaded, !entries.isEmpty { entries = [] }
    error = failure
  }
}

extension ArchiveQuery {
  /// Passes on the matches now, and after each change to what they were read from. An unchanged record keeps its model.
  ///
  /// It ends only with an error, such as that of a cancelled task or a closed store.
  fileprivate nonisolated(nonsending) func followMatches(_ show: ([QueryMatch]) -> Void) async throws {
    let membership = try store.observers.join()
    defer { withExtendedLifetime(membership) {} }
    let cache = EvaluationCache()
    var throttle = UpdateThrottle()
    var lastRun: Watch.LastRun?
    while true {
      let measured = try await store.observers.waitToRead(after: lastRun)
      let start = store.runtime.environment.uptime
      let (matches, reads) = try await recordingMatches(with: cache).run()
      lastRun = measured(reads)
      cache.removeUnused()
      show(matches)
      try await Task.sleep(for: throttle.pause(afterUpdateFrom: start, to: store.runtime.environment.uptime))
    }
  }

  private func recordingMatches(with cache: EvaluationCache) -> Call<([QueryMatch], ReadSet), ([QueryMatch], ReadSet)> {
    store.call(.list) { store in
      try store.admitting { engine in
        try engine.readingIndexed { state, catchUp in
          let recorder = Recorder(state, keepingRevisionsUpTo: 0)
          let reader = QueryReader(recorder, catchUp: catchUp, didSkip: store.operations.reportSkipped)
          reader.cache = cache
          let matches = try recorder.unlessStale { try loadMatches(from: reader) }
          return (matches, recorder.reads)
        }
      }
    }
  }
}
