extension Engine {
  /// Gives a normalised key's value a new deadline, or none. False if there is no value.
  package func touch(_ key: String, expiresIn lifetime: Duration?) throws -> Bool {
    try Retry(on: storage, key: key, takesLock: true).run { retry in
      let isPresumed = retry.attempt == 1 && retry.memory?.presumeLastLoad(ofKey: key) == true
      let run = try runTransaction(in: retry) { try $0.touch(key, expiresIn: lifetime) }
      // No commit would confirm that the value has expired. Another program may have renewed it.
      if isPresumed, !run.result { throw StaleRead() }
      if run.result { try apply(run.write, given: run.reads, under: retry.lock) }
      return run.result
    }
  }
}
