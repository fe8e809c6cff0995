/// A plugin: a URL scheme and the way to open its stores, or a layer that wraps any other store.
public struct Backend: Sendable {
  enum Opening {
    case store(@Sendable (StoreSettings) throws -> any ArchiveStore)
    case layer(@Sendable (any ArchiveStore, StoreSettings) throws -> any ArchiveStore)
    case transform(@Sendable (StoreSettings) throws -> any ValueTransform)
    /// Eviction has to keep deadlines and indexes right, so it is done above all layers, wherever it is named.
    case cache
  }

  /// The URL scheme, in lower case.
  public let scheme: String
  /// Other schemes that mean the same.
  public let aliases: [String]
  /// What it is, in one line.
  public let summary: String
  /// The names of its own URL options, each with a short description. Any other option is an error.
  public let options: [String: String]
  /// What a backend's stores can do, or what a layer passes on from the store below.
  public let capabilities: StoreCapabilities
  /// Whether a registry that has this layer refuses the URLs that do not name it. By default it does not.
  public var isRequired = false
  let opening: Opening

  /// Describes a backend whose stores declare `capabilities`. Opening should create nothing: that waits for the first write.
  public init(
    scheme: String, aliases: [String] = [], summary: String, options: [String: String] = [:],
    capabilities: StoreCapabilities = [], open: @escaping @Sendable (StoreSettings) throws -> any ArchiveStore
  ) {
    self.init(scheme, aliases, summary, options, capabilities, .store(open))
  }

  /// Describes a layer that only changes bytes, written as `layer+scheme:`. On its own it stands for `layer+file:`.
  public init(
    transform scheme: String, summary: String, options: [String: String] = [:],
    make: @escaping @Sendable (StoreSettings) throws -> any ValueTransform
  ) {
    self.init(scheme, [], summary, options, .transformable, .transform(make))
  }

  /// Describes a layer that is a store of its own around another. It can do only what it implements and declares.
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

  /// Puts this layer around a store, and nothing in between. For checking the layer.
  package func wrap(_ store: any ArchiveStore, options: [String: String]) throws -> any ArchiveStore {
    try wrap(store, settings: StoreSettings(address: "", isVerbatim: false, options: options)) { $0 }
  }

  /// The same, as a store that ``Archives`` knows the layer of.
  package func openStore(over store: any ArchiveStore, options: [String: String]) throws -> any ArchiveStore {
    var layers = LayerStack(store, named: "the store below")
    layers.add(try wrap(store, options: options), named: "the layer \(scheme)")
    return ExposedStore(Runtime.shared.engine(for: layers, options: Engine.Options()))
  }

  /// A layer that is a store of its own gets the one below through `exposing`.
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

  /// Whether this wraps another store.
  package var isLayer: Bool { if case .store = opening { false } else { true } }
}

extension Backend {
  /// `memory:`, a new and empty ``MemoryStore`` each time that it is opened.
  public static let memory = Backend(
    scheme: "memory", summary: "Values in memory, for tests and previews", capabilities: .records
  ) { settings in
    guard settings.address.allSatisfy({ $0 == "/" }) else {
      throw ArchiveError(.configuration, "a memory store has no name or path", remedy: "Write memory: alone.")
    }
    return MemoryStore()
  }

  /// `cache+lmdb:///dir?capacity=100000000`: keeps at most that many bytes of values, and evicts the least recently used.
  public static let cache = Backend(
    "cache", [], "Evicts the least recently used values: cache+lmdb:///dir?capacity=100000000",
    ["capacity": "the most bytes of values, before compression; required"], [.transformable, .nativeValues], .cache)
}
