extension Unarchiver {
  /// Decodes a stored value, which may also be a plain plist string that a preference or `UserDefaults` wrote.
  ///
  /// Such a string needs special handling for some types: `decode` would turn a path into a relative URL, and the text
  /// "$null" into nil.
  @inline(__always)
  func decodeStored<Value>(_ type: Value.Type, from data: Data) throws -> Value {
    try Self.mayBePlainText(type) ? decodeText(type, from: data) : decode(type, from: data)
  }

  private static let typesOfText: [Any.Type] = [URL.self, URL?.self, String?.self]

  static func mayBePlainText(_ type: Any.Type) -> Bool { typesOfText.contains { $0 == type } }

  /// Decodes a type for which `mayBePlainText` is true. It is kept out of line, since a function that contains a cast
  /// looks up type metadata on every call.
  @inline(never)
  private func decodeText<Value>(_ type: Value.Type, from data: Data) throws -> Value {
    guard case .string(let text) = try PlistValue(data: data, limits: limits) else {
      return try decode(type, from: data)
    }
    let meaning: Any? = type == String?.self ? text : Self.fileURL(path: text)
    guard let meaning, let value = meaning as? Value else { return try decode(type, from: data) }
    return value
  }

  private static func fileURL(path: String) -> URL? {
    if path.hasPrefix("/") { return URL(filePath: path) }
    return path == "~" || path.hasPrefix("~/") ? URL(filePath: PathResolver.home + path.dropFirst()) : nil
  }
}
