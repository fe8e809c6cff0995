import Observation

/// An observable list of a query's results for a user interface, which stays up to date whichever process writes.
///
///     let list = ObservedQuery(articles.query(byDay).reversed().limit(50))
///     list.query = articles.query(byWord, prefix: typed).limit(50)
///
/// It reads on a background thread and decodes on the main actor. After a write, it decodes only the records that have
/// changed.
@MainActor @Observable
public final class ObservedQuery<Value> {
  /// The query's results, in order. After ``query`` is replaced, the old results stay until the new ones arrive.
  public private(set) var entries: [ArchiveEntry<Value>] = []
  /// Whether ``entries`` holds results of the current query.
  public private(set) var isLoaded = false
  /// The error that keeps the query from being read, or nil if there is none.
  ///
  /// The query is retried every second, unless the store is closed or the query itself is invalid. Once results have
  /// been shown, a failing disk or server may take five minutes to be reported, as with any observation.
  public private(set) var error: (any Error)?

  /// The query whose results to show. After you replace it, no further results of the old query arrive.
  public var query: ArchiveQuery<Value> {
    didSet {
      isLoaded = false
      error = nil
      follow()
    }
  }

  @ObservationIgnored private var shown: [QueryMatch] = []
  @ObservationIgnored private var follower: Task<Void, Never>?

  /// Creates the list and starts loading it in the background.
  ///
  /// It follows the store until this object is released or the store is closed.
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
      show(error)
      return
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

  /// Publishes new results. Setting an observed property redraws the views that read it, so this sets only those that
  /// have changed.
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
  /// Calls `show` with the query's matches, and again after each change to the data that they were read from. A record
  /// that has not changed keeps the same model object.
  ///
  /// This ends only by throwing, for example when the task is cancelled or the store is closed.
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
