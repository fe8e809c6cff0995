/// The description of a plugin: a URL scheme, and how to open its stores or, for a layer, how to wrap another store.
///
/// Add it to a ``BackendRegistry`` so that URLs can name it.
public struct Backend: Sendable {
  enum Opening {
    case store(@Sendable (StoreSettings) throws -> any ArchiveStore)
    case layer(@Sendable (any ArchiveStore, StoreSettings) throws -> any ArchiveStore)
    case transform(@Sendable (StoreSettings) throws -> any ValueTransform)
    /// The `cache+` layer, which wraps nothing. Eviction has to update deadlines and indexes, so the engine does it
    /// above all layers, wherever `cache+` appears in the URL.
    case cache
  }

  /// The URL scheme, in lower case.
  public let scheme: String
  /// Other URL schemes that name the same backend.
  public let aliases: [String]
  /// A one-line description of the backend or layer.
  public let summary: String
  /// The names of the plugin's own URL options, each with a short description. An unknown option in a URL is an error.
  public let options: [String: String]
  /// What a backend's stores can do, or what a layer passes on from the store below.
  public let capabilities: StoreCapabilities
  /// Whether a registry that contains this layer refuses URLs that do not name it. The default is false.
  ///
  /// Set it for a layer that must not be left out by accident, such as encryption with keys passed in code.
  public var isRequired = false
  let opening: Opening

  /// Describes a storage backend.
  ///
  /// - Parameters:
  ///   - scheme: The URL scheme, such as `lmdb`.
  ///   - aliases: Other schemes that name the same backend.
  ///   - summary: A one-line description.
  ///   - options: The names of the backend's own URL options, each with a short description.
  ///   - capabilities: The capabilities that the backend's stores declare.
  ///   - open: Opens a store. It should create nothing, and leave that to the first write.
  public init(
    scheme: String, aliases: [String] = [], summary: String, options: [String: String] = [:],
    capabilities: StoreCapabilities = [], open: @escaping @Sendable (StoreSettings) throws -> any ArchiveStore
  ) {
    self.init(scheme, aliases, summary, options, capabilities, .store(open))
  }

  /// Describes a layer that only converts each value's bytes, whose ``ValueTransform`` is created by `make`.
  ///
  /// A URL names it as `layer+scheme:`. Without a backend after it, it means `layer+file:`.
  public init(
    transform scheme: String, summary: String, options: [String: String] = [:],
    make: @escaping @Sendable (StoreSettings) throws -> any ValueTransform
  ) {
    self.init(scheme, [], summary, options, .transformable, .transform(make))
  }

  /// Describes a layer that is itself an ``ArchiveStore``, which `wrap` puts around the store below.
  ///
  /// Unlike a transform, such a layer inherits no capabilities. It has only those that it implements and declares.
  public init(
    layer scheme: String, summary: String, options: [String: String] = [:],
    wrap: @escaping @Sendable (any ArchiveStore, StoreSettings) throws -> any ArchiveStore
  ) {
    self.init(scheme, [], summary, options, [], .layer(wrap))
  }

  init(
    _ scheme: String, _ aliases: [String], _ summary: String, _ options: [String: String],
    _ capabilities: StoreCapabilities, _ opening: Opening
  ) {
    self.scheme = scheme.lowercased()
    self.aliases = aliases.map { $0.lowercased() }
    self.summary = summary
    self.options = options
    self.capabilities = capabilities
    self.opening = opening
  }

  /// Wraps a store directly in this layer, with no engine in between. The conformance suite uses this.
  package func wrap(_ store: any ArchiveStore, options: [String: String]) throws -> any ArchiveStore {
    try wrap(store, settings: StoreSettings(address: "", isVerbatim: false, options: options)) { $0 }
  }

  /// Wraps a store in this layer and adds an engine, so that an ``Archives`` made from the result knows about the
  /// layer.
  package func openStore(over store: any ArchiveStore, options: [String: String]) throws -> any ArchiveStore {
    var layers = LayerStack(store, named: "the store below")
    layers.add(try wrap(store, options: options), named: "the layer \(scheme)")
    return ExposedStore(Runtime.shared.engine(for: layers, options: Engine.Options()))
  }

  /// Wraps a store in this layer. If the layer is a store of its own and not a transform, it gets `exposing(store)`.
  func wrap(_ store: any ArchiveStore, settings: StoreSettings, exposing: (any ArchiveStore) -> any ArchiveStore) throws
    -> any ArchiveStore
  {
    switch opening {
    case .layer(let wrap): try wrap(exposing(store), settings.restricted(to: self))
    case .transform(let make):
      TransformedStore(base: store, transform: try make(settings.restricted(to: self)), limits: settings.limits)
    case .cache: store
    case .store: throw ArchiveError(.configuration, "\(scheme) is no layer")
    }
  }

  /// Whether this is a layer and not a backend.
  package var isLayer: Bool { if case .store = opening { false } else { true } }
}

extension Backend {
  /// The `memory:` backend, which creates a new, empty ``MemoryStore`` each time it is opened.
  public static let memory = Backend(
    scheme: "memory", summary: "Values in memory, for tests and previews", capabilities: .records
  ) { settings in
    guard settings.address.allSatisfy({ $0 == "/" }) else {
      throw ArchiveError(.configuration, "a memory store has no name or path", remedy: "Write memory: alone.")
    }
    return MemoryStore()
  }

  /// The `cache+` layer, which keeps at most `capacity` bytes of values by evicting the least recently used.
  ///
  /// Use it as in `cache+lmdb:///dir?capacity=100000000`.
  public static let cache = Backend(
    "cache", [], "Evicts the least recently used values: cache+lmdb:///dir?capacity=100000000",
    ["capacity": "the most bytes of values, before compression; required"], [.transformable, .nativeValues], .cache)
}
