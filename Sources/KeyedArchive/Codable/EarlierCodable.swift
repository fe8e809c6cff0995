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
    if layout.isEnum, try layout.hasMigrations || namesOwnCase(node, of: layout) { return nil }
    let isKeyed = try !layout.isEnum && isDictionary(node)
    guard isKeyed || !layout.hasMigrations else { return nil }
    let keys = isKeyed ? try texts(of: entries(of: node).keys) : []
    var (known, others): ([String], [String]) = ([], [])
    for key in keys {
      if slot(forKey: key, in: layout) == nil { others.append(key) } else { known.append(key) }
    }
    let identity = SmallCache.key(plan.id, Int(max(node.uid, 0)))
    // Trying both ways at each level of a tree would take exponential time.
    if isKeyed, instances.codablePositions[identity] == nil, let codingKeys = extras.readAsRecords[plan.id],
      !others.contains(where: codingKeys.include)
    {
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
      if !layout.hasMigrations, codingKeys.types.isEmpty || known.allSatisfy(codingKeys.include) { return value }
      instances.codablePositions[identity] = nil
    } catch {
      let kind = ArchiveError(wrapping: error).kind
      guard isKeyed, kind == .missingValue || (layout.hasMigrations && kind == .typeMismatch) else { throw error }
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

  /// Whether this is a bare name as the macro writes it, or the synthesised form of a case that was renamed since.
  func namesOwnCase(_ node: Node, of layout: RecordLayout) throws -> Bool {
    if node.isString, case let name = try string(node) { return layout.cases.contains { $0.contains(name) } }
    guard let name = try codableCase(in: node)?.name else { return false }
    return layout.cases.contains { $0.dropFirst().contains(name) }
  }
}
