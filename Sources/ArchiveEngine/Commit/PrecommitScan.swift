/// Thrown by a `Maintainer` that needs to examine the store with the app's code, which must not run inside a commit's
/// plan closure.
///
/// The engine calls `run` outside the commit, and `run` attaches its findings to the changes, in `Change.notes`. The
/// write is then retried with those findings, and depends on everything that the scan has read.
struct PrecommitScan: Error {
  /// Examines `state`, which includes expired values, and adds its findings to the `notes` of `changes`.
  let run: @Sendable (_ state: any StoreSnapshot, _ changes: inout [Change]) throws -> Void
}

extension Engine {
  /// Something that the caller read before the scan has changed, so the caller has to retry, and not this loop.
  private struct StaleCaller: Error {}

  /// Runs `scan`, and commits `write` with the scan's findings. The scan and the commit are repeated if the scan's
  /// reads become stale, or if a `Maintainer` asks for a further scan. Throws `StaleRead` if `reads` are out of date.
  func commit(_ write: Write, after scan: PrecommitScan, given reads: ReadSet, under callersLock: WriteLock?) throws {
    var scans = [scan]
    do {
      try Retry(on: storage, key: write.onlyKey, takesLock: true).run { retry in
        let lock = retry.attempt == 1 ? callersLock : retry.lock
        defer { lock?.release() }
        var (scanned, allReads) = try run(scans, on: write, under: lock)
        allReads.add(reads)
        allReads.memory = retry.memory
        do {
          try commit(scanned, given: allReads, under: lock)
        } catch let further as PrecommitScan {
          scans.append(further)
          throw StaleRead()
        } catch is StaleRead {
          throw try storage.holds(reads) ? StaleRead() : StaleCaller()
        }
      }
    } catch is StaleCaller {
      throw StaleRead()
    }
  }

  private func run(_ scans: [PrecommitScan], on write: Write, under lock: WriteLock?) throws -> (Write, ReadSet) {
    try storage.withOneState(under: lock) { state in
      var scanned = write
      let recorder = storage.recorder(of: state)
      try recorder.unlessStale {
        for scan in scans { try scan.run(recorder, &scanned.changes) }
      }
      return (scanned, recorder.reads)
    }
  }
}
