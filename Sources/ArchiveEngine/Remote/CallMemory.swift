/// What one call has learnt about a remote store, so that its commit and its next attempt need not ask again.
///
/// `@unchecked Sendable` is safe because one call uses it, and passes it from thread to thread without sharing it.
final class CallMemory: @unchecked Sendable {
  typealias Values = [String: StoredValue?]

  let handle: HandleMemory
  /// What some keys held when the call saw them last.
  private(set) var values: Values = [:]
  /// All that the call's refused batches have written and checked. Nil before the first.
  private(set) var footprint: StoreBatch?
  /// Whether a plan may take the records that are not known here for absent.
  private(set) var mayGuess = true
  /// The uptimes at which the call has sent its batches.
  var sendTimes: [Duration] = []
  /// Whether `values` are of one state that the store had during this call.
  private var areCurrent = false
  private var bytesLeft = 1 << 20

  private static var maxRefreshedKeys: Int { 500 }

  init(of handle: HandleMemory) { self.handle = handle }

  /// The values if they are of one state, for one attempt to start from.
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

  /// Starts from the handle's last load of a key, as if that were current. False if there was none.
  ///
  /// It is only for work that never looks at the value, and whose answer a commit confirms.
  func presumeLastLoad(ofKey key: String) -> Bool {
    guard let load = handle.takeLoad(ofKey: key), let catalog = handle[record: Catalog.key] else { return false }
    values = [
      key: StoredValue(Data(), revision: load.revision), Summary.family[key]: load.summary, Catalog.key: catalog,
    ]
    areCurrent = true
    return true
  }

  /// Reads the footprint's records and small values again, from a state in which they are reserved.
  func refresh(from state: any StoreSnapshot) throws {
    let keys = (footprint?.conditions ?? []).map(\.key).filter { ReservedKey.isPacked($0) || values[$0] != nil }
    guard keys.count <= Self.maxRefreshedKeys else { return forget() }
    let items = try state.readEach(keys)
    guard items.allSatisfy(\.isReadable) else { return forget() }
    noteCurrent(Dictionary(uniqueKeysWithValues: items.map { ($0.key, $0.soundValue) }))
  }

  /// `failed` is nil if the store has not said why.
  func noteRefusal(of batch: StoreBatch, _ failed: FailedConditions?) {
    widenFootprint(by: batch)
    guard let failed else { return forget() }
    let failedKeys = Set(failed.keys)
    var current = failed.values
    for condition in batch.conditions where !failedKeys.contains(condition.key) {
      if condition.revision == nil {
        current[condition.key] = .some(nil)
      } else if let value = values[condition.key], value?.revision == condition.revision {
        current[condition.key] = .some(value)
      }
    }
    // Guessing again at a record that has not come back would fail again.
    if failedKeys.contains(where: { ReservedKey.contains($0) && current[$0] == nil }) { mayGuess = false }
    noteCurrent(current)
  }

  /// For when something here has proved wrong, and it is not known what.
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
