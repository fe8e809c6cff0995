/// Parses a store's URL. Foundation's `URL` is not used, since it refuses lists of hosts and its errors could quote a
/// password.
struct StoreURL {
  /// The layers, outermost first, and then the backend.
  let schemes: [String]
  /// The text between the scheme and the options, still percent-encoded.
  let address: String
  /// Whether the text had no scheme, and so is the path of a `file:` store, without options or percent escapes.
  let isBarePath: Bool
  private(set) var options: [String: String] = [:]

  init(_ url: String) throws {
    // Also trim the invisible characters that editors and web pages add, such as a byte order mark.
    let blanks = CharacterSet.whitespacesAndNewlines.union(
      CharacterSet(charactersIn: "\u{FEFF}\u{200B}\u{200E}\u{2060}"))
    let text = url.trimmingCharacters(in: blanks).unicodeScalars[...]
    guard !text.isEmpty, !text.contains("\0") else {
      throw ArchiveError(
        .configuration, "the store's URL is empty or holds a null character",
        remedy: "Use one such as lmdb:///var/lib/app.")
    }
    let scheme = text.prefix { $0.isASCII && (Self.isWordPart($0) || "+-.".unicodeScalars.contains($0)) }
    guard scheme.first?.properties.isAlphabetic == true, text[scheme.endIndex...].first == ":" else {
      try Self.checkIsPath(String(text))
      schemes = ["file"]
      address = String(text)
      isBarePath = true
      return
    }
    let rest = text[scheme.endIndex...].dropFirst()
    // A question mark in a password does not start the options.
    let credentialsEnd =
      rest.starts(with: ["/", "/"]) ? rest.dropFirst(2).prefix { $0 != "/" }.firstIndex(of: "@") : nil
    let queryStart = rest[(credentialsEnd ?? rest.startIndex)...].firstIndex(of: "?") ?? rest.endIndex
    schemes = String(scheme).lowercased().split(separator: "+", omittingEmptySubsequences: false).map(String.init)
    address = String(rest[..<queryStart])
    isBarePath = false
    // Refuse a URL that could be split in the wrong place. Part of a password could then be taken for a host or an
    // option, and appear in an error message.
    let host = credentialsEnd.map { rest[$0..<queryStart] } ?? rest[queryStart..<queryStart]
    let hasStrayAt =
      credentialsEnd == nil && rest.starts(with: ["/", "/"]) && rest.dropFirst(2).first != "/"
      && rest[queryStart...].contains("@")
    guard !host.prefix(while: { $0 != "/" }).contains("="), !hasStrayAt else {
      throw ArchiveError(
        .configuration, "the URL is ambiguous", remedy: "Percent-encode @ / and ? in passwords and options.")
    }
    for pair in rest[queryStart...].dropFirst().split(separator: "&") {
      let name = pair.prefix { $0 != "=" }
      guard name.allSatisfy({ Self.isWordPart($0) || $0 == "-" }), name.endIndex < pair.endIndex,
        let value = String(pair[name.endIndex...].dropFirst()).removingPercentEncoding, !value.utf8.contains(0)
      else {
        throw ArchiveError(
          .configuration, "an option in the URL is malformed",
          remedy: "Write ?name=value&name=value, and percent-encode % ? & and @.")
      }
      guard options.updateValue(value, forKey: String(name)) == nil else {
        throw ArchiveError(.configuration, "the option \"\(String(name))\" is given twice")
      }
    }
  }

  /// Throws if text without a scheme was probably meant as a URL. Taken as a path, it would silently become a new
  /// folder.
  private static func checkIsPath(_ text: String) throws {
    let isAnchored = ["/", "./", "../", "~/"].contains(where: text.hasPrefix)
    let hasColon = text.unicodeScalars.contains(":") || text.contains("：")
    if hasColon, text.first.map(PathMistake.quotes.contains) == true {
      throw ArchiveError(
        .configuration, "the URL starts with a quote",
        remedy: "Remove the quotes. Only a shell does that, and the readers of many environment files do not.")
    }
    let isBackendName =
      text.contains(#/^(?:(?:lmdb|memory|postgres(?:ql)?|sqlite)(?:$|[\/ ])|[a-z+]+\/\/)/#)
      && !FileManager.default.fileExists(atPath: text)
    guard hasColon && !isAnchored || isBackendName || text.contains("password=") || text.contains("://") else { return }
    throw ArchiveError(
      .configuration, "this is neither a URL nor a path",
      remedy: "Write scheme:…, as in lmdb:///dir or postgres://user@host/db. If it is a folder, start it with ./ or /.")
  }

  private static func isWordPart(_ scalar: Unicode.Scalar) -> Bool {
    scalar.properties.isAlphabetic || ("0"..."9").contains(scalar) || scalar == "_"
  }
}
