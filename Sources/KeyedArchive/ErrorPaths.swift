// Paths are put together while an error unwinds, so they cost nothing on success.
extension ArchiveError {
  /// Any error as an `ArchiveError`. Another error's text may quote stored values, so only its type is named.
  package init(wrapping error: any Error) {
    switch error {
    case let error as ArchiveError: self = error
    case let error as DecodingError: self = error.asArchiveError
    default:
      self.init(.model, "the model's code threw \(type(of: error))", remedy: "See underlyingError.")
      underlyingError = error
    }
  }

  @inline(never)
  static func inside(_ step: String, _ error: any Error) -> any Error {
    var error = ArchiveError(wrapping: error)
    guard !step.isEmpty, !error.path.hasPrefix("…") else { return error }
    let separator = error.path.isEmpty || error.path.hasPrefix("[") ? "" : "."
    error.path = step + separator + error.path
    if error.path.utf8.count > 300 { error.path = "…" + error.path.suffix(300) }
    return error
  }

  @inline(never)
  static func inside(_ index: Int, _ error: any Error) -> any Error { inside("[\(index)]", error) }

  static func missing(_ what: String) -> ArchiveError {
    ArchiveError(.missingValue, "the archive has no \(what)", remedy: "Give the property a default value.")
  }

  static func malformed(_ what: String) -> ArchiveError { ArchiveError(.corrupt, what) }
}
