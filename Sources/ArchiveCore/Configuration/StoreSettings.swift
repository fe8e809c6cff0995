import StoreSupport

/// The address and options from a store's URL, as passed to a backend or layer when it is opened.
public struct StoreSettings: Sendable {
  /// The part of the URL between the scheme's colon and the options, still percent-encoded. It may contain a password.
  public let address: String
  /// The values of the options that this backend or layer has declared, by name.
  public private(set) var options: [String: String]
  /// Whether a write must be on disk before it returns.
  ///
  /// This is false for `durability=relaxed`. A power cut may then lose recent writes, but must not corrupt the store.
  public private(set) var isDurable = true
  /// Whether the store must not create or change anything, as with `readonly=true`.
  public private(set) var isReadOnly = false
  /// Whether opening a store that does not exist is an error, as with `create=false`; see ``missingStore(_:)``.
  public private(set) var mustExist = false
  /// The limits from `max_size`. A backend should refuse to read a value larger than `limits.maxSize`.
  public private(set) var limits = ArchiveLimits()
  private(set) var hidesKeys = false
  private(set) var format = ArchiveFormat.binary
  /// Whether `address` is a bare path, which has no percent escapes.
  private let isVerbatim: Bool
  private let paths: PathResolver
  /// The first path that a plugin has resolved, not counting paths in options. Right after the backend has been opened,
  /// this is the store's location, which a move compares with that of its destination.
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

  /// Returns the address as a plain name, as in `defaults:com.example.app`.
  ///
  /// - Throws: A `configuration` error if the name is empty, is `.` or `..`, or has a slash or a bad percent escape.
  public func name() throws -> String {
    let name = try decoded(address.hasPrefix("//") ? String(address.dropFirst(2)) : address)
    guard !["", ".", ".."].contains(name), !name.utf8.contains(UInt8(ascii: "/")) else {
      throw ArchiveError(.configuration, "the URL needs a name without slashes", remedy: "Write it as scheme:name.")
    }
    return name
  }

  /// Returns the address as an absolute path.
  ///
  /// The URL may give it as `///absolute`, `/absolute`, `relative` or `~/in-home`.
  ///
  /// - Throws: A `configuration` error if the address names a host or has a bad percent escape, and the errors of
  ///   ``resolve(_:)``.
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

  /// Returns an option's value as an absolute path, or nil if the option is not given.
  ///
  /// - Throws: The errors of ``resolve(_:)``.
  public func path(_ option: String) throws -> String? { try options[option].map { try paths.resolve($0) } }

  /// Makes a path absolute, so that it keeps its meaning if the working directory changes.
  ///
  /// `~` stands for `HOME`. A relative path starts at the folder of the configuration file, or else at the working
  /// directory. This looks at the file system, but creates nothing.
  ///
  /// - Throws: A `configuration` error if the path is empty, or if nothing is there yet and the path is probably wrong:
  ///   it looks mistyped, as with an unexpanded `$HOME`, or there is data where release 1.1 would have looked.
  public func resolve(_ path: String) throws -> String { try resolve(path, typed: nil) }

  /// Returns an option's value as an integer, or nil if the option is not given.
  ///
  /// - Throws: A `configuration` error if the value is not an integer in `range`.
  public func integer(_ option: String, in range: ClosedRange<Int>) throws -> Int? {
    guard let text = options[option] else { return nil }
    guard let number = Int(text.trimmingCharacters(in: .whitespaces)), range.contains(number) else {
      throw ArchiveError(
        .configuration, "\(option) must be a whole number from \(range.lowerBound) to \(range.upperBound)")
    }
    return number
  }

  /// Returns an option's value as a Boolean, or nil if the option is not given.
  ///
  /// - Throws: A `configuration` error unless the value is `true`, `false`, `yes`, `no`, `1` or `0`.
  public func flag(_ option: String) throws -> Bool? {
    try choice(option, ["true": true, "false": false, "1": true, "0": false, "yes": true, "no": false])
  }

  /// Returns the `configuration` error to throw if ``mustExist`` is set and there is no store at `location`.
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

  /// Returns a copy with only the options that `backend` has declared.
  func restricted(to backend: Backend) -> StoreSettings {
    var settings = self
    settings.options = options.filter { backend.options[$0.key] != nil }
    return settings
  }

  /// Looks an option's value up in `values`, ignoring its case, or returns nil if the option is not given.
  ///
  /// The keys of `values` must be in lower case.
  ///
  /// - Throws: A `configuration` error that lists the valid words, if the value is none of them.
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
