import StoreSupport

/// The checks of the capabilities that a history of `Step`s cannot test: flags, hints, backups, native values and
/// shared folders.
enum CapabilityChecks {
  static func flags(_ trial: Trial) throws {
    for reading in Reading.all(for: try trial.capabilities()) {
      let name = reading.method
      func read(_ store: WatchedStore) throws { _ = try reading.finds(store, "a") }
      let handles = try trial.openNew(needing: .reservedRecords)
      try handles.first.set("a", Data([1]))
      try read(handles.second)
      trial.history = ["write a reserved record", "through a second handle, use \(name)"]
      try handles.first.set(ReservedKey.prefix + "r", Data([1]))
      try read(handles.second)
      try require(handles.second.mayHoldReservedRecords, "mayHoldReservedRecords is still false")
      trial.history += ["write the record ReservedKey.moveMark", "through the second handle, use \(name) again"]
      try handles.first.apply(StoreBatch([ReservedKey.moveMark: Data(), ReservedKey.prefix + "r": Data([2])]))
      try read(handles.second)
      try require(handles.second.mayHaveMoveMark, "mayHaveMoveMark is still false")
      let reopened = try trial.reopen(handles)
      try read(reopened)
      try require(reopened.mayHoldReservedRecords && reopened.mayHaveMoveMark, "after \(name), a flag is false")
      try reopened.close()
    }
  }

  static func hints(_ trial: Trial) throws {
    let handles = try trial.openNew(needing: .hints)
    trial.note("subscribe to hints on a store that was never written")
    let listener = try HintListener(handles.first, in: trial)
    let rounds = NumberedBatches(width: 8, for: handles.first.capabilities)
    trial.note("through a second handle, write batches: with apply, and any applyExclusively in turn")
    // A hint that comes too early shows only if the listener wins its race with the writer, so it gets many tries.
    for round in 1...30 {
      try listener.waitForQuiet()
      try listener.follow(
        { try rounds.apply(round, to: handles.second) },
        untilVisible: { try handles.first.read(rounds.lastKey)?.data == rounds.value(round) })
    }
    try listener.waitForQuiet()
    trial.note("through the second handle, remove one key")
    try listener.follow(
      { try handles.second.set(rounds.lastKey, nil) }, untilVisible: { try !handles.first.contains(rounds.lastKey) })
  }

  static func backup(_ trial: Trial) throws {
    let handles = try trial.openNew(needing: .backup)
    let rounds = NumberedBatches(width: 8, valueSize: 9000, for: handles.first.capabilities)
    trial.note("apply batches through a second handle, and meanwhile make backups")
    try handles.first.apply(rounds.batch(1))
    let writer = try RoundWriter(rounds, from: 2, to: handles.second)
    defer { writer.stop() }
    for _ in 0..<4 {
      let site = try trial.newSite()
      let location = try vacantLocation(of: site, in: trial)
      let path = try location ?? trial.newFolder() + "/backup"
      let acknowledged = writer.acknowledged
      try handles.first.backup(to: path)
      try require(Files.exists(path), "nothing was written")
      guard location != nil else {
        trial.omit("the backup's contents, since the suite does not know the store's path")
        continue
      }
      trial.note("open the backup as a store")
      let round = try rounds.round(in: trial.open(site))
      try require(
        round >= acknowledged, "the backup has batch \(round), although batch \(acknowledged) had been written")
    }
    try writer.finish()
  }

  /// Returns the path to which a backup must go so that opening `site` opens the backup.
  ///
  /// Returns nil unless that path is known, is used by this site alone, and is vacant.
  private static func vacantLocation(of site: Site, in trial: Trial) throws -> String? {
    let unused = try trial.open(site)
    let location = try unused.location
    try unused.close()
    guard trial.subject.isPersistent, let location, location.contains(site.name) else { return nil }
    // A backup's destination must not exist, not even as an empty folder.
    if location == site.folder { try FileManager.default.removeItem(atPath: location) }
    return try Files.exists(location) ? nil : location
  }

  static func nativeValues(_ trial: Trial) throws {
    let handles = try trial.openNew(needing: .nativeValues)
    let values: [String: PlistValue] = ["number": .integer(14), "text": .string("a"), "list": .array([.integer(1)])]
    trial.note("write three plists as native values, and one as bytes")
    var batch = StoreBatch(["bytes": try PlistValue.integer(14).encoded(as: .binary)])
    for (key, value) in values {
      var change = StoreBatch.Change(key: key, data: try value.encoded(as: .binary))
      change.isNative = true
      batch.changes.append(change)
    }
    try handles.first.apply(batch)
    func compare(_ store: WatchedStore) throws {
      for (key, value) in values {
        let found = try store.read(key)
        try require(found?.isNative == true, "\(key.quoted) is not native")
        try require(found.map { try PlistValue(data: $0.data) } == value, "\(key.quoted) is another plist")
        try require(
          store.accepts(StoreBatch([:], if: [store.unchanged(key)])), "the revision of \(key.quoted) is refused")
      }
      let bytes = try store.read("bytes")
      try require(
        bytes?.isNative == false && bytes?.data == batch.changes[0].data, "the bytes have become a native value")
    }
    try compare(handles.first)
    try compare(trial.reopen(handles))
  }

  static func sharedFolder(_ trial: Trial) throws {
    let handles = try trial.openNew()
    guard try handles.first.bare is any SharedFolderStore else { throw NotChecked("the store is no SharedFolderStore") }
    trial.note("write \"own\", and \"foreign\" as a copy of another program's file")
    var batch = StoreBatch(["foreign": Data([1]), "own": Data([2])])
    batch.changes[0].isForeign = true
    try handles.first.apply(batch)
    guard let folder = try trial.reopen(handles).bare as? any SharedFolderStore else { return }
    try require([.store, .storeUnverified].contains(folder.origin(ofKey: "own")), "the store disowns its own value")
    try require(folder.origin(ofKey: "foreign") != .store, "the store takes another program's file for its own")
    try require(folder.origin(ofKey: "absent") == .store, "the origin of an absent key is not .store")
    let unlisted = try folder.unlistedItems()
    try require(unlisted.isEmpty, "the store's own \(unlisted.quoted) count as other programs' items")
    guard let path = try trial.open(handles.site).location, path.contains(handles.site.name) else {
      trial.omit("other programs' files, since the suite does not know the store's folder")
      return
    }
    trial.note("another program adds the file photo.jpg and the folder photos")
    try Data([3]).write(to: URL(filePath: path + "/photo.jpg"))
    try Files.makeDirectory(path + "/photos")
    try require(folder.unlistedItems().contains("photos"), "unlistedItems does not name the folder")
    let isClaimed = try folder.contains("photo.jpg") && folder.origin(ofKey: "photo.jpg") != .unknown
    try require(!isClaimed, "the origin of the file is not .unknown")
  }
}
