/// Detects paths that were probably mistyped, or that a shell or a template should have expanded but did not.
enum PathMistake {
  static var quotes: Set<Character> { ["\"", "'", "`", "“", "”", "„", "‘", "’", "«", "<"] }

  /// Throws a `configuration` error if the last `newComponents` of a path, which do not exist yet, look mistyped.
  /// Components that exist are accepted however odd they look.
  static func check(_ path: String, newComponents: Int) throws {
    guard newComponents > 0 else { return }
    let names = path.split(separator: "/").filter { $0 != "." }.dropFirst(path.hasPrefix("~/") || path == "~" ? 1 : 0)
    let problemAtStart = newComponents >= names.count ? problem(withStartOf: path) : nil
    let problem = problemAtStart ?? names.suffix(newComponents).compactMap(problem(inName:)).first
    guard let problem else { return }
    throw ArchiveError(
      .configuration, "the path \(problem), so it would not name the place that is meant",
      remedy: "Correct it. If it is meant as it stands, create that folder or file first.")
  }

  private static func problem(withStartOf path: String) -> String? {
    let scheme = #/(?:cache|checked|defaults|documents|encrypted|file|lmdb|memory|postgres(?:ql)?|sqlite|zlib)/#
    let firstName = path.prefix { $0 != "/" }
    if path.first != "<", path.first.map(quotes.contains) == true { return "starts with a quote" }
    if path.first?.isWhitespace == true { return "starts with a space" }
    if path.hasPrefix("~"), firstName != "~" { return "starts with ~ and a name, which only a shell expands" }
    if path == ":memory:" { return "is SQLite's name for what is written memory: here" }
    if let match = firstName.prefixMatch(of: scheme),
      [":", "+", ";"].contains(firstName[match.range.upperBound...].first)
    {
      return "starts like a URL, which has a + after each layer and one : after the backend"
    }
    return nil
  }

  private static func problem(inName name: Substring) -> String? {
    if name.contains(
      #/(?:^|[-_.])\$[A-Za-z_]|\$[{(]|\$[A-Z_]{2}|^<.+>$|^%[A-Za-z_]{3,}%$|%[A-Z_]{3,}%(?![0-9A-F]{2})|\{\{/#)
    {
      return "has a variable that was not expanded"
    }
    if name == "~" { return "has ~ where it does not mean the home directory" }
    if name.contains(#/[?&;][a-z_]+=/#) { return "has an option in it, which belongs after scheme:path?" }
    if name.contains(#/\s\#\s/#) { return "has a comment in it" }
    if name.contains("\\ ") { return "has a space that is escaped as for a shell" }
    if name.contains(where: \.isNewline) { return "has a line break in it" }
    if let last = name.last, last.isWhitespace || last == "," || last == ";" {
      return "has a name that ends with \"\(last)\""
    }
    if name.last == "\"", name.count(where: { $0 == "\"" }) == 1 { return "ends with a quote" }
    return nil
  }
}
