/// The error with which a check reports a failure.
///
/// If `promise` is nil or `history` is empty, the report uses the promise of the check and the history of its trial.
struct BrokenPromise: Error, Codable {
  var finding: String
  var promise: Promise?
  /// The methods to look at, if the check can name them more precisely than the promise does.
  var methods: String?
  var history: [String] = []

  init(_ finding: String, promise: Promise? = nil, methods: String? = nil) {
    self.finding = finding
    self.promise = promise
    self.methods = methods
  }

  /// Formats the failure as an entry of a ``TestFailure``.
  func description(as promise: Promise) -> String {
    let numbered = history.enumerated().map { "    \($0 + 1). \($1)" }
    let shown = numbered.count > 30 ? ["    …"] + numbered.suffix(30) : numbered
    let lines =
      ["\(promise.name): \(promise.text)"] + (shown.isEmpty ? [] : ["  History:"] + shown)
      + ["  Found: \(finding)", "  Look at: \(methods ?? promise.methods)"]
    return lines.map(\.escapingControlCharacters).joined(separator: "\n")
  }
}

/// The error that skips a check which cannot be made, as when the store lacks a capability.
struct NotChecked: Error, Codable {
  let reason: String

  init(_ reason: String) { self.reason = reason }
}

/// Throws a ``BrokenPromise`` unless a condition holds.
func require(_ condition: Bool, _ finding: @autoclosure () -> String, promise: Promise? = nil, methods: String? = nil)
  throws
{
  guard condition else { throw BrokenPromise(finding(), promise: promise, methods: methods) }
}
