extension ArchiveGraph {
  /// Dates, URLs and Foundation's other simple values as people write them, by identifier.
  /// One that is damaged has no text, so that its fields can be shown instead.
  package func plainTexts(limits: ArchiveLimits) throws -> [UInt32: String] {
    var roomy = limits
    roomy.maxSize = .max
    let session = try DecodingSession(
      copying: encoded(as: .binary, limits: roomy), options: Unarchiver(limits: limits),
      root: PlanCache.plan(for: Any.self))
    defer { session.close() }
    return objectIDs.reduce(into: [:]) { texts, id in texts[id] = try? session.plainText(of: session.entry(Int(id))) }
  }
}

extension DecodingSession {
  fileprivate func plainText(of node: Node) throws -> String? {
    switch try foundationClass(of: node)?.family {
    case .date: PlistValue.displayText(of: try Date(node, in: self))
    case .decimal: try Decimal(node, in: self).description
    case .url: try URL(node, in: self).absoluteString
    case .uuid: try UUID(node, in: self).uuidString
    case .timeZone: try string(requiredField("NS.name", of: node))
    case .locale: try Locale(node, in: self).identifier
    case .indexPath: try IndexPath(node, in: self).map(String.init).joined(separator: ".")
    case .indexSet:
      try IndexSet(node, in: self).rangeView.map { $0.count == 1 ? "\($0.lowerBound)" : "\($0)" }.joined(
        separator: ", ")
    case .value:
      try field("NS.pointval", of: node).map(string) ?? field("NS.sizeval", of: node).map(string)
        ?? field("NS.rectval", of: node).map(string) ?? "\(NSValue.special(stored: node, in: self))"
    default: nil
    }
  }
}
