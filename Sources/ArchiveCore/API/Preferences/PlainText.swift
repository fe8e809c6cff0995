extension Unarchiver {
  /// As `decode`, and also right for plain text that a preference or `UserDefaults` has stored. In an archive, a path
  /// would be a relative URL, and "$null" would be nil.
  @inline(__always)
  func decodeStored<Value>(_ type: Value.Type, from data: Data) throws -> Value {
    let isURL = type == URL.self || type == URL?.self
    guard isURL || type == String?.self, case .string(let text) = try PlistValue(data: data, limits: limits) else {
      return try decode(type, from: data)
    }
    let meaning: Any? = isURL ? Self.fileURL(path: text) : text
    guard let meaning, let value = meaning as? Value else { return try decode(type, from: data) }
    return value
  }

  private static func fileURL(path: String) -> URL? {
    if path.hasPrefix("/") { return URL(filePath: path) }
    return path == "~" || path.hasPrefix("~/") ? URL(filePath: PathResolver.home + path.dropFirst()) : nil
  }
}
