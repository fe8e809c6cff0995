import StoreSupport

/// The checks of a layer's duties to the store below it, which is a `SpyStore` here.
enum LayerChecks {
  static func forwarding(_ trial: Trial) throws {
    let (layer, below) = try open(over: SpyStore(.records), in: trial)
    trial.history = ["the store below reports one damaged key"]
    try require(layer.unlistedDamage().count == 1, "the layer hides it", methods: "unlistedDamage")
    try require(layer.unlistedDamageInSteps().count == 1, "the layer hides it", methods: "unlistedDamageInSteps")

    trial.history = ["write a value, and read it through the layer and below it"]
    try layer.set("key", Data([1]))
    let revisions = try below.keys(in: KeyRange()).map { try below.read($0)?.revision }
    try require(revisions.contains(layer.read("key")?.revision), "the layer gives another revision", methods: "read")

    trial.history = ["back up, compact and close the layer"]
    try layer.backup(to: trial.newFolder() + "/backup")
    try layer.compact()
    try layer.close()
    for method in ["backup", "compact", "close"] {
      try require(below.received(method), "the call does not reach the store below", methods: method)
    }
  }

  static func errors(_ trial: Trial) throws {
    for kind in [ArchiveError.Kind.storage, .outcomeUnknown] {
      let (layer, below) = try open(over: SpyStore(.records), in: trial)
      try layer.set("key", Data([1]))
      trial.history = ["a write to the store below throws \(kind)"]
      below.failOnce(with: kind)
      let error = thrownError { try layer.set("key", Data([2])) }
      // A layer may retry after `storage`, when the write is known to have failed. It must not retry after
      // `outcomeUnknown`, when the write may have taken effect.
      if kind == .storage, error == nil, try layer.read("key")?.data == Data([2]) { continue }
      try require(
        (error as? ArchiveError)?.kind == kind, error.map { "the layer threw: \($0)" } ?? "the write returned",
        methods: "apply")
      guard kind == .storage else { continue }
      try require(
        layer.read("key")?.data == Data([1]), "the layer gives a value that was not written", methods: "apply")
    }
    let (layer, below) = try open(over: SpyStore(.records), in: trial)
    try layer.set("key", Data([1]))
    trial.history = ["closing the store below throws storage"]
    below.failOnce(with: .storage)
    try require(thrownError(by: layer.close) != nil, "the layer closed without an error", methods: "close")
    below.failReads()
    trial.history = ["a read of the store below throws storage"]
    let error = thrownError { try open(over: below, in: trial).layer.read("key") }
    try require(
      (error as? ArchiveError)?.kind == .storage, error.map { "the layer threw: \($0)" } ?? "the read returned",
      methods: "read")
  }

  static func sizeLimit(_ trial: Trial) throws {
    let (layer, _) = try open(over: SpyStore(.records), in: trial)
    for size in [SpyStore.maxSize, SpyStore.maxSize - 1] {
      trial.history = ["with max_size=\(SpyStore.maxSize), write \(size) bytes and read them"]
      let data = Data(noise: size, seed: 1)
      do {
        try layer.set("key", data)
      } catch let error as ArchiveError where error.kind == .limit {
        continue
      }
      let error = thrownError { try require(layer.read("key")?.data == data, "other bytes came back") }
      if let error {
        throw error as? BrokenPromise ?? BrokenPromise("the write was accepted, and the read threw: \(error)")
      }
    }
  }

  static func capabilities(_ trial: Trial) throws {
    trial.history = [
      "put the layer over a store that has only the three required methods", "use what the layer declares",
    ]
    // A layer may refuse to open if it needs capabilities that the store below lacks.
    let opened = try tolerating(.unsupported, .configuration) { try open(over: SpyStore([]), in: trial) }
    if let layer = opened?.layer {
      if layer.capabilities.contains(.snapshots) { try layer.withSnapshot { _ = try $0.read("key") } }
      if layer.capabilities.contains(.exclusiveWrites) { try layer.applyExclusively { _ in StoreBatch() } }
      if layer.capabilities.contains(.hints) { _ = try layer.hints() }
      try require(!layer.isRemote, "the layer says that it is remote", methods: "isRemote")
    }

    let (remote, below) = try open(over: SpyStore(.records, isRemote: true), in: trial)
    guard remote.isRemote else { return }
    trial.history = ["put the layer over a remote store", "apply a batch with a condition on a range"]
    var batch = StoreBatch(["key": Data([1])])
    batch.ranges = [.init(KeyScan(prefix: "a"), count: 0)]
    try remote.apply(batch)
    try require(
      below.received("ranges"), "the layer says that it is remote, and drops StoreBatch.ranges",
      methods: "apply, isRemote")
  }

  static func damagedBytes(_ trial: Trial) throws {
    let (layer, below) = try open(over: SpyStore(.records), in: trial)
    guard let transform = try (layer.bare as? TransformedStore)?.transform else {
      throw NotChecked("the layer is no ValueTransform")
    }
    let value = Data(noise: 40, seed: 1)
    try layer.set("key", value)
    let stored = try below.read("key")?.data ?? Data()
    for offset in 0..<min(stored.count, 300) {
      var flipped = Data(stored)
      flipped[offset] ^= 1 << (offset % 8)
      for (damage, bytes) in [
        ("flip a bit of byte \(offset)", flipped), ("cut it to \(offset) bytes", stored.prefix(offset)),
      ] {
        trial.history = ["write a value", "in the store below, \(damage)", "read it"]
        try below.set("key", bytes)
        do {
          let isUnharmed = try layer.read("key")?.data == value
          try require(isUnharmed || !transform.detectsDamage, "it gave other bytes, although detectsDamage is true")
        } catch let error as ArchiveError {
          try require(error.isAboutValue, "it threw another error than corrupt: \(error)")
        }
      }
    }
  }

  private static func open(over below: SpyStore, in trial: Trial) throws -> (layer: WatchedStore, below: SpyStore) {
    guard let wrap = trial.subject.wrap else { throw NotChecked("it needs the call that takes a layer") }
    return (try trial.watching { try wrap(below, ["max_size": "\(SpyStore.maxSize)"]) }, below)
  }
}
