import StoreSupport

/// Where one store of a check is.
struct Site: Codable, Sendable {
  /// Lower-case letters and digits.
  let name: String
  /// An empty folder, if the URL asks for one.
  let folder: String?
}

/// What the suite checks, and how to open its stores.
package struct Subject: Sendable {
  typealias Open = @Sendable (Site, _ options: [String: String]) throws -> any ArchiveStore

  /// Puts the layer around a store, with nothing in between.
  typealias Wrap = @Sendable (any ArchiveStore, _ options: [String: String]) throws -> any ArchiveStore

  let isPersistent: Bool
  /// Ignores the options unless there is a ``url``.
  let open: Open
  /// With `{folder}` or `{name}` in it.
  private(set) var url: String?
  private(set) var backends: BackendRegistry = []
  /// The path of the helper program.
  private(set) var helper: String?
  /// Set if the subject is a layer by itself.
  private(set) var wrap: Wrap?

  init(isPersistent: Bool, open: @escaping Open) {
    self.isPersistent = isPersistent
    self.open = open
  }

  package init(_ backends: BackendRegistry, url: String, helper: String? = nil, isPersistent: Bool = true) throws {
    guard !isPersistent || url.contains("{folder}") || url.contains("{name}") else {
      throw ArchiveError(
        .configuration, "the suite needs many new stores, and the URL names only one",
        remedy: "Put {folder} or {name} into it, as in my:{folder}/store.")
    }
    // An unknown scheme is the caller's mistake, and no broken promise.
    _ = try backends.backends(namedBy: url)
    self.init(isPersistent: isPersistent) { site, options in
      let unreserved = CharacterSet.alphanumerics.union(CharacterSet(charactersIn: "/-_."))
      let folder = site.folder?.addingPercentEncoding(withAllowedCharacters: unreserved) ?? ""
      let filled = url.replacing("{name}", with: site.name).replacing("{folder}", with: folder)
      return try backends.openStore(StoreConfiguration(url: filled, options: options))
    }
    self.url = url
    self.backends = backends
    self.helper = try helper.map(Self.path(ofProgram:))
  }

  package init(layer: Backend, options: [String: String] = [:]) throws {
    let wrap: Wrap = { try layer.wrap($0, options: options.merging($1) { _, added in added }) }
    // Wrong options are the caller's mistake, and no broken promise.
    try wrap(MemoryStore(), [:]).close()
    let stores = Monitor<[String: MemoryStore]>([:])
    self.init(isPersistent: true) { site, _ in
      let below = stores.withLock { stores in
        let store = stores[site.name] ?? MemoryStore()
        stores[site.name] = store
        return store
      }
      return try layer.openStore(over: below, options: options)
    }
    self.wrap = wrap
  }

  var hasFolders: Bool { url?.contains("{folder}") == true }

  private static func path(ofProgram name: String) throws -> String {
    // On Linux the tests are a program beside the other products. On Apple's platforms they are a bundle beside them.
    let bundle = Bundle(for: Trial.self).bundleURL
    let folders = [bundle.path, bundle.deletingLastPathComponent().path]
    let candidates = name.contains("/") ? [name] : folders.map { $0 + "/" + name }
    guard let path = candidates.first(where: FileManager.default.isExecutableFile) else {
      throw ArchiveError(
        .configuration, "there is no helper program at \(candidates[0])",
        remedy: "Add its target to the dependencies of the test target, or give its path.")
    }
    return path
  }
}
