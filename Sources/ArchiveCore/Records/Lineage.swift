/// What the front has to know about the backend and the layers that make up a store.
struct Lineage: Sendable {
  /// The backend and then each layer, with what the store can do up to there.
  private var strata: [(name: String, capabilities: StoreCapabilities)] = []
  private(set) var refusesIndexes = false
  /// Stands in for a backend's own backup.
  var backup: (@Sendable (_ path: String) throws -> Void)?

  init(_ store: any ArchiveStore, named name: String) { add(store, named: name) }

  mutating func add(_ store: any ArchiveStore, named name: String) {
    strata.append((name, store.capabilities))
    if store.confidentialLayer?.transform.allowsIndexes == false { refusesIndexes = true }
  }

  func culprit(lacking needed: StoreCapabilities) -> String {
    strata.first { !$0.capabilities.contains(needed) }?.name ?? "the store"
  }
}
