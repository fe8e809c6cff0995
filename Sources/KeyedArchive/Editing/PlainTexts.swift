extension ArchiveGraph {
  /// Dates, URLs, colours and Foundation's other simple values as people write them, by identifier.
  /// One that is damaged has no text, so that its fields can be shown instead.
  package func plainTexts(limits: ArchiveLimits) throws -> [UInt32: String] {
    try describeObjects(limits: limits) { try $0.plainText(of: $1) }
  }

  /// The names of the Swift value types as which objects load, by identifier.
  package func valueTypes(limits: ArchiveLimits) throws -> [UInt32: String] {
    let types: [Any.Type] = [String.self, Data.self, Date.self, URL.self, UUID.self, Decimal.self, ArchivedText.self]
    return try describeObjects(limits: limits) { session, node in
      guard let family = try session.foundationClass(of: node)?.family else {
        return try session.ownAttribute(node).map { "\(type(of: $0))" }
      }
      let plan = types.lazy.map(PlanCache.plan(forErased:)).first {
        family == $0.foundationClass?.family ?? ($0.type == Data.self ? .data : .string)
      }
      return try plan.map { "\(type(of: try $0.decodeErased(node, from: session)))" }
    }
  }

  /// Whether objects of this class are Foundation's values, for which no model can stand.
  package static func isReadNatively(_ className: String) -> Bool {
    ByteView.lending(className) { FoundationClass(named: $0) != nil }
  }

  private func describeObjects(
    limits: ArchiveLimits, _ describe: (DecodingSession, KeyedArchive.Node) throws -> String?
  ) throws
    -> [UInt32: String]
  {
    var roomy = limits
    roomy.maxSize = .max
    let session = try DecodingSession(
      copying: encoded(as: .binary, limits: roomy), options: Unarchiver(limits: limits),
      root: PlanCache.plan(for: Any.self))
    defer { session.close() }
    return objectIDs.reduce(into: [:]) { texts, id in texts[id] = try? describe(session, session.entry(Int(id))) }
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
    default: try ownAttribute(node).map { "\($0)" }
    }
  }
}
