extension Engine {
  /// Replaces the deadline of a key's value, or clears it if `lifetime` is nil. Returns false if the key has no value.
  /// The key must be normalised.
  package func touch(_ key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try Retry(on: storage, key: key, takesLock: true).run { retry in
      let isPresumed = retry.attempt == 1 && retry.memory?.presumeLastLoad(ofKey: key) == true
      let run = try runTransaction(in: retry) { try $0.touch(key, expiresIn: lifetime) }
      // The load that `HandleMemory` remembers says that the value has expired, but another program may have renewed it
      // since. No commit follows that would notice a renewal, so try again with a real read.
      if isPresumed, !run.result { throw StaleRead() }
      if run.result { try apply(run.write, given: run.reads, under: retry.lock) }
      return run.result
    }
  }
}
