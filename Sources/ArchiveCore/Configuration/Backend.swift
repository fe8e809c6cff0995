/// A plugin: a URL scheme and the way to open its stores, or a layer that wraps any other store.
public struct Backend: Sendable {
  enum Opening {
    case store(@Sendable (StoreSettings) throws -> any ArchiveStore)
    case layer(@Sendable (any ArchiveStore, StoreSettings) throws -> any ArchiveStore)
  }

  /// The URL scheme, in lower case.
  public let scheme: String
  /// Other schemes that mean the same.
  public let aliases: [String]
  /// What it is, in one line.
  public let summary: String
  /// The names of its own URL options, each with a short description. Any other option is an error.
  public let options: [String: String]
  let opening: Opening

  /// Describes a backend. Opening should create nothing: that waits for the first write.
  public init(
    scheme: String, aliases: [String] = [], summary: String, options: [String: String] = [:],
    open: @escaping @Sendable (StoreSettings) throws -> any ArchiveStore
  ) {
    (self.scheme, self.aliases) = (scheme.lowercased(), aliases.map { $0.lowercased() })
    (self.summary, self.options, opening) = (summary, options, .store(open))
  }

  /// Describes a layer, written as `layer+scheme:`. On its own it stands for `layer+file:`.
  public init(
    layer scheme: String, summary: String, options: [String: String] = [:],
    wrap: @escaping @Sendable (any ArchiveStore, StoreSettings) throws -> any ArchiveStore
  ) {
    (self.scheme, aliases) = (scheme.lowercased(), [])
    (self.summary, self.options, opening) = (summary, options, .layer(wrap))
  }

  /// Whether this wraps another store.
  public var isLayer: Bool { if case .layer = opening { true } else { false } }
}
