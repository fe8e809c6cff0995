/// Tells which stored keys a type's `init(from:)` knows.
final class CodingKeyTypes {
  var types: [any CodingKey.Type] = []

  func include(_ key: String) -> Bool { key == "super" || types.contains { $0.init(stringValue: key) != nil } }
}

// Reading what a `Codable` type saved before it became `@Archivable`.
//
// Its `init(from:)` knows its coding keys and custom forms. Its record knows defaults, former names and migrations.
// Whichever loses nothing is used.
extension DecodingSession {
  /// Nil if the value has to be read as a record.
  func earlierCodable(_ type: any Decodable.Type, from node: Node, plan: AnyPlan, layout: RecordLayout) throws -> Any? {
    if layout.isEnum, node.isString, case let name = try string(node),
      layout.cases.contains(where: { $0.contains(name) })
    {
      return nil
    }
    let isKeyed =
      try !layout.isEnum && node.kind == .dictionary
      && (foundationClass(of: node)?.family ?? .dictionary) == .dictionary
    let keys = isKeyed ? try texts(of: entries(of: node).keys) : []
    var (known, others): ([String], [String]) = ([], [])
    for key in keys {
      if slot(forKey: key, in: layout) == nil { others.append(key) } else { known.append(key) }
    }
    // Trying both ways at each level of a tree would take exponential time.
    if isKeyed, let codingKeys = extras.readAsRecords[plan.id], !others.contains(where: codingKeys.include) {
      return nil
    }

    let (codingKeys, earlierFailure) = (CodingKeyTypes(), failure)
    func make(_ decoder: ValueDecoder) throws -> any Decodable {
      decoder.codingKeys = codingKeys
      return try type.init(from: decoder)
    }
    do {
      let value: Any =
        plan.type is AnyClass
        ? try decodableObject(from: node, plan: plan, make: make) : try decodable(node, plan: plan, make: make)
      if !isKeyed || codingKeys.types.isEmpty || (!layout.hasMigrations && known.allSatisfy(codingKeys.include)) {
        return value
      }
      instances.codablePositions[SmallCache.key(plan.id, Int(max(node.uid, 0)))] = nil
    } catch {
      let kind = ArchiveError(wrapping: error).kind
      let isMigrated = layout.hasMigrations && kind == .typeMismatch && (isKeyed || node.isString)
      guard isMigrated || (isKeyed && kind == .missingValue) else { throw error }
      failure = earlierFailure
    }
    if let lost = others.first(where: codingKeys.include) {
      throw ArchiveError(
        .typeMismatch,
        "\(plan.type) was saved as Codable, under a coding key that names no property: \(lost.prefix(100))",
        remedy: "Give its property that key as a former name, with @ArchiveKey.")
    }
    extras.readAsRecords[plan.id] = codingKeys
    return nil
  }

  /// The name and payload of a case in the form that `Codable` synthesises, if it has been renamed since.
  func renamedCodableCase(in node: Node, layout: RecordLayout) throws -> (name: Int, payload: Node)? {
    guard layout.isEnum, node.kind == .dictionary, try !isModelObject(node), case let entries = try entries(of: node),
      entries.keys.count == 1,
      case let name = try keyText(element(0, of: entries.keys)),
      layout.cases.contains(where: { $0.dropFirst().contains(name) })
    else { return nil }
    return try (elementIndex(0, of: entries.keys), element(0, of: entries.values))
  }
}
