import StoreSupport

/// One run of one check. It opens the check's stores, keeps its history for the report, and cleans up after it.
final class Trial: Sendable {
  /// Two handles on one store. If the store is not persistent, `first` and `second` are the same handle.
  struct Handles: Sendable {
    let site: Site
    let first: WatchedStore
    let second: WatchedStore
  }

  private struct State {
    var history: [String] = []
    var omissions: [String] = []
    var siteCount = 0
    var stores: [WatchedStore] = []
    var processes: [ChildProcess] = []
  }

  let subject: Subject
  let seed: UInt64
  let killCount: Int
  let watch: CallWatch
  /// The folder that contains the folders of all sites. It is created on first use.
  private let root: String
  /// What the names of this trial's sites start with.
  private let prefix = "c" + String(UInt64.random(in: 0 ... .max), radix: 36)
  private let historyDidChange: @Sendable ([String]) -> Void
  private let state = Monitor(State())

  init(
    _ subject: Subject, seed: UInt64, timeLimit: Duration, killCount: Int = 0,
    parentFolder: String = FileManager.default.temporaryDirectory.resolvingSymlinksInPath().path,
    historyDidChange: @escaping @Sendable ([String]) -> Void = { _ in }
  ) {
    self.subject = subject
    self.seed = seed
    self.killCount = killCount
    self.historyDidChange = historyDidChange
    watch = CallWatch(limit: timeLimit)
    root = parentFolder + "/archivekit-" + prefix
  }

  /// Runs a check and cleans up. Whatever goes wrong is thrown as a ``BrokenPromise`` with its history.
  func run(_ body: (Trial) throws -> Void) throws {
    let outcome = Result { try explaining { try body(self) } }
    let cleaning = Result { try explaining { try cleanUp() } }
    try outcome.get()
    try cleaning.get()
  }

  /// Runs `body`, and turns any error except ``NotChecked`` into a ``BrokenPromise`` with the history so far.
  func explaining<Value>(_ body: () throws -> Value) throws -> Value {
    do {
      return try body()
    } catch let error where !(error is NotChecked) {
      var finding = error as? BrokenPromise ?? watch.explain(error)
      if finding.history.isEmpty { finding.history = history }
      throw finding
    }
  }

  // MARK: The report

  /// What the check has done so far.
  var history: [String] {
    get { state.withLock { $0.history } }
    set {
      state.withLock { $0.history = newValue }
      historyDidChange(newValue)
    }
  }

  /// The reasons for which parts of the check were left out.
  var omissions: [String] { state.withLock { $0.omissions } }

  /// Adds a step to the history that a failure will show.
  func note(_ step: String) { history.append(step) }

  /// Records that a part of the check was left out, and why.
  func omit(_ reason: String) {
    state.withLock { if !$0.omissions.contains(reason) { $0.omissions.append(reason) } }
  }

  // MARK: Stores

  func newSite() throws -> Site {
    let name = newName()
    return Site(name: name, folder: subject.hasFolders ? try newFolder(named: name) : nil)
  }

  func newFolder() throws -> String { try newFolder(named: newName()) }

  func open(_ site: Site, options: [String: String] = [:]) throws -> WatchedStore {
    try watching { try subject.open(site, options) }
  }

  /// Opens a store with a custom closure. As with `open(_:options:)`, its calls are timed and the cleanup closes it.
  func watching(_ open: () throws -> any ArchiveStore) throws -> WatchedStore {
    let store = WatchedStore(try watch.during("open", open), watch: watch)
    state.withLock { $0.stores.append(store) }
    return store
  }

  /// Opens two handles on a new store. Throws ``NotChecked`` unless the store has all of `capabilities`.
  func openNew(needing capabilities: StoreCapabilities = []) throws -> Handles {
    let site = try newSite()
    let first = try open(site)
    try first.need(capabilities)
    return Handles(site: site, first: first, second: subject.isPersistent ? try open(site) : first)
  }

  /// Closes both handles and opens the store again. If the store is not persistent, returns the first handle instead.
  func reopen(_ handles: Handles) throws -> WatchedStore {
    guard subject.isPersistent else { return handles.first }
    note("close the store and open it again")
    try handles.first.close()
    try handles.second.close()
    return try open(handles.site)
  }

  /// Opens and closes a new store, to learn the capabilities of the subject's stores.
  func capabilities() throws -> StoreCapabilities {
    let store = try open(newSite())
    try store.close()
    return store.capabilities
  }

  /// Registers a process to be killed when the check ends.
  func adopt(_ process: ChildProcess) { state.withLock { $0.processes.append(process) } }

  /// Closes all stores that were opened so far. It throws the first error after trying them all.
  func closeStores() throws {
    let stores = state.withLock { exchange(&$0.stores, with: []) }
    for outcome in stores.map({ Result(catching: $0.close) }) { try outcome.get() }
  }

  /// Ends the helpers, closes the stores and removes the folders.
  func cleanUp(closingStores: Bool = true) throws {
    for process in state.withLock({ $0.processes }) { try process.kill() }
    let closing = Result { if closingStores { try closeStores() } }
    if try Files.exists(root) { try FileManager.default.removeItem(atPath: root) }
    try closing.get()
  }

  // MARK: What a check needs

  func needPersistence() throws {
    guard subject.isPersistent else { throw NotChecked("the store is not persistent") }
  }

  func needURL() throws {
    guard subject.url != nil else { throw NotChecked("it needs the call that takes a backend and a URL") }
  }

  /// Returns a new site and its folder. Throws ``NotChecked`` unless the subject is persistent and uses `{folder}`.
  func newSiteWithFolder() throws -> (site: Site, folder: String) {
    try needURL()
    try needPersistence()
    let site = try newSite()
    guard let folder = site.folder else { throw NotChecked("the URL has no {folder}") }
    return (site, folder)
  }

  private func newName() -> String {
    state.withLock { state in
      state.siteCount += 1
      return prefix + "n\(state.siteCount)"
    }
  }

  private func newFolder(named name: String) throws -> String {
    let folder = root + "/" + name
    try FileManager.default.createDirectory(
      atPath: folder, withIntermediateDirectories: true, attributes: [.posixPermissions: 0o700])
    return folder
  }
}
