/// A type-erased decoder for one collection's values, since the engine knows no model types.
package struct ModelDecoder: Sendable {
  package typealias Decode = @Sendable (_ data: Data, _ key: String) throws -> AnyObject
  package typealias Run = @Sendable (_ work: @escaping () -> Void) throws -> Void

  private let decode: Decode
  private let run: Run

  /// Creates a decoder.
  ///
  /// - Parameters:
  ///   - decode: Returns the model in a box, which only the closures of its indexes and queries can open.
  ///   - run: Runs work on the thread or task where the app's code may run, and waits for it.
  package init(decode: @escaping Decode, run: @escaping Run) {
    self.decode = decode
    self.run = run
  }

  /// Decodes the items and passes each model to `transform`. This runs the app's code, so a commit's plan closure must
  /// not call it.
  ///
  /// An element is nil for an absent key, and for a value that cannot be read or decoded, whose error goes to
  /// `didSkip`. A failure that is not the fault of one value is thrown.
  func map<Result>(
    _ items: [Cursor.Item], didSkip: (any Error) -> Void,
    transform: @escaping (_ key: String, _ model: AnyObject) -> Result
  ) throws -> [Result?] {
    guard !items.isEmpty else { return [] }
    var results: [Result?] = []
    var failures: [any Error] = []
    try run { results = transformed(items, by: transform, failures: &failures) }
    for failure in failures {
      guard let kind = (failure as? ArchiveError)?.kind, Self.faultsOfValues.contains(kind) else { throw failure }
      didSkip(failure)
    }
    return results
  }

  private func transformed<Result>(
    _ items: [Cursor.Item], by transform: (String, AnyObject) -> Result, failures: inout [any Error]
  ) -> [Result?] {
    Array(count: items.count) { position in
      let key = items[position].key
      do {
        guard let data = try items[position].soundValue?.data ?? items[position].value?.data else { return nil }
        return transform(key, try decode(data, key))
      } catch {
        failures.append(error)
        return nil
      }
    }
  }

  private static let faultsOfValues: Set<ArchiveError.Kind> = [
    .corrupt, .limit, .unprotected, .disallowedClass, .typeMismatch, .missingValue, .tooNew, .cycle, .model,
  ]
}
