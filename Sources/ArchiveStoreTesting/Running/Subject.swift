import StoreSupport

/// The location of one store under test: the values for `{name}` and `{folder}` in the subject's URL.
struct Site: Codable, Sendable {
  /// A unique name of lower-case letters and digits.
  let name: String
  /// A folder for this store alone, or nil if the URL has no `{folder}`.
  let folder: String?
}

/// The backend or layer under test, and how to open its stores.
package struct Subject: Sendable {
  typealias Open = @Sendable (Site, _ options: [String: String]) throws -> any ArchiveStore

  /// Puts the layer under test directly around a store, without the engine in between.
  typealias Wrap = @Sendable (any ArchiveStore, _ options: [String: String]) throws -> any ArchiveStore

  let isPersistent: Bool
  /// Opens the store at a site. The options are ignored unless there is a ``url``.
  let open: Open
  /// The URL with its `{folder}` or `{name}` placeholder, or nil if the subject was given as a closure or a layer.
  private(set) var url: String?
  private(set) var backends: BackendRegistry = []
  /// The path of the helper program.
  private(set) var helper: String?
  /// Set only if the subject was given as a layer by itself.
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
    // Throw for an unknown scheme here. It is the caller's mistake, and should not be reported as a broken promise.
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
    // Throw for wrong options here. They are the caller's mistake, and should not be reported as a broken promise.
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
    // Look beside the tests. On Linux they are a program in the products' folder, and on Apple's platforms a bundle in
    // that folder.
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
