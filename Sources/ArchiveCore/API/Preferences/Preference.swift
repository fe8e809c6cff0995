/// A typed setting with a default.
///
/// Booleans, numbers, text, dates, data, types with such a raw value, and arrays and dictionaries of these are stored as
/// plist values, which `UserDefaults` and `plutil` read. So is a file URL, as its path. Any other type is an archive.
public struct Preference<Value> {
  /// The key in the store.
  public let key: String
  /// The value while none is stored.
  public let defaultValue: Value

  /// Creates a preference.
  public init(_ key: String, default defaultValue: Value) {
    self.key = key
    self.defaultValue = defaultValue
  }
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
    try writing(Change(key: preference.key, data: nil)).run()
  }

  /// Removes the stored value, so that the default holds again.
  public nonisolated(nonsending) func reset<Value>(_ preference: Preference<Value>) async throws {
    try await writing(Change(key: preference.key, data: nil)).run()
  }

  /// A preference's value, now and after each change.
  public func values<Value: Sendable>(for preference: Preference<Value>) -> ArchiveObservation<Value> {
    observation(of: preference.key) { try preference.value(of: $0, in: self) }
  }

  private func setting<Value>(_ value: Value, for preference: Preference<Value>) throws -> Call<Void, Void> {
    writing(Change(try preference.change(to: value, in: self)))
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
