/// The `CodingKey` types that a `Codable` type asked for while coding, which tell what stored keys it knows.
final class CodingKeyTypes {
  var types: [any CodingKey.Type] = []

  func include(_ key: String) -> Bool { key == "super" || types.contains { $0.init(stringValue: key) != nil } }
}

/// Reads what a `Codable` type saved before it became `@Archivable`.
///
/// There are two ways. The type's `init(from:)` knows its coding keys and any custom forms. Reading the value with the
/// macro's code applies defaults, former names and migrations. This picks the way that loses no data.
struct EarlierCodable {
  let session: DecodingSession
  private var reader: ArchiveReader { session.reader }

  /// Decodes the value with `init(from:)`, or returns nil if the caller is to read it with the macro's code. Throws if
  /// either way would lose a stored key.
  func value(_ type: any Decodable.Type, from node: Node, plan: AnyPlan, layout: RecordLayout) throws -> Any? {
    if layout.isEnum, try layout.hasMigrations || reader.namesOwnCase(node, of: layout) { return nil }
    let isKeyed = try !layout.isEnum && reader.isDictionary(node)
    guard isKeyed || !layout.hasMigrations else { return nil }
    let keys = isKeyed ? try reader.texts(of: reader.entries(of: node).keys) : []
    var known: [String] = []
    var others: [String] = []
    for key in keys {
      if session.records.slot(forKey: key, in: layout) == nil { others.append(key) } else { known.append(key) }
    }
    let identity = ObjectTable.Identity.codable(SmallCache.key(plan.id, Int(max(node.uid, 0))))
    // Reuse an earlier decision for this type. Trying both ways at each level of a tree would take exponential time.
    if isKeyed, session.objects.position(of: identity) == nil, let codingKeys = session.extras.readAsRecords[plan.id],
      !others.contains(where: codingKeys.include)
    {
      return nil
    }

    let codingKeys = CodingKeyTypes()
    let earlierFailure = session.failure
    func make(_ decoder: ValueDecoder) throws -> any Decodable {
      decoder.codingKeys = codingKeys
      return try type.init(from: decoder)
    }
    do {
      let value: Any =
        plan.type is AnyClass
        ? try ValueDecoder.object(from: node, plan: plan, in: session, make: make)
        : try ValueDecoder.value(from: node, plan: plan, in: session, make: make)
      if !layout.hasMigrations, codingKeys.types.isEmpty || known.allSatisfy(codingKeys.include) { return value }
      session.objects.forget(identity)
    } catch {
      let kind = ArchiveError(wrapping: error).kind
      guard isKeyed, kind == .missingValue || (layout.hasMigrations && kind == .typeMismatch) else { throw error }
      session.failure = earlierFailure
    }
    if let lost = others.first(where: codingKeys.include) {
      throw ArchiveError(
        .typeMismatch,
        "\(plan.type) was saved as Codable, under a coding key that names no property: \(lost.prefix(100))",
        remedy: "Give its property that key as a former name, with @ArchiveKey.")
    }
    session.extras.readAsRecords[plan.id] = codingKeys
    return nil
  }
}
