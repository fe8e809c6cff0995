/// What one call has learnt about a remote store, so that its commit and its next attempt need not ask again.
///
/// `@unchecked Sendable` is safe because one call uses it, and passes it from thread to thread without sharing it.
final class CallMemory: @unchecked Sendable {
  typealias Values = [String: StoredValue?]

  let handle: HandleMemory
  /// Maps each key to the value that the call last saw. A stored nil means that the key was absent.
  private(set) var values: Values = [:]
  /// The union of everything that the call's refused batches have written or checked, which is what a retry reserves.
  /// Nil until a batch is refused.
  private(set) var footprint: StoreBatch?
  /// Whether a commit's plan closure may still guess the reserved records that are not in `values`. See
  /// `GuessingState`.
  private(set) var mayGuess = true
  /// The uptime at which each of the call's batches was sent.
  var sendTimes: [Duration] = []
  /// Whether `values` all come from a single state that the store had during this call.
  private var areCurrent = false
  private var bytesLeft = 1 << 20

  private static var maxRefreshedKeys: Int { 500 }

  init(of handle: HandleMemory) { self.handle = handle }

  /// Returns `values` for the next attempt to start from, if they come from a single state, and otherwise nothing. Only
  /// one attempt gets them.
  func takeCurrentValues() -> Values { exchange(&areCurrent, with: false) ? values : [:] }

  func note(_ value: StoredValue?, forKey key: String) {
    handle.note(value, forKey: key)
    areCurrent = false
    let size = key.utf8.count + (value?.data.count ?? 0)
    guard size <= bytesLeft else {
      values.removeValue(forKey: key)
      return
    }
    bytesLeft -= size
    values[key] = .some(value)
  }

  /// Seeds `values` from the handle's last load of `key`, as if that were current. Returns false if the handle does not
  /// remember that load and the catalog.
  ///
  /// The value's bytes are not remembered. So use this only for work that never looks at them, and whose result a
  /// commit confirms.
  func presumeLastLoad(ofKey key: String) -> Bool {
    guard let load = handle.takeLoad(ofKey: key), let catalog = handle[record: Catalog.key] else { return false }
    values = [
      key: StoredValue(Data(), revision: load.revision), Summary.family[key]: load.summary, Catalog.key: catalog,
    ]
    areCurrent = true
    return true
  }

  /// Reads again those keys in the conditions of `footprint` that are packed records or are in `values`. The caller has
  /// locked them in `state`. If there are too many such keys, or one is unreadable, this forgets everything instead.
  func refresh(from state: any StoreSnapshot) throws {
    let keys = (footprint?.conditions ?? []).map(\.key).filter { ReservedKey.isPacked($0) || values[$0] != nil }
    guard keys.count <= Self.maxRefreshedKeys else {
      forget()
      return
    }
    let items = try state.readEach(keys)
    guard items.allSatisfy(\.isReadable) else {
      forget()
      return
    }
    noteCurrent(Dictionary(uniqueKeysWithValues: items.map { ($0.key, $0.soundValue) }))
  }

  /// Learns from a refused batch: the store has sent current values for failed conditions, and the other conditions
  /// held. `failed` is nil if the store gave no details.
  func noteRefusal(of batch: StoreBatch, _ failed: FailedConditions?) {
    widenFootprint(by: batch)
    guard let failed else {
      forget()
      return
    }
    let failedKeys = Set(failed.keys)
    var current = failed.values
    for condition in batch.conditions where !failedKeys.contains(condition.key) {
      if condition.revision == nil {
        current[condition.key] = .some(nil)
      } else if let value = values[condition.key], value?.revision == condition.revision {
        current[condition.key] = .some(value)
      }
    }
    // If the store did not send back the value of a reserved record whose condition failed, the same guess would fail
    // again.
    if failedKeys.contains(where: { ReservedKey.contains($0) && current[$0] == nil }) { mayGuess = false }
    noteCurrent(current)
  }

  /// Drops all values and stops guessing. Call this when something remembered may be wrong, and it is not known what.
  func forget() {
    values = [:]
    areCurrent = false
    mayGuess = false
  }

  private func noteCurrent(_ current: Values) {
    for (key, value) in current { handle.note(value, forKey: key) }
    values = current
    areCurrent = true
  }

  private func widenFootprint(by batch: StoreBatch) {
    let earlier = footprint ?? StoreBatch()
    var written = Set<String>()
    var checked = Set<String>()
    var listed = Set<KeyScan>()
    var wider = StoreBatch(
      changes: (batch.changes + earlier.changes).filter { written.insert($0.key).inserted },
      conditions: (batch.conditions + earlier.conditions).filter { checked.insert($0.key).inserted })
    wider.ranges = (batch.ranges + earlier.ranges).filter { listed.insert($0.scan).inserted }
    footprint = wider
  }
}
