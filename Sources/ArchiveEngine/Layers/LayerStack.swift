/// A backend with the layers around it, and what the engine has to know about them.
package struct LayerStack: Sendable {
  /// The outermost layer.
  package private(set) var store: any ArchiveStore
  /// The backend, without any layer.
  package let backend: any ArchiveStore
  /// The same, if other programs keep their files among its values.
  let folder: (any SharedFolderStore)?
  package let zlibProbe: ZlibProbe
  /// Stands in for a backend's own backup.
  package var backup: (@Sendable (_ path: String) throws -> Void)?
  /// The layers that encrypt, the lowest first.
  private(set) var encryptingLayers: [TransformedStore] = []
  /// Whether some layer notices every change to the stored bytes.
  private(set) var detectsDamage = false
  private var recordKeepers: [(transform: any RecordKeepingTransform, base: any ArchiveStore)] = []
  /// Nil for a store that was not opened from a URL, and so cannot have forgotten a layer.
  private let plaintextGuard: PlaintextGuard?
  /// The backend and then each layer, with what the store can do up to there.
  private var levels: [(name: String, capabilities: StoreCapabilities)]

  /// `zlibProbe` is given for a backend that a URL has named.
  package init(_ backend: any ArchiveStore, named name: String, zlibProbe: ZlibProbe? = nil) {
    self.backend = backend
    self.zlibProbe = zlibProbe ?? ZlibProbe()
    folder = backend as? any SharedFolderStore
    plaintextGuard = zlibProbe.map { PlaintextGuard(backend, zlibProbe: $0) }
    store = plaintextGuard ?? backend
    levels = [(name, backend.capabilities)]
  }

  /// The store below the lowest layer that keeps records of its own. Layers further up must never change those.
  var layerRecordStore: (any ArchiveStore)? { recordKeepers.first?.base }

  /// The layers, the lowest first.
  package var names: [String] { levels.dropFirst().map(\.name) }

  /// The outermost layer, or without any the backend itself.
  package var outermost: any ArchiveStore { levels.count == 1 ? backend : store }

  /// What encrypts the store's values, and so also its exports. Nil if they are not encrypted.
  var cipher: (any ConfidentialTransform)? { encryptingLayers.last?.keyGuard?.transform }

  package var refusesIndexes: Bool { encryptingLayers.contains { $0.keyGuard?.transform.allowsIndexes == false } }

  /// Adds a layer that has been put around ``store``.
  package mutating func add(_ wrapper: any ArchiveStore, named name: String) {
    store = wrapper
    levels.append((name, wrapper.capabilities))
    guard let layer = wrapper as? TransformedStore else {
      // Such a layer may keep more than the store below has, so a backup has to pass through it.
      backup = nil
      return
    }
    if layer.transform.detectsDamage { detectsDamage = true }
    if let keeper = layer.transform as? any RecordKeepingTransform {
      recordKeepers.append((keeper, layer.base))
    }
    guard layer.keyGuard != nil else { return }
    encryptingLayers.append(layer)
    plaintextGuard?.assume(layer.transform.detectsDamage ? .encrypts : .migrates)
  }

  /// The most bytes that a value has on its way down through the transforms.
  func largestSize(of value: Data, forKey key: String) throws -> Int {
    var data = value
    var largest = data.count
    var level = store
    while let layer = level as? TransformedStore {
      data = try layer.transform.encode(data, forKey: key)
      largest = max(largest, data.count)
      level = layer.base
    }
    return largest
  }

  /// Writes one state of the store to a new, absolute path.
  package func backUp(to path: String) throws { try (backup ?? store.backup)(path) }

  /// The layers' own records that only values in an earlier form need.
  func obsoleteRecords(in state: any StoreSnapshot) throws -> [String] {
    guard !recordKeepers.isEmpty, store.capabilities.contains(.records) else { return [] }
    let scans = KeyScan(prefix: ReservedKey.prefix).partsByPacking.filter { !$0.isPacked }.map(\.scan)
    return try scans.flatMap(state.keys).filter { record in
      recordKeepers.contains { $0.transform.isObsolete(record: record) }
    }
  }

  func damagedOwnRecords() throws -> [String] {
    let keyLists = try encryptingLayers.filter { $0.keyGuard?.keepsList == true }.flatMap { layer in
      try LatestState(store: layer.base).readEach([KeyList.key])
    }
    let damagedLists = keyLists.filter { $0.isPresent && $0.soundValue.flatMap { KeyList($0.data) } == nil }
    let repairs = try recordKeepers.flatMap { transform, base in try base.withSnapshot(transform.repairs) }
    return damagedLists.map(\.key) + repairs.map(\.key)
  }

  func mendOwnRecords() throws {
    for (transform, base) in recordKeepers where try !base.withSnapshot(transform.repairs).isEmpty {
      try base.applyExclusively { StoreBatch(changes: try transform.repairs(to: $0)) }
    }
  }

  func culprit(lacking needed: StoreCapabilities) -> String {
    levels.first { !$0.capabilities.contains(needed) }?.name ?? "the store"
  }

  /// Throws one error for a store that was opened without a layer, in place of one for each of its values.
  func checkIsComplete() throws {
    if let layer = try missingLayer() { throw layer.error }
  }

  /// A copy takes no records of a layer along, and without its dictionary a compressed value is lost.
  func checkNeedsNoDictionaries(in state: any StoreSnapshot) throws {
    guard store.capabilities.contains(.records), plaintextGuard != nil, !zlibProbe.isLayerInUse else { return }
    if try state.hasKeys(in: KeyScan(prefix: ReservedKey.prefix + "z:")) { throw MissingLayer.zlib.error }
  }

  func missingLayer() throws -> MissingLayer? {
    guard let plaintextGuard else { return nil }
    if try plaintextGuard.isStoreEncrypted() { return .encrypted }
    return try MissingLayer(shownBy: LatestState(store: store), zlibProbe: zlibProbe)
  }
}
