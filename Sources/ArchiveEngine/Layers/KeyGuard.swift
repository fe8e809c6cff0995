import StoreSupport

/// Decides whether a handle may write to an encrypted store, and with which encryption key.
///
/// It goes by the store's `KeyList`, whose revision each commit normally has as a condition. A store from release 1.1,
/// or one that cannot keep reserved records, has no list, so its values are searched for the keys that they use.
final class KeyGuard: Sendable {
  /// Permission for one commit: the key to encrypt with, and what the commit must check and store.
  struct Permit {
    let keyID: String
    /// Whether the store is known to use a key already. If not, the store gets a `KeyList` only along with its first
    /// encrypted value, because that list locks out plaintext writers permanently.
    let isStoreEncrypted: Bool
    /// The condition that the `KeyList` is unchanged.
    var conditions: [StoreBatch.Condition] = []
    /// The new content of the `KeyList`, if it has to change. Writing it takes the store's exclusive write.
    var newList: Data?
  }

  private struct StoredList {
    var list = KeyList()
    var revision: Revision?
    /// Whether a lower layer refused to read the `KeyList`. There is then no revision to use as a condition.
    var isUnreadable = false
  }

  private struct Search {
    let keyIDs: [String]
    let listRevision: Revision?
    let outcome: Result<String?, ArchiveError>
  }

  private struct State {
    var keepsList: Bool
    var known: StoredList?
    /// The cached result of `keyInUse`. A search can read the whole store, so it is not repeated for each write.
    var lastSearch: Search?
  }

  let transform: any ConfidentialTransform
  private let state: Monitor<State>

  init(_ transform: any ConfidentialTransform, keepsList: Bool) {
    self.transform = transform
    state = Monitor(State(keepsList: keepsList))
  }

  var keepsList: Bool { state.withLock { $0.keepsList } }

  /// Stops using a `KeyList`. Call this if the backend turns out not to let this user create reserved records.
  func stopKeepingList() { state.withLock { $0.keepsList = false } }

  /// Makes the next permit read the `KeyList` again.
  func forgetList() { state.withLock { $0.known = nil } }

  /// Returns the permit for one commit. Throws `unknownKey` if the store uses encryption keys and the handle has none
  /// of them.
  func permit(in store: any StoreSnapshot, retiringOtherKeys: Bool = false) throws -> Permit {
    do {
      return try decide(in: store, retiringOtherKeys: retiringOtherKeys)
    } catch let error as ArchiveError where error.kind == .unknownKey {
      // The cached list may be out of date, so read it again before refusing.
      forgetList()
      return try decide(in: store, retiringOtherKeys: retiringOtherKeys)
    }
  }

  private func decide(in store: any StoreSnapshot, retiringOtherKeys: Bool) throws -> Permit {
    let keyIDs = try transform.keyIDs()
    guard let firstID = keyIDs.first else { throw ArchiveError(.configuration, "no encryption key was given") }
    let stored = try storedList(in: store)
    var list = stored.list
    if !keyIDs.contains(where: list.active.contains) {
      if let found = try keyInUse(among: keyIDs, in: store, beside: stored) { list.add(found) }
    }
    let isEncrypted = !list.active.isEmpty
    if retiringOtherKeys { list.retireAll(except: firstID) }
    guard let keyID = keyIDs.first(where: { !list.retired.contains($0) }) else {
      throw Self.refusal(of: keyIDs, by: list)
    }
    list.add(keyID)
    var permit = Permit(keyID: keyID, isStoreEncrypted: isEncrypted)
    guard keepsList else { return permit }
    if list != stored.list || retiringOtherKeys { permit.newList = try list.encoded() }
    if !stored.isUnreadable { permit.conditions = [.init(key: KeyList.key, revision: stored.revision)] }
    return permit
  }

  private func storedList(in store: any StoreSnapshot) throws -> StoredList {
    guard keepsList else { return StoredList() }
    if let known = state.withLock({ $0.known }) { return known }
    let record: StoredValue?
    do {
      record = try store.read(KeyList.key)
    } catch let error as ArchiveError where error.isAboutValue {
      return StoredList(isUnreadable: true)
    }
    let stored = StoredList(list: record.flatMap { KeyList($0.data) } ?? KeyList(), revision: record?.revision)
    state.withLock { $0.known = stored }
    return stored
  }

  /// Returns one of `keyIDs` that a stored value is encrypted with, or nil if nothing shows that the store uses any
  /// key. Throws if the store uses only other keys.
  private func keyInUse(among keyIDs: [String], in store: any StoreSnapshot, beside stored: StoredList) throws
    -> String?
  {
    if let last = state.withLock({ $0.lastSearch }), last.keyIDs == keyIDs, last.listRevision == stored.revision {
      return try last.outcome.get()
    }
    var outcome = try searchValues(for: keyIDs, in: store)
    if case .success(nil) = outcome, !stored.list.active.isEmpty {
      outcome = .failure(Self.refusal(of: keyIDs, by: stored.list))
    }
    if case .success(nil) = outcome, stored.isUnreadable, try !store.keys(in: KeyScan(limit: 1)).isEmpty {
      throw ArchiveError(
        .configuration, "the layers after encrypted+ cannot read this store's list of keys",
        remedy: "Name the layers with which the store was written, in the same order.")
    }
    state.withLock { $0.lastSearch = Search(keyIDs: keyIDs, listRevision: stored.revision, outcome: outcome) }
    return try outcome.get()
  }

  /// Reads values until one needs an encryption key in `keyIDs`, and returns that key's id. If no value does, the
  /// result is a failure if some value needs another key, and otherwise nil.
  private func searchValues(for keyIDs: [String], in store: any StoreSnapshot) throws -> Result<String?, ArchiveError> {
    var outcome = Result<String?, ArchiveError>.success(nil)
    var cursor = Cursor(KeyScan())
    while let keys = try cursor.nextKeys(in: store, atMost: 1000) {
      for key in keys {
        do {
          guard let data = try store.read(key)?.data, let needed = transform.keyID(of: data) else { continue }
          if keyIDs.contains(needed) { return .success(needed) }
          // The unknown id may be another key's, or a damaged id of ours. Only decoding tells the two apart.
          if case .success = outcome { _ = try transform.decode(data, forKey: key) }
        } catch let error as ArchiveError where error.isAboutValue {
          if error.kind == .unknownKey { outcome = .failure(error) }
        }
      }
    }
    return outcome
  }

  private static func refusal(of keyIDs: [String], by list: KeyList) -> ArchiveError {
    let needed = list.active.joined(separator: " or ")
    return ArchiveError(
      .unknownKey, "writing to this store needs key \(needed), and those at hand are \(keyIDs.joined(separator: ", "))",
      remedy: "Add that key, or check that these are the store's keys.")
  }
}
