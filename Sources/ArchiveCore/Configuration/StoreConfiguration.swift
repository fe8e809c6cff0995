import StoreSupport

/// A store's URL with further options, to read from a file or to embed in an app's own configuration.
///
///     { "url": "zlib+lmdb:///var/lib/app", "options": { "level": 6, "readonly": true } }
public struct StoreConfiguration: Codable, Hashable, Sendable {
  /// The store's URL.
  public var url: String
  /// Options as in the URL, over which they win. They need no percent-encoding.
  public var options: [String: String]
  /// The folder of the file that this was read from, at which its relative paths start.
  private(set) var baseDirectory: String?
  /// It has one element at most. A struct cannot hold another of its own type directly.
  private var nextStores: [StoreConfiguration] = []

  /// The store to go on with once this one has been moved there. In a file, it is a URL or a configuration of its own.
  ///
  /// It has its own options, but takes `readonly` and `max_size` from this one unless it gives them. A handle keeps the
  /// `format` and `hide_keys` of its first store, and never exceeds that one's `max_size`.
  public var next: StoreConfiguration? {
    get {
      guard var next = nextStores.first else { return nil }
      next.baseDirectory = next.baseDirectory ?? baseDirectory
      return next
    }
    set { nextStores = newValue.map { [$0] } ?? [] }
  }

  /// Creates a configuration. `next` is the URL of the store to go on with after a move.
  public init(url: String, options: [String: String] = [:], next: String? = nil) {
    self.url = url
    self.options = options
    self.next = next.map { StoreConfiguration(url: $0) }
  }

  /// Reads a JSON file or any kind of property list, told apart by content.
  ///
  /// A relative path in the file starts at the file's folder, so it names one store from any working directory.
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

  /// Decodes a configuration. Options may be text, whole numbers or Booleans, and a misspelt key is an error.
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

  /// Encodes the URL, the options and the next store, as ``init(from:)`` reads them.
  public func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: AnyCodingKey.self)
    try container.encode(url, forKey: AnyCodingKey(stringValue: "url"))
    try container.encode(options, forKey: AnyCodingKey(stringValue: "options"))
    try container.encodeIfPresent(next, forKey: AnyCodingKey(stringValue: "next"))
  }

  /// Whether the URLs, the options and the next stores are the same, wherever they were read from.
  public static func == (left: Self, right: Self) -> Bool {
    left.url == right.url && left.options == right.options && left.nextStores == right.nextStores
  }

  /// Hashes the URL and the options.
  public func hash(into hasher: inout Hasher) {
    hasher.combine(url)
    hasher.combine(options)
  }

  /// Those of the URL too.
  func allOptions() throws -> [String: String] {
    try StoreURL(url).options.merging(options) { _, explicit in explicit }
  }

  /// ``next`` with the options that describe the program rather than its store, and so still hold after a move.
  package func completedNext() throws -> StoreConfiguration? {
    guard var next else { return nil }
    let own = try next.allOptions()
    let inherited = try allOptions()
    for name in ["readonly", "max_size"] where own[name] == nil {
      next.options[name] = inherited[name]
    }
    return next
  }

  /// This configuration, with relative paths that stay put if the working directory changes.
  var anchoredAtWorkingDirectory: StoreConfiguration {
    var anchored = self
    anchored.baseDirectory = baseDirectory ?? FileManager.default.currentDirectoryPath
    return anchored
  }

  /// Nil for a pipe or standard input, which are in no folder that a path could be meant to start from.
  private static func folder(of path: String) throws -> String? {
    let folder = Files.parent(of: path)
    guard try FileStatus(of: path)?.isRegular == true, !["/dev", "/dev/fd", "/proc/self/fd"].contains(folder) else {
      return nil
    }
    return try Files.realPath(folder)
  }

  /// JSON with comments or bare keys starts like an OpenStep plist. Outside comments, the first separator tells them apart.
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
      // The parser's own message can quote the text, and so a password.
      throw ArchiveError(
        .configuration, "the JSON is not valid", remedy: #"Write it as {"url": "lmdb:///dir", "options": {}}."#)
    } catch DecodingError.typeMismatch(_, let context), DecodingError.valueNotFound(_, let context) {
      let name = context.codingPath.last?.stringValue
      throw ArchiveError(.configuration, "\(name.map { "\"\($0)\"" } ?? "the file") holds the wrong type of value")
    }
  }
}

private struct NextStore: Decodable {
  let configuration: StoreConfiguration

  init(from decoder: any Decoder) throws {
    let url = try? decoder.singleValueContainer().decode(String.self)
    configuration = try url.map { StoreConfiguration(url: $0) } ?? StoreConfiguration(from: decoder)
  }
}

private struct OptionValue: Decodable {
  let text: String

  init(from decoder: any Decoder) throws {
    let value = try decoder.singleValueContainer()
    // A plist reads a Boolean as a number too, which does no harm: flags also take 1 and 0.
    text =
      try (try? value.decode(Int.self)).map(String.init) ?? (try? value.decode(Bool.self)).map(String.init)
      ?? value.decode(String.self)
  }
}
