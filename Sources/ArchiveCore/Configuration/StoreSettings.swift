import StoreSupport

/// What a URL tells a backend.
public struct StoreSettings: Sendable {
  /// What stands between the scheme's colon and the options, still percent-encoded. It may hold a password.
  public let address: String
  /// The values of the backend's own options.
  public private(set) var options: [String: String]
  /// False for `durability=relaxed`: a power cut may then lose recent writes, but must corrupt nothing.
  public private(set) var isDurable = true
  /// Whether nothing may be created or changed.
  public private(set) var isReadOnly = false
  /// Whether opening a store that does not exist is an error; see ``missingStore(_:)``.
  public private(set) var mustExist = false
  /// The size beyond which a value should not even be read.
  public private(set) var limits = ArchiveLimits()
  private(set) var hidesKeys = false
  private(set) var format = ArchiveFormat.binary
  private let isVerbatim: Bool
  private let paths: PathResolver
  /// The first path that was asked for, apart from options. Just after the backend has been opened, that is where the store is.
  private let location = Monitor<String?>(nil)

  package static let commonOptions = [
    "format": "binary (the default) or xml, for writing; reading detects the format",
    "durability": "full (the default), or relaxed: a power cut may lose recent writes",
    "readonly": "true refuses every write",
    "create": "false makes a store that does not exist an error",
    "max_size": "the largest value in bytes (268435456)",
    "hide_keys": "true keeps store keys out of errors",
  ]

  init(address: String, isVerbatim: Bool, options: [String: String], baseDirectory: String? = nil) throws {
    self.address = address
    self.isVerbatim = isVerbatim
    self.options = options
    paths = PathResolver(baseDirectory: baseDirectory)
    format = try choice("format", ["binary": .binary, "xml": .xml]) ?? format
    isDurable = try choice("durability", ["full": true, "relaxed": false]) ?? true
    isReadOnly = try flag("readonly") ?? false
    hidesKeys = try flag("hide_keys") ?? false
    mustExist = try flag("create") == false
    limits.maxSize = try integer("max_size", in: 1...Int(Int32.max)) ?? limits.maxSize
  }

  /// The address as a plain name, as in `defaults:com.example.app`.
  public func name() throws -> String {
    let name = try decoded(address.hasPrefix("//") ? String(address.dropFirst(2)) : address)
    guard !["", ".", ".."].contains(name), !name.utf8.contains(UInt8(ascii: "/")) else {
      throw ArchiveError(.configuration, "the URL needs a name without slashes", remedy: "Write it as scheme:name.")
    }
    return name
  }

  /// The address as an absolute path. It may be given as `///absolute`, `/absolute`, `relative` or `~/in-home`.
  ///
  /// It throws as ``resolve(_:)`` does.
  public func path() throws -> String {
    guard !isVerbatim else { return try resolve(address) }
    guard let start = ["///", "//localhost/"].first(where: { address.utf8.starts(with: $0.utf8) }) else {
      guard !address.hasPrefix("//") else {
        throw ArchiveError(
          .configuration, "the URL names a host where a path belongs",
          remedy: "Write scheme:///absolute/path or scheme:relative/path.")
      }
      return try resolve(decoded(address), typed: address)
    }
    let typed = "/" + String(address.unicodeScalars.dropFirst(start.count))
    return try resolve(decoded(typed), typed: typed)
  }

  /// An option as an absolute path, or nil if it is not given.
  public func path(_ option: String) throws -> String? { try options[option].map { try paths.resolve($0) } }

  /// Makes a path absolute, so that it stays put if the working directory changes.
  ///
  /// `~` is `HOME`. A relative path starts at the folder of the configuration file, or else at the working directory.
  /// Throws a `configuration` error if nothing is there yet and the path looks mistyped, as with an unexpanded `$HOME`.
  public func resolve(_ path: String) throws -> String { try resolve(path, typed: nil) }

  /// An option as a whole number in a range, or nil if it is not given.
  public func integer(_ option: String, in range: ClosedRange<Int>) throws -> Int? {
    guard let text = options[option] else { return nil }
    guard let number = Int(text.trimmingCharacters(in: .whitespaces)), range.contains(number) else {
      throw ArchiveError(
        .configuration, "\(option) must be a whole number from \(range.lowerBound) to \(range.upperBound)")
    }
    return number
  }

  /// An option as true or false, or nil if it is not given.
  public func flag(_ option: String) throws -> Bool? {
    try choice(option, ["true": true, "false": false, "1": true, "0": false, "yes": true, "no": false])
  }

  /// The error to throw if ``mustExist`` is set and nothing is at `location`.
  public func missingStore(_ location: String) -> ArchiveError {
    ArchiveError(.configuration, "there is no store at \(location)", remedy: "Check the URL.")
  }

  var engineOptions: Engine.Options {
    var options = Engine.Options()
    options.limits = limits
    options.isReadOnly = isReadOnly
    options.hidesKeys = hidesKeys
    options.isDurable = isDurable
    options.location = location.withLock { $0 }
    return options
  }

  func cacheCapacity() throws -> Int {
    guard let capacity = try integer("capacity", in: 1...Int.max / 4) else {
      throw ArchiveError(.configuration, "a cache needs a capacity", remedy: "Add ?capacity=BYTES to the URL.")
    }
    return capacity
  }

  func restricted(to backend: Backend) -> StoreSettings {
    var settings = self
    settings.options = options.filter { backend.options[$0.key] != nil }
    return settings
  }

  /// What an option's word stands for, or nil if it is not given.
  public func choice<Value>(_ option: String, _ values: [String: Value]) throws -> Value? {
    guard let text = options[option] else { return nil }
    guard let value = values[text.trimmingCharacters(in: .whitespaces).lowercased()] else {
      throw ArchiveError(.configuration, "\(option) must be one of: \(values.keys.sorted().joined(separator: ", "))")
    }
    return value
  }

  private func resolve(_ path: String, typed: String?) throws -> String {
    let resolved = try paths.resolve(path, typed: typed)
    location.withLock { $0 = $0 ?? resolved }
    return resolved
  }

  private func decoded(_ text: String) throws -> String {
    guard let plain = text.removingPercentEncoding, !plain.utf8.contains(0) else {
      throw ArchiveError(.configuration, "the URL has a bad percent escape", remedy: "Write a percent sign as %25.")
    }
    return plain
  }
}
