import StoreSupport

/// A store's URL with further options, which you can read from a file or embed in your app's own configuration.
///
///     { "url": "zlib+lmdb:///var/lib/app", "options": { "level": 6, "readonly": true } }
public struct StoreConfiguration: Codable, Hashable, Sendable {
  /// The store's URL.
  public var url: String
  /// Options with the same names as in a URL. They override those in ``url``, and need no percent-encoding.
  public var options: [String: String]
  /// The folder that relative paths start from: that of the file which this configuration was read from.
  private(set) var baseDirectory: String?
  /// The storage for `next`, with at most one element. It is an array because a struct cannot directly contain its own
  /// type.
  private var nextStores: [StoreConfiguration] = []

  /// The store to switch to once this one has been moved there. In a file, it is a URL or a nested configuration.
  ///
  /// The next store has its own options, but inherits `readonly` and `max_size` unless it sets them. After the switch,
  /// an ``Archives`` keeps the `format` and `hide_keys` of its first store, and never exceeds that store's `max_size`.
  public var next: StoreConfiguration? {
    get {
      guard var next = nextStores.first else { return nil }
      next.baseDirectory = next.baseDirectory ?? baseDirectory
      return next
    }
    set { nextStores = newValue.map { [$0] } ?? [] }
  }

  /// Creates a configuration. `next` is the URL of the store to switch to after a move.
  public init(url: String, options: [String: String] = [:], next: String? = nil) {
    self.url = url
    self.options = options
    self.next = next.map { StoreConfiguration(url: $0) }
  }

