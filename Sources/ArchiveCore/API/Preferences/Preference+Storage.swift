// Converting a preference's value to and from stored bytes.
extension Preference {
  /// Returns the preference's value: a launch argument, else the stored value, else a fallback, else the default.
  func value(of stored: StoredValue?, in archives: Archives) throws -> Value {
    if let argument = archives.store.launchArguments.withLock({ $0[key] }) {
      return try value(ofArgument: argument, in: archives)
    }
    guard let stored else { return try archives.decode(Value.self, from: nil, forKey: key) ?? defaultValue }
    if let bytes = rawBytes(of: stored, in: archives), let value = bytes as? Value { return value }
    return try value(in: stored.data, of: archives)
  }

  /// Returns the change that stores `value`: a plain plist if possible, and otherwise an archive. Setting nil removes
  /// the key if the default is nil too.
  func change(to value: Value, in archives: Archives) throws -> StoreBatch.Change {
    if isNil(value), isNil(defaultValue) { return StoreBatch.Change(key: key, data: nil) }
    guard let plist = Self.plist(for: value) else { return try archiving(value, in: archives) }
    if case .data(let bytes) = plist {
      // A defaults domain returns a data entry as raw bytes, which only a `Data` preference can read back. So archive
      // other types, and also bytes that would be mistaken for a value encoded by the store.
      guard Self.isData, !Self.isEncodedByStore(bytes, in: archives) else { return try archiving(value, in: archives) }
      if archives.capabilities.contains(.nativeValues) { return StoreBatch.Change(key: key, data: bytes) }
    }
    return try nativeChange(to: plist, in: archives) ?? archiving(value, in: archives)
  }

  private func archiving(_ value: Value, in archives: Archives) throws -> StoreBatch.Change {
    var archives = archives
    // In a defaults domain, only the checksum distinguishes this archive from the raw bytes of a `Data` preference, and
    // only the binary format has a checksum.
    if Self.isData { archives.archiver.format = .binary }
    return StoreBatch.Change(key: key, data: try archives.encode(value, forKey: key))
  }

  /// Returns the change that stores a plain plist, or nil if it would not decode again. That happens when a type has a
  /// raw value but decodes itself from something else.
  private func nativeChange(to plist: PlistValue, in archives: Archives) throws -> StoreBatch.Change? {
    var data = try archives.store.screening(key) {
      try plist.encoded(preferring: archives.archiver.format, limits: archives.archiver.limits)
    }
    Checksum.add(to: &data)
    guard let copy = try? value(in: data, of: archives), Self.isAlike(Self.plist(for: copy), plist) else { return nil }
    var change = StoreBatch.Change(key: key, data: data)
    change.isNative = true
    return change
  }

  /// Decodes an archive or a plain plist. Throws `typeMismatch` if a Boolean is stored for a number.
  func value(in data: Data, of archives: Archives) throws -> Value {
    let value = try archives.decode(Value.self, from: data, forKey: key) as Value
    // The unarchiver accepts a Boolean where a number is wanted, as Foundation's does. A preference must not.
    if data.count < 256, let own = PlistValue(plain: value), own != .bool(true), own != .bool(false),
      case .bool = try PlistValue(data: data)
    {
      try archives.store.screening(key) {
        throw ArchiveError(.typeMismatch, "a Boolean is stored where \(Value.self) is wanted")
      }
    }
    return value
  }

  private static var isData: Bool { Value.self == Data.self || Value.self == Data?.self }
  private static var isURL: Bool { Value.self == URL.self || Value.self == URL?.self }

  /// Returns the plain plist form of a value, if it has one. A file URL becomes its path, as in `UserDefaults`.
  private static func plist(for value: Value) -> PlistValue? {
    guard isURL, let url = value as? URL else { return PlistValue(plain: value) }
    let path = url.path(percentEncoded: false)
    return url.isFileURL && url.baseURL == nil && URL(filePath: path) == url ? .string(path) : nil
  }

  /// Loosely compares `original` with `copy`, the result of encoding and decoding it. Two strings must be equal.
  /// Otherwise any `copy` but nil passes, since an exact comparison would fail for dates, which XML rounds to the
  /// second.
  private static func isAlike(_ copy: PlistValue?, _ original: PlistValue) -> Bool {
    switch (copy, original) {
    case (nil, _): false
    case (.string(let copy)?, .string(let original)): copy == original
    default: true
    }
  }

  /// Returns the bytes of a `Data` preference if they are stored raw, or nil if they have to be decoded.
  private func rawBytes(of stored: StoredValue, in archives: Archives) -> Data? {
    guard Self.isData, !stored.isNative else { return nil }
    if let bytes = DataEntry.unwrap(stored.data) { return bytes }
    guard !Self.isEncodedByStore(stored.data, in: archives) else { return nil }
    let isRaw = archives.capabilities.contains(.nativeValues) || DataEntry.isArchiveOfOtherType(stored.data)
    return isRaw ? stored.data : nil
  }

  /// Returns whether bytes look like a value that a store has encoded: they have a checksum trailer, valid or not, or
  /// the signature of a layer that this handle lacks.
  private static func isEncodedByStore(_ bytes: Data, in archives: Archives) -> Bool {
    let data = archives.store.follower.engine.layers.zlibProbe.contents(of: bytes) ?? bytes
    return Checksum.hasTrailer(data) || data.hasMarkOfLayer
  }
}

private func isNil(_ value: some Any) -> Bool { if case Optional<Any>.none = value as Any { true } else { false } }
