extension StoreConfiguration: CustomStringConvertible, CustomReflectable {
  /// The URL, the options and the next store, without what could be a password.
  public var description: String {
    let parts = [shownURL] + shownOptions.map { "\($0): \($1)" }.sorted() + (next.map { ["next: \($0)"] } ?? [])
    return parts.joined(separator: ", ")
  }

  /// The same, for `dump` and debuggers.
  public var customMirror: Mirror {
    Mirror(self, children: ["url": shownURL, "options": shownOptions, "next": next as Any])
  }

  /// Where credentials or options start and end depends on the backend, so such a URL shows only its scheme.
  private var shownURL: String {
    guard url.contains(where: "@=".contains) else { return url }
    return url.prefix { $0.isLetter || $0.isNumber || $0 == "+" } + ":…"
  }

  private var shownOptions: [String: String] {
    Dictionary(uniqueKeysWithValues: options.map { ($0, StoreSettings.commonOptions[$0] == nil ? "…" : $1) })
  }
}