  /// Reads a configuration from a JSON file or a property list, detecting the format from the contents.
  ///
  /// Relative paths in the file start at the file's folder, so the file names the same store from any working
  /// directory.
  ///
  /// - Throws: A `configuration` error if the file cannot be read, is larger than 1 MiB, or is not a valid
  ///   configuration.
  public init(contentsOfFile path: String) throws {
    guard !path.contains("://") else {
      throw ArchiveError(
        .configuration, "a URL stands where a configuration file belongs", remedy: "Use ARCHIVE_STORE_URL.")
    }
    do {
      let data = try OpenFile(existing: path).drain(limits: ArchiveLimits(maxSize: 1 << 20))
      guard DataFormat(detecting: data) != .empty else {
        throw ArchiveError(.configuration, "the file is empty", remedy: #"Write {"url": "lmdb:///dir"} into it."#)
      }
      self = try Self.isJSON(data) ? Self.fromJSON(data) : Unarchiver().decode(Self.self, from: data)
      baseDirectory = try Self.folder(of: path)
    } catch {
      var error = ArchiveError(wrapping: error)
      error.kind = .configuration
      error.message = "\(path): \(error.message)"
      throw error
    }
  }

  /// Decodes a configuration with the keys `url`, `options` and `next`. Options may be strings, integers or Booleans.
  ///
  /// - Throws: A `configuration` error if `url` is missing or another key is present, and the decoder's own errors.
  public init(from decoder: any Decoder) throws {
    let container = try decoder.container(keyedBy: AnyCodingKey.self)
    let keys = container.allKeys.map(\.stringValue)
    if let unknown = keys.sorted().first(where: { !["url", "options", "next"].contains($0) }) {
      throw ArchiveError(
        .configuration, "\"\(unknown.prefix(60))\" is not a setting", remedy: "Valid keys: url, options, next.")
    }
    guard keys.contains("url") else { throw ArchiveError(.configuration, "\"url\" is missing") }
    url = try container.decode(String.self, forKey: AnyCodingKey(stringValue: "url"))
    options =
      try container.decodeIfPresent([String: OptionValue].self, forKey: AnyCodingKey(stringValue: "options"))?
      .mapValues(\.text) ?? [:]
    next = try container.decodeIfPresent(NextStore.self, forKey: AnyCodingKey(stringValue: "next"))?.configuration
  }

  /// Encodes the URL, the options and the next store, in the form that ``init(from:)`` reads.
  ///
  /// - Throws: The encoder's errors.
  public func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: AnyCodingKey.self)
    try container.encode(url, forKey: AnyCodingKey(stringValue: "url"))
    try container.encode(options, forKey: AnyCodingKey(stringValue: "options"))
    try container.encodeIfPresent(next, forKey: AnyCodingKey(stringValue: "next"))
  }

  /// Returns whether two configurations have the same URL, options and next store, whichever files they came from.
  public static func == (left: Self, right: Self) -> Bool {
    left.url == right.url && left.options == right.options && left.nextStores == right.nextStores
  }

  /// Hashes the URL and the options.
  public func hash(into hasher: inout Hasher) {
    hasher.combine(url)
    hasher.combine(options)
  }

  /// Returns the URL's options merged with `options`, which take precedence.
  func allOptions() throws -> [String: String] {
    try StoreURL(url).options.merging(options) { _, explicit in explicit }
  }

  /// Returns ``next`` with `readonly` and `max_size` inherited from this configuration. Those two describe the program
  /// and not its store, so they still apply after a move.
  package func completedNext() throws -> StoreConfiguration? {
    guard var next else { return nil }
    let own = try next.allOptions()
    let inherited = try allOptions()
    for name in ["readonly", "max_size"] where own[name] == nil {
      next.options[name] = inherited[name]
    }
    return next
  }

  /// A copy whose relative paths keep their meaning if the working directory changes later.
  var anchoredAtWorkingDirectory: StoreConfiguration {
    var anchored = self
    anchored.baseDirectory = baseDirectory ?? FileManager.default.currentDirectoryPath
    return anchored
  }

  /// Returns the real path of a file's folder, or nil for a pipe or standard input, which has no folder that relative
  /// paths could sensibly start from.
  private static func folder(of path: String) throws -> String? {
    let folder = Files.parent(of: path)
    guard try FileStatus(of: path)?.isRegular == true, !["/dev", "/dev/fd", "/proc/self/fd"].contains(folder) else {
      return nil
    }
    return try Files.realPath(folder)
  }

  /// Returns whether a file is JSON. JSON5 with comments or unquoted keys starts like an OpenStep plist, so then the
  /// first `:` or `=` outside a comment decides.
  private static func isJSON(_ data: Data) throws -> Bool {
    let format = DataFormat(detecting: data)
    guard format == .openStep else { return format == .json }
    let text = String(decoding: try data.textAsUTF8(), as: UTF8.self)
    return text.prefixMatch(of: #/(?://.*|/\*[\s\S]*?(?:\*/|$)|[^:=])*+([:=])/#)?.1 != "="
  }

  private static func fromJSON(_ data: Data) throws -> StoreConfiguration {
    let decoder = JSONDecoder()
    // Configuration files are edited by hand, and get comments and trailing commas.
    decoder.allowsJSON5 = true
    do {
      return try decoder.decode(Self.self, from: data.textAsUTF8())
    } catch DecodingError.dataCorrupted {
      // Leave out the parser's own message, since it can quote the file and so reveal a password.
      throw ArchiveError(
        .configuration, "the JSON is not valid", remedy: #"Write it as {"url": "lmdb:///dir", "options": {}}."#)
    } catch DecodingError.typeMismatch(_, let context), DecodingError.valueNotFound(_, let context) {
      let name = context.codingPath.last?.stringValue
      throw ArchiveError(.configuration, "\(name.map { "\"\($0)\"" } ?? "the file") holds the wrong type of value")
    }
  }
}

/// Decodes `next`, which is either a URL or a nested configuration.
private struct NextStore: Decodable {
  let configuration: StoreConfiguration

  init(from decoder: any Decoder) throws {
    let url = try? decoder.singleValueContainer().decode(String.self)
    configuration = try url.map { StoreConfiguration(url: $0) } ?? StoreConfiguration(from: decoder)
  }
}

/// Decodes an option's string, integer or Boolean as text.
private struct OptionValue: Decodable {
  let text: String

  init(from decoder: any Decoder) throws {
    let value = try decoder.singleValueContainer()
    // A plist's Boolean also decodes as a number. That is harmless, since flags accept 1 and 0.
    text =
      try (try? value.decode(Int.self)).map(String.init) ?? (try? value.decode(Bool.self)).map(String.init)
      ?? value.decode(String.self)
  }
}
