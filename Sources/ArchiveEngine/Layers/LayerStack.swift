/// A backend with the layers around it, and what the engine has to know about them.
package struct LayerStack: Sendable {
  /// The outermost layer.
  package private(set) var store: any ArchiveStore
  /// The backend, without any layer.
  package let backend: any ArchiveStore
  /// The backend, if it is a folder in which other programs also keep files.
  let folder: (any SharedFolderStore)?
  package let zlibProbe: ZlibProbe
  /// A fallback for a backend that has no backup of its own. If it is set, `backUp(to:)` calls it.
  package var backup: (@Sendable (_ path: String) throws -> Void)?
  /// The layers that encrypt, starting with the one nearest the backend.
  private(set) var encryptingLayers: [TransformedStore] = []
  /// Whether some layer notices every change to the stored bytes.
  private(set) var detectsDamage = false
  /// The transforms that keep reserved records of their own, each with the store below it.
  private var recordKeepers: [(transform: any RecordKeepingTransform, base: any ArchiveStore)] = []
  /// The guard against mixing plaintext and encrypted values. Nil if the store was not opened from a URL, since only a
  /// URL can leave out a layer by mistake.
  private let plaintextGuard: PlaintextGuard?
  /// The backend and then each layer, with the store's capabilities at that level.
  private var levels: [(name: String, capabilities: StoreCapabilities)]

  /// Starts a stack without layers. Pass `zlibProbe` if the backend was opened from a URL, which also installs a
  /// `PlaintextGuard`.
  package init(_ backend: any ArchiveStore, named name: String, zlibProbe: ZlibProbe? = nil) {
    self.backend = backend
    self.zlibProbe = zlibProbe ?? ZlibProbe()
    folder = backend as? any SharedFolderStore
    plaintextGuard = zlibProbe.map { PlaintextGuard(backend, zlibProbe: $0) }
    store = plaintextGuard ?? backend
    levels = [(name, backend.capabilities)]
  }

  /// The store below the lowest layer that keeps reserved records of its own. Those records are rewritten at this
  /// level, because higher layers must never transform them.
  var layerRecordStore: (any ArchiveStore)? { recordKeepers.first?.base }

  /// The names of the layers, starting with the one nearest the backend.
  package var names: [String] { levels.dropFirst().map(\.name) }

  /// The outermost layer or, if there are no layers, the backend without its `PlaintextGuard`.
  package var outermost: any ArchiveStore { levels.count == 1 ? backend : store }

  /// The transform that encrypts the store's values, and also its exports. Nil if they are not encrypted.
  var cipher: (any ConfidentialTransform)? { encryptingLayers.last?.keyGuard?.transform }

  package var refusesIndexes: Bool { encryptingLayers.contains { $0.keyGuard?.transform.allowsIndexes == false } }

  /// Adds `wrapper`, a layer that the caller has created around `store`, as the new outermost layer.
  package mutating func add(_ wrapper: any ArchiveStore, named name: String) {
    store = wrapper
    levels.append((name, wrapper.capabilities))
    guard let layer = wrapper as? TransformedStore else {
      // A layer that is not a transform may hold data that the store below lacks, so a backup has to go through it.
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

  /// Returns the largest size that `value` has at any point on its way down through the transforms.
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

  /// Writes a consistent copy of the store to `path`, which must be absolute and new.
  package func backUp(to path: String) throws { try (backup ?? store.backup)(path) }

  /// Returns the layers' own reserved records that are needed only by values in an outdated encoding.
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

  /// Returns the name of the lowest level that lacks the `needed` capabilities, for an error message.
  func culprit(lacking needed: StoreCapabilities) -> String {
    levels.first { !$0.capabilities.contains(needed) }?.name ?? "the store"
  }

  /// Throws if the store was opened without a layer that wrote it. That gives one clear error, instead of one for each
  /// value.
  func checkIsComplete() throws {
    if let layer = try missingLayer() { throw layer.error }
  }

  /// Throws if the store has zlib dictionaries and this handle lacks the layer. A copy, a move or an export would then
  /// transfer the values still compressed, but not the dictionaries, so the destination could not decompress them.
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
