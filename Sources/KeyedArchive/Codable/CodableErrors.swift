/// A coding key with any text or number.
package struct AnyCodingKey: CodingKey {
  package let stringValue: String
  package let intValue: Int?

  static var superKey: AnyCodingKey { AnyCodingKey(stringValue: "super") }

  package init(stringValue: String) {
    self.stringValue = stringValue
    intValue = Int(stringValue)
  }

  package init(intValue: Int) {
    stringValue = "[\(intValue)]"
    self.intValue = intValue
  }
}

/// The coding key for a position in an unkeyed container. It builds its text only on demand, as for an error.
struct PositionKey: CodingKey {
  let intValue: Int?
  var stringValue: String { "[\(intValue ?? 0)]" }

  init(intValue: Int) { self.intValue = intValue }
  init?(stringValue: String) { nil }
}

extension DecodingError {
  /// This error as an `ArchiveError`. If `codableError` made it from one, that original is returned.
  var asArchiveError: ArchiveError {
    var error: ArchiveError
    let context: Context?
    switch self {
    case .keyNotFound(let key, let found):
      error = .missing("value for \(key.stringValue)")
      context = found
    case .valueNotFound(let type, let found), .typeMismatch(let type, let found):
      error = ArchiveError(.typeMismatch, "expected \(type)")
      context = found
    case .dataCorrupted(let found):
      error = ArchiveError(.typeMismatch, "the type refused the stored value", remedy: "See underlyingError.")
      context = found
    @unknown default:
      error = ArchiveError(.model, "the model's code failed")
      context = nil
    }
    if let original = context?.underlyingError as? ArchiveError { return original }
    error.underlyingError = self
    return error
  }
}

extension ValueDecoder {
  /// Converts an error to the one to throw into a `Decodable`, adding the path in `steps`.
  ///
  /// A mismatch or missing value becomes a `DecodingError`, which the `Decodable` may catch to try another type. An
  /// error from the model's own code passes through. Any other kind fails the whole decode, even if it is caught.
  @inline(never)
  func codableError(_ error: any Error, decoding type: Any.Type, node: Node?, at steps: [any CodingKey]) -> any Error {
    let error = ArchiveError(wrapping: steps.reversed().reduce(error) { ArchiveError.inside($1.stringValue, $0) })
    let context = DecodingError.Context(
      codingPath: session.codingPath + steps, debugDescription: error.message, underlyingError: error)
    let createsNothing = { [plan = PlanCache.plan(forErased: type)] in plan.isFoundationValue && !plan.reachesInstances
    }
    switch error.kind {
    case .missingValue: return DecodingError.keyNotFound(steps.last ?? AnyCodingKey.superKey, context)
    case .typeMismatch where node?.kind == .null: return DecodingError.valueNotFound(type, context)
    case .typeMismatch: return DecodingError.typeMismatch(type, context)
    case .disallowedClass where createsNothing(): return DecodingError.typeMismatch(type, context)
    case .model: return error
    default:
      session.failLater(error)
      return error
    }
  }
}
