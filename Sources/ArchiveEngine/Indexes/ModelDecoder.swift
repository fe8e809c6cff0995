/// Decodes the values of one collection for the engine, which knows no types.
package protocol ModelDecoder: Sendable {
  /// The model, in a box that only the closures of its indexes and queries can open.
  func model(from data: Data, forKey key: String) throws -> AnyObject

  /// Runs work where the app's code may run, and waits for it.
  func run(_ work: @escaping () -> Void) throws
}

extension ModelDecoder {
  /// Decodes some values, and passes each to `transform`. This runs the app's code, so no plan of a commit may call it.
  ///
  /// The result is nil for a key that has gone, and for a value that is itself at fault. Any other failure throws.
  @inline(__always)
  func decode<Result>(
    _ items: [Cursor.Item], didSkip: (any Error) -> Void,
    transform: @escaping (_ key: String, _ data: Data, _ model: AnyObject) -> Result
  ) throws -> [Result?] {
    guard !items.isEmpty else { return [] }
    var results: [Result?] = []
    var failures: [any Error] = []
    try run {
      results = Array(count: items.count) { position in
        let key = items[position].key
        do {
          guard let data = try items[position].soundValue?.data ?? items[position].value?.data else { return nil }
          return transform(key, data, try model(from: data, forKey: key))
        } catch {
          failures.append(error)
          return nil
        }
      }
    }
    for failure in failures {
      guard let kind = (failure as? ArchiveError)?.kind, faultsOfValues.contains(kind) else { throw failure }
      didSkip(failure)
    }
    return results
  }
}

private let faultsOfValues: Set<ArchiveError.Kind> = [
  .corrupt, .limit, .unprotected, .disallowedClass, .typeMismatch, .missingValue, .tooNew, .cycle, .model,
]
