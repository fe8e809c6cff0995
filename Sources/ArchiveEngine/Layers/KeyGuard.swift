import StoreSupport

/// Decides whether a handle may write to an encrypted store, and under which key.
///
/// The store's ``KeyList`` decides, and every commit depends on that record. Where a store has none, because it is from
/// release 1.1 or cannot keep reserved records, its values show which keys it has.
final class KeyGuard: Sendable {
  /// What one commit has to do.
  struct Permit {
    let keyID: String
    /// The list keeps plain writers out for good. So a store without encrypted values gets it only with its first one.
    let isStoreEncrypted: Bool
    /// What the commit depends on.
    var conditions: [StoreBatch.Condition] = []
    /// Set if the list has to change, which takes the store's lock.
    var newList: Data?
  }

  private struct StoredList {
    var list = KeyList()
    var revision: Revision?
    /// A record that a layer below refuses to read has no revision to depend on.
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
    /// A search can read the whole store, so it is not repeated for each write.
    var lastSearch: Search?
  }

  let transform: any ConfidentialTransform
  private let state: Monitor<State>

  init(_ transform: any ConfidentialTransform, keepsList: Bool) {
    self.transform = transform
    state = Monitor(State(keepsList: keepsList))
  }

  var keepsList: Bool { state.withLock { $0.keepsList } }

  /// For a backend that turns out to refuse reserved records to this user.
  func stopKeepingList() { state.withLock { $0.keepsList = false } }

  /// Makes the next permit read the list again.
  func forgetList() { state.withLock { $0.known = nil } }

  /// Throws `unknownKey` unless the handle has one of the store's keys.
  func permit(in store: any StoreSnapshot, retiringOtherKeys: Bool = false) throws -> Permit {
    do {
      return try decide(in: store, retiringOtherKeys: retiringOtherKeys)
    } catch let error as ArchiveError where error.kind == .unknownKey {
      // The store may have got other keys since its list was read.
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

  /// One of `keyIDs` that a value needs. Nil if nothing shows that the store has any key.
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

  /// Stops at the first value that needs one of `keyIDs`. Fails if there is none, and some value needs another key.
  private func searchValues(for keyIDs: [String], in store: any StoreSnapshot) throws -> Result<String?, ArchiveError> {
    var outcome = Result<String?, ArchiveError>.success(nil)
    var cursor = Cursor(KeyScan())
    while let keys = try cursor.nextKeys(in: store, atMost: 1000) {
      for key in keys {
        do {
          guard let data = try store.read(key)?.data, let needed = transform.keyID(of: data) else { continue }
          if keyIDs.contains(needed) { return .success(needed) }
          // Only the transform can tell another key from a damaged name of ours.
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
