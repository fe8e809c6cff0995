import StoreSupport

/// The checks of what a backend does with its URL's settings, and with its folder.
enum SettingsChecks {
  static func declaredCapabilities(_ trial: Trial) throws {
    try trial.needURL()
    let store = try trial.openNew().first
    guard let url = trial.subject.url, try !store.hasLayers else { throw NotChecked("the URL has a layer") }
    let declared = try trial.subject.backends.backends(namedBy: url)[0].capabilities
    try require(declared == store.capabilities, "the Backend declares \(declared), and its store \(store.capabilities)")
  }

  static func lateCreation(_ trial: Trial) throws {
    try trial.needURL()
    try trial.needPersistence()
    for options in [[:], ["readonly": "true"]] {
      let site = try trial.newSite()
      trial.history = ["open a store that does not exist" + (options.isEmpty ? "" : ", with readonly=true")]
      let store = try trial.open(site, options: options)
      try checkIsUntouched(site, by: "open", in: trial)
      trial.note("read it in every way, and close it")
      try ExpectedContents().compare(with: store)
      if store.capabilities.contains(.hints) { try subscribe(to: store, in: trial) }
      try store.close()
      try checkIsUntouched(site, by: "the methods that read, and hints", in: trial)
    }
  }

  static func mustExist(_ trial: Trial) throws {
    try trial.needURL()
    try trial.needPersistence()
    let site = try trial.newSite()
    trial.note("open a store that does not exist, with create=false")
    let error = thrownError { try trial.open(site, options: ["create": "false"]) }
    try require(
      (error as? ArchiveError)?.kind == .configuration, error.map { "opening threw: \($0)" } ?? "it was opened")
    try checkIsUntouched(site, by: "open", in: trial)
    trial.history = ["write a value and remove it", "open the store with create=false, and write"]
    let creator = try trial.open(site)
    try creator.set("key", Data([1]))
    try creator.set("key", nil)
    try creator.close()
    try trial.open(site, options: ["create": "false"]).set("key", Data([2]))
  }

  static func readOnly(_ trial: Trial) throws {
    try trial.needURL()
    try trial.needPersistence()
    let site = try trial.newSite()
    let writer = try trial.open(site)
    let changes = StoreBatch(["large": Data(noise: 300_000, seed: 1), "small": Data([1])]).changes
    var expected = ExpectedContents()
    expected.apply(changes)
    try writer.apply(StoreBatch(changes: changes))
    try writer.close()
    let folder = try site.folder ?? trial.newFolder()
    let files = try FolderListing.statuses(in: folder).filter { $0.value.isRegular && $0.value.size >= 300_000 }
    if files.isEmpty { trial.omit("that nothing is changed, since no file in a {folder} holds the whole value") }
    trial.history = ["write and close a store", "open it with readonly=true, and read it in every way"]
    try FolderListing.checkUnchanged(files, in: folder) {
      let reader = try trial.open(site, options: ["readonly": "true"])
      try expected.compare(with: reader)
      try reader.close()
    }

    trial.history = ["open a store with readonly=true and read it", "write through a second handle", "read again"]
    let follower = try trial.open(site, options: ["readonly": "true"])
    try expected.compare(with: follower)
    try trial.open(site).set("small", Data([2]))
    expected.apply([.init(key: "small", data: Data([2]))])
    try expected.compare(with: follower)
  }

  static func sizeLimit(_ trial: Trial) throws {
    try trial.needURL()
    let site = try trial.newSite()
    let options = ["max_size": "4096"]
    let store = try trial.open(site, options: options)
    var changes = (0..<4).map { StoreBatch.Change(key: "key\($0)", data: Data(noise: 3000, seed: $0)) }
    if store.capabilities.contains(.reservedRecords) {
      changes.append(.init(key: ReservedKey.prefix + "r", data: Data(noise: 9000, seed: 1)))
    }
    trial.history = ["open a store with max_size=4096", Step.write(Step.Write(changes: changes)).description]
    try store.apply(StoreBatch(changes: changes))
    var expected = ExpectedContents()
    expected.apply(changes)
    try expected.compare(with: store)
    guard trial.subject.isPersistent else { return }
    try store.close()
    try expected.compare(with: trial.open(site, options: options))
  }

  static func privateFiles(_ trial: Trial) throws {
    let (site, folder) = try trial.newSiteWithFolder()
    let probe = try trial.newFolder() + "/probe"
    try systemCall("create \(probe)") { mkdir(probe, 0o777) }
    guard try FileStatus(of: probe)?.permissions != 0o700 else {
      throw NotChecked("this process's umask hides the mistake")
    }
    // A private directory is not enough, since a store can also be put into one that exists.
    func checkIsPrivate(_ folder: String) throws {
      for (path, status) in try FolderListing.statuses(in: folder) where status.isRegular || status.isDirectory {
        try require(
          status.permissions & 0o077 == 0, "\(path) has the permissions \(String(status.permissions, radix: 8))")
      }
    }
    let store = try trial.open(site)
    let rounds = NumberedBatches(width: 2, for: store.capabilities)
    trial.note("write to a new store")
    for batch in [rounds.batch(1), StoreBatch(["a/b": Data([1])]), rounds.batch(2)] { try store.apply(batch) }
    try checkIsPrivate(folder)
    if store.capabilities.contains(.compaction) {
      trial.note("compact")
      try store.compact()
      try checkIsPrivate(folder)
    }
    guard store.capabilities.contains(.backup) else { return }
    trial.note("make a backup")
    let backups = try trial.newFolder()
    try store.backup(to: backups + "/backup")
    try checkIsPrivate(backups)
  }

  static func closing(_ trial: Trial) throws {
    let (site, folder) = try trial.newSiteWithFolder()
    guard try Files.exists("/proc/self/fd") else { throw NotChecked("it needs Linux") }
    trial.note("write, read and close a store, and let go of it")
    let store = try trial.open(site)
    let batch = NumberedBatches(width: 2, for: store.capabilities).batch(1)
    var expected = ExpectedContents()
    expected.apply(batch.changes)
    try store.apply(batch)
    try expected.compare(with: store)
    try store.close()
    // Other threads may close descriptors meanwhile, so skip any link that has vanished.
    let targets = try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").compactMap {
      try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/" + $0)
    }
    if let open = targets.first(where: { $0.hasPrefix(folder + "/") }) { throw BrokenPromise("\(open) is still open") }
  }

  private static func subscribe(to store: WatchedStore, in trial: Trial) throws {
    do {
      _ = try HintListener(store, in: trial)
    } catch let omission as NotChecked {
      trial.omit(omission.reason)
    }
  }

  private static func checkIsUntouched(_ site: Site, by methods: String, in trial: Trial) throws {
    guard let folder = site.folder else {
      // There is no folder to inspect, so ask the backend: with `create=false`, it must refuse a store that does not
      // exist.
      let isMissing = thrownError { try trial.open(site, options: ["create": "false"]) } != nil
      try require(isMissing, "the store exists now, since it opens with create=false", methods: methods)
      return
    }
    let created = try FolderListing.statuses(in: folder).keys.sorted()
    try require(created.isEmpty, "\(created.quoted) was created", methods: methods)
  }
}
