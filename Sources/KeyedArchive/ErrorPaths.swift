// An error's `path` is built step by step as the error propagates outwards, so it costs nothing on success.
extension ArchiveError {
  /// Converts any error to an `ArchiveError`. The message names only the type of a model's own error, because that
  /// error's text may quote stored values.
  package init(wrapping error: any Error) {
    switch error {
    case let error as ArchiveError: self = error
    case let error as DecodingError: self = error.asArchiveError
    default:
      self.init(.model, "the model's code threw \(type(of: error))", remedy: "See underlyingError.")
      underlyingError = error
    }
  }

  /// Returns `error` with `step` added to the front of its path. A path that gets too long is cut and starts with "…".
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
    ArchiveError(
      .missingValue, "the archive has no \(what)",
      remedy: "If the property is new, give it a default value. If you have renamed it, keep its old key instead, "
        + "as @ArchiveKey(formerNames:) does.")
  }

  static func malformed(_ what: String) -> ArchiveError { ArchiveError(.corrupt, what) }
}
