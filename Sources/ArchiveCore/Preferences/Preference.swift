/// A typed setting with a default.
///
/// Booleans, numbers, text, dates, data, and arrays and dictionaries of these are stored as plist values, which
/// `UserDefaults` and `plutil` read. Any other type is an archive.
public struct Preference<Value> {
  /// The key in the store.
  public let key: String
  /// The value while none is stored.
  public let defaultValue: Value

  /// Creates a preference.
  public init(_ key: String, default defaultValue: Value) { (self.key, self.defaultValue) = (key, defaultValue) }

  func value(of stored: StoredValue?, in archives: Archives) throws -> Value {
    // A store of plist values hands out a data entry as it is.
    if let stored, !stored.isNative, Self.isData, archives.capabilities.contains(.nativeValues),
      let data = stored.data as? Value
    {
      return data
    }
    guard let value: Value = try archives.decode(Value.self, from: stored, forKey: key) else { return defaultValue }
    // The unarchiver takes a Boolean for a number, as Foundation's does.
    if let stored, let own = (value as? any PlistConvertible)?.plistValue, own != .bool(true), own != .bool(false),
      stored.data.count < 256, case .bool = try PlistValue(data: stored.data)
    {
      try archives.store.screening(key) {
        throw ArchiveError(.typeMismatch, "a Boolean is stored where \(Value.self) is wanted")
      }
    }
    return value
  }

  private static var isData: Bool { Value.self == Data.self || Value.self == Data?.self }
}

extension Preference: Sendable where Value: Sendable {}

extension Archives {
  /// The stored value, else the default. One of another type throws, and is left as it is.
  public func value<Value>(for preference: Preference<Value>) throws -> Value { try getting(preference).run() }

  /// The stored value, else the default. One of another type throws, and is left as it is.
  public nonisolated(nonsending) func value<Value>(for preference: Preference<Value>) async throws -> Value {
    try await getting(preference).run()
  }

  /// Stores a preference's value.
  public func set<Value>(_ value: Value, for preference: Preference<Value>) throws {
    try setting(value, for: preference).run()
  }

  /// Stores a preference's value.
  public nonisolated(nonsending) func set<Value>(_ value: Value, for preference: Preference<Value>) async throws {
    try await setting(value, for: preference).run()
  }

  /// Removes the stored value, so that the default holds again.
  public func reset<Value>(_ preference: Preference<Value>) throws {
    try writing(nil, forKey: preference.key, if: nil).run()
  }

  /// Removes the stored value, so that the default holds again.
  public nonisolated(nonsending) func reset<Value>(_ preference: Preference<Value>) async throws {
    try await writing(nil, forKey: preference.key, if: nil).run()
  }

  /// A preference's value, now and after each change.
  public func values<Value: Sendable>(for preference: Preference<Value>) -> ArchiveObservation<Value> {
    observation(of: preference.key) { try preference.value(of: $0, in: self) }
  }

  func setting<Value>(_ value: Value, for preference: Preference<Value>) throws -> Call<Void, Void> {
    var change = StoreBatch.Change(key: preference.key, data: nil)
    let convertible = value as? any PlistConvertible
    switch convertible?.plistValue {
    case .data(let data) where capabilities.contains(.nativeValues): change.data = data
    case let plist?:
      change.data = try store.screening(change.key) {
        try plist.encoded(preferring: archiver.format, limits: archiver.limits)
      }
      change.isNative = true
    case nil where isNil(value) && isNil(preference.defaultValue): break
    case nil: change.data = try encode(value, forKey: change.key)
    }
    return writing { $0.commit.add(change) }
  }

  private func getting<Value>(_ preference: Preference<Value>) -> Call<StoredValue?, Value> {
    reading(preference.key).then { try preference.value(of: $0, in: self) }
  }
}

extension ArchiveSnapshot {
  /// The stored value of a preference, else its default.
  public func value<Value>(for preference: Preference<Value>) throws -> Value {
    try preference.value(of: read(preference.key), in: archives)
  }
}

private func isNil(_ value: some Any) -> Bool { if case Optional<Any>.none = value as Any { true } else { false } }
