/// What the front has to know about the backend and the layers that make up a store.
struct Lineage: Sendable {
  /// The backend, without any layer.
  let backend: any ArchiveStore
  /// The same, if other programs keep their files among its values.
  let folder: (any SharedFolderStore)?
  /// The layers that encrypt, the lowest first.
  private(set) var encryptingLayers: [TransformedStore] = []
  /// Whether some layer notices every change to the stored bytes.
  private(set) var detectsDamage = false
  /// The store below the lowest layer that keeps records of its own. Layers further up must never change those.
  private(set) var layerRecordStore: (any ArchiveStore)?
  /// Nil for a store that was not opened from a URL, and so cannot have forgotten a layer.
  var plaintextGuard: PlaintextGuard?
  var zlibProbe = ZlibProbe()
  /// Stands in for a backend's own backup.
  var backup: (@Sendable (_ path: String) throws -> Void)?
  /// The backend and then each layer, with what the store can do up to there.
  private var strata: [(name: String, capabilities: StoreCapabilities)]

  init(_ backend: any ArchiveStore, named name: String) {
    self.backend = backend
    folder = backend as? any SharedFolderStore
    strata = [(name, backend.capabilities)]
  }

  var refusesIndexes: Bool { encryptingLayers.contains { $0.keyGuard?.transform.allowsIndexes == false } }

  mutating func add(_ store: any ArchiveStore, named name: String) {
    strata.append((name, store.capabilities))
    guard let layer = store as? TransformedStore else { return }
    if layer.transform.detectsDamage { detectsDamage = true }
    if layer.transform is any RecordKeepingTransform, layerRecordStore == nil { layerRecordStore = layer.base }
    guard layer.keyGuard != nil else { return }
    encryptingLayers.append(layer)
    plaintextGuard?.assume(layer.transform.detectsDamage ? .encrypts : .migrates)
  }

  func culprit(lacking needed: StoreCapabilities) -> String {
    strata.first { !$0.capabilities.contains(needed) }?.name ?? "the store"
  }
}
