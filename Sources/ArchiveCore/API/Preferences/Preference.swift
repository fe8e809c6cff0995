/// A typed setting with a key and a default value.
///
/// Booleans, numbers, strings, dates, data, types with such a raw value, and arrays and dictionaries of these are
/// stored as plist values, which `UserDefaults` and `plutil` can read. So is a file URL, as its path. Any other type is
/// stored as an archive.
public struct Preference<Value> {
  /// The key in the store.
  public let key: String
  /// The value to use while none is stored.
  public let defaultValue: Value

  /// Creates a preference. This does not access any store.
  public init(_ key: String, default defaultValue: Value) {
    self.key = key
    self.defaultValue = defaultValue
  }
}

extension Preference: Sendable where Value: Sendable {}

extension Archives {
  /// Returns a preference's stored value, or its default if none is stored.
  ///
  /// A launch argument set with ``Archives/overridePreferences(with:)`` takes precedence.
  ///
  /// - Throws: A `typeMismatch` error if the stored value has another type, in which case it is left as it is, and the
  ///   other decoding errors and common errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func value<Value>(for preference: Preference<Value>) throws -> Value { try getting(preference).run() }

  /// Asynchronously returns a preference's stored value, or its default if none is stored.
  ///
  /// A launch argument set with ``Archives/overridePreferences(with:)`` takes precedence.
  ///
  /// - Throws: A `typeMismatch` error if the stored value has another type, in which case it is left as it is, and the
  ///   other decoding errors and common errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`.
  /// - Complexity: One read, and decoding one value.
  public nonisolated(nonsending) func value<Value>(for preference: Preference<Value>) async throws -> Value {
    try await getting(preference).run()
  }

  /// Stores a preference's value.
  ///
  /// - Throws: The common, encoding and write errors listed under ``Archives``.
  /// - Complexity: Encoding one value, and one commit.
  public func set<Value>(_ value: Value, for preference: Preference<Value>) throws {
    try setting(value, for: preference).run()
  }

  /// Asynchronously stores a preference's value.
  ///
  /// - Throws: The common, encoding and write errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`, in which case nothing was written.
  /// - Complexity: Encoding one value, and one commit.
  public nonisolated(nonsending) func set<Value>(_ value: Value, for preference: Preference<Value>) async throws {
    try await setting(value, for: preference).run()
  }

  /// Removes a preference's stored value, so that its default applies again.
  ///
  /// - Throws: The common and write errors listed under ``Archives``.
  /// - Complexity: One commit.
  public func reset<Value>(_ preference: Preference<Value>) throws {
    try writing(Change(key: preference.key, data: nil)).run()
  }

  /// Asynchronously removes a preference's stored value, so that its default applies again.
  ///
  /// - Throws: The common and write errors listed under ``Archives``. Cancelling the task can throw
  ///   `CancellationError`, in which case nothing was written.
  /// - Complexity: One commit.
  public nonisolated(nonsending) func reset<Value>(_ preference: Preference<Value>) async throws {
    try await writing(Change(key: preference.key, data: nil)).run()
  }

  /// Returns a sequence of a preference's value: first the current one, then after each change.
  ///
  /// The sequence throws the errors of `value(for:)`.
  ///
  /// - Complexity: While the sequence is awaited, the key is read again after commits and periodically. It is decoded
  ///   only when it has changed.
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
  /// Returns a preference's stored value, or its default if none is stored.
  ///
  /// A launch argument set with ``Archives/overridePreferences(with:)`` takes precedence.
  ///
  /// - Throws: The errors listed under ``ArchiveSnapshot``, and the decoding errors listed under ``Archives``.
  /// - Complexity: One read, and decoding one value.
  public func value<Value>(for preference: Preference<Value>) throws -> Value {
    try preference.value(of: read(preference.key), in: archives)
  }
}
