extension StoreConfiguration: CustomStringConvertible, CustomReflectable {
  /// The URL, the options and the next store, with anything that could be a password left out.
  public var description: String {
    let parts = [shownURL] + shownOptions.map { "\($0): \($1)" }.sorted() + (next.map { ["next: \($0)"] } ?? [])
    return parts.joined(separator: ", ")
  }

  /// A mirror for `dump` and debuggers, with anything that could be a password left out.
  public var customMirror: Mirror {
    Mirror(self, children: ["url": shownURL, "options": shownOptions, "next": next as Any])
  }

  /// The URL, or only its scheme if it has credentials or options, since only the backend knows where those start and
  /// end.
  private var shownURL: String {
    guard url.contains(where: "@=".contains) else { return url }
    return url.prefix { $0.isLetter || $0.isNumber || $0 == "+" } + ":…"
  }

  private var shownOptions: [String: String] {
    Dictionary(uniqueKeysWithValues: options.map { ($0, StoreSettings.commonOptions[$0] == nil ? "…" : $1) })
  }
}
