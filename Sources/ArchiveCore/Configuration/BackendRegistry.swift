import StoreSupport

/// The set of backends and layers that a store's URL can name.
///
///     let archives = try Archives(url: "redis://cache", backends: .standard.adding(.redis))
public struct BackendRegistry: Sendable, ExpressibleByArrayLiteral {
  /// The backends and layers. If two have the same scheme, the later one is used.
  public private(set) var backends: [Backend]

  /// Creates a registry with just these backends.
  public init(arrayLiteral backends: Backend...) { self.backends = backends }

  /// Returns a copy of this registry with one more backend or layer.
  public func adding(_ backend: Backend) -> BackendRegistry {
    var registry = self
    registry.backends.append(backend)
    return registry
  }

  /// Opens a store with its layers as a plain ``ArchiveStore``, for testing a backend.
  ///
  /// Unlike ``Archives``, the result does not check or normalise keys.
  ///
  /// - Throws: A `configuration` error if the URL, an option or a path is wrong, or if `create=false` is set and the
  ///   store does not exist; `unsupported` if a layer needs a capability that the backend lacks; and whatever the
  ///   backend throws on opening, such as `storage`.
  public func openStore(url: String) throws -> any ArchiveStore { try openStore(StoreConfiguration(url: url)) }

  package func openStore(_ configuration: StoreConfiguration) throws -> any ArchiveStore {
    try checkRequiredLayers(areIn: configuration.url)
    return ExposedStore(try open(configuration, runtime: .shared).engine)
  }

  /// The backends and layers that a URL names, the outermost first.
  package func backends(namedBy url: String) throws -> [Backend] { try StoreURL(url).schemes.map(backend(for:)) }

  /// Opens the backend that a configuration names, wraps it in its layers, and returns an engine for the result.
  func open(_ configuration: StoreConfiguration, runtime: Runtime) throws -> (engine: Engine, settings: StoreSettings) {
    let url = try StoreURL(configuration.url)
    var stack = try url.schemes.map(backend(for:))
    if stack.last?.isLayer == true { stack.append(try backend(for: "file")) }
    guard case .store(let openStore) = stack.last?.opening, stack.dropLast().allSatisfy(\.isLayer) else {
      throw ArchiveError(.configuration, "only a layer can stand before a +", remedy: validSchemes)
    }
    let options = try configuration.allOptions()
    let valid = Set(stack.flatMap(\.options.keys) + StoreSettings.commonOptions.keys)
    if let unknown = options.keys.sorted().first(where: { !valid.contains($0) }) {
      throw ArchiveError(
        .configuration, "\(url.schemes.joined(separator: "+")): has no option \"\(unknown.prefix(60))\"",
        remedy: "Valid options: \(valid.sorted().joined(separator: ", ")).")
    }
    let common = try StoreSettings(
      address: url.address, isVerbatim: url.isBarePath, options: options, baseDirectory: configuration.baseDirectory)
    let backend = try openStore(common.restricted(to: stack[stack.count - 1]))
    var layers = LayerStack(
      backend, named: "the backend \(stack[stack.count - 1].scheme)", zlibProbe: zlibProbe(for: url, settings: common))
    if backend.capabilities.intersection([.snapshots, .backup]) == .snapshots {
      layers.backup = { [layers] in try backUpAsFiles(layers, to: $0) }
    }
    var engineOptions = common.engineOptions
    for layer in stack.dropLast().reversed() {
      if case .cache = layer.opening {
        engineOptions.capacity = try common.cacheCapacity()
        continue
      }
      let wrapper = try layer.wrap(layers.store, settings: common) { _ in
        ExposedStore(runtime.engine(for: layers, options: common.engineOptions))
      }
      layers.add(wrapper, named: "the layer \(layer.scheme)")
    }
    let engine = runtime.engine(for: layers, options: engineOptions)
    if engineOptions.capacity != nil { try engine.require(.records, for: "a cache") }
    return (engine, common)
  }

  /// Backs up a backend that has no backup of its own, by copying one snapshot of its raw bytes to a new `file:` store.
  /// The folder appears at `path` only once it is complete.
  private func backUpAsFiles(_ layers: LayerStack, to path: String) throws {
    guard case .store(let openFiles)? = backends.last(where: { $0.scheme == "file" })?.opening else {
      throw ArchiveError(
        .unsupported, "this store's backup is a file store", remedy: "Open it with .file among the backends.")
    }
    if let damage = try layers.backend.unlistedDamage().first { throw damage }
    try Files.publishDirectory(path) { partial in
      let files = try openFiles(
        StoreSettings(address: partial, isVerbatim: true, options: ["max_size": "\(Int32.max)"]))
      try layers.copyBackend(to: files)
      try files.close()
    }
  }

  /// The schemes that need a package trait, each with the name of that trait.
  package static var optionalSchemes: [String: String] {
    ["postgres": "Postgres", "postgresql": "Postgres", "sqlite": "SQLite", "lmdb": "LMDB", "encrypted": "Encryption"]
  }

  private func zlibProbe(for url: StoreURL, settings: StoreSettings) -> ZlibProbe {
    guard let zlib = backends.last(where: { $0.scheme == "zlib" }), case .transform(let make) = zlib.opening else {
      return ZlibProbe()
    }
    return ZlibProbe(
      makeTransform: { try make(settings.restricted(to: zlib)) }, isLayerInUse: url.schemes.contains(zlib.scheme))
  }

  func checkRequiredLayers(areIn url: String) throws {
    let named = try backends(namedBy: url)
    for layer in backends where layer.isRequired && !named.contains(where: { $0.scheme == layer.scheme }) {
      throw ArchiveError(
        .configuration, "the layer \(layer.scheme)+ was set up in code, but the URL does not name it",
        remedy: "Start the URL with \(layer.scheme)+. To open a store without the layer, leave it out of backends.")
    }
  }

  private var validSchemes: String {
    "Valid schemes: \(Set(backends.flatMap { [$0.scheme] + $0.aliases }).sorted().joined(separator: ", "))."
  }

  private func backend(for scheme: String) throws -> Backend {
    if let found = backends.last(where: { $0.scheme == scheme || $0.aliases.contains(scheme) }) { return found }
    let hint =
      Self.optionalSchemes[scheme].map {
        "Turn on the package trait \($0): .package(url: …, traits: [\"\($0)\"]), or for archivectl, make install TRAITS=\($0). "
      } ?? ""
    throw ArchiveError(.configuration, "no backend has the scheme \"\(scheme)\"", remedy: hint + validSchemes)
  }
}
