/// What a check has found. The runner adds the check's promise and history where this has none.
struct BrokenPromise: Error, Codable {
  var finding: String
  var promise: Promise?
  /// Where to look, if that is narrower than the promise's methods.
  var methods: String?
  var history: [String] = []

  init(_ finding: String, promise: Promise? = nil, methods: String? = nil) {
    self.finding = finding
    self.promise = promise
    self.methods = methods
  }

  /// The entry in a ``TestFailure``.
  func description(as promise: Promise) -> String {
    let numbered = history.enumerated().map { "    \($0 + 1). \($1)" }
    let shown = numbered.count > 30 ? ["    …"] + numbered.suffix(30) : numbered
    let lines =
      ["\(promise.name): \(promise.text)"] + (shown.isEmpty ? [] : ["  History:"] + shown)
      + ["  Found: \(finding)", "  Look at: \(methods ?? promise.methods)"]
    return lines.map(\.escapingControlCharacters).joined(separator: "\n")
  }
}

/// Ends a check that cannot be made.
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
