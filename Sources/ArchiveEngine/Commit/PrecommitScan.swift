/// A look at the store with the app's code, which no plan may run. A maintainer throws it to get notes on its changes.
///
/// The write is then tried again with those notes, and depends on all that the scan has read.
struct PrecommitScan: Error {
  /// `state` has the hidden values too.
  let run: @Sendable (_ state: any StoreSnapshot, _ changes: inout [Change]) throws -> Void
}

extension Engine {
  /// What the caller had read before the scan no longer holds, so only the caller can try again.
  private struct StaleCaller: Error {}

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
