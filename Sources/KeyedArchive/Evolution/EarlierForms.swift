// Reading a record from what is not an object of its class: a case's bare name, a plain plist, or what the type
// stored before it became `@Archivable`.
extension DecodingSession {
  func loadEarlierForm(_ node: Node, into reader: inout _FieldReader) throws {
    let layout = reader.layout
    if try isDictionary(node) {
      try loadDictionary(node, into: &reader)
    } else if layout.isEnum, node.isString {
      slots[reader.start + layout.caseSlot] = supply(try string(node))
      if layout.hasMigrations { try evolve(&reader) { ArchiveRecord([:], in: self) } }
    } else if layout.hasMigrations, try !isNil(node) {
      try evolve(&reader) { ArchiveRecord([StoredNames.wrappedValue: .stored(index: node.object.index)], in: self) }
    } else {
      throw mismatch(node, expected: layout.name)
    }
  }

  /// The name and payload of a case in the form that `Codable` synthesises.
  func codableCase(in node: Node) throws -> (name: String, payload: Node)? {
    guard try isDictionary(node), case let entries = try entries(of: node), entries.keys.count == 1,
      case let name = try keyText(element(0, of: entries.keys)), name != StoredNames.enumCase
    else { return nil }
    return (name, try element(0, of: entries.values))
  }

  private func loadDictionary(_ node: Node, into reader: inout _FieldReader) throws {
    let (layout, start) = (reader.layout, reader.start)
    var fields = node
    if layout.isEnum, let (name, payload) = try codableCase(in: node) {
      (slots[start + layout.caseSlot], fields) = (supply(name), payload)
    }
    let entries = try entries(of: fields)
    // The type's `init(from:)` may have been tried on it, and have left keys that are read now.
    if try load(entries, of: fields, into: &reader) { try noteReading(of: fields, by: reader) }
    let keys = try texts(of: entries.keys)
    if !keys.isEmpty, layout.fields.count > 0, (0...layout.caseSlot).allSatisfy({ slots[start + $0].isMissing }) {
      let mayBeAllNil =
        isKeyed && !layout.isEnum && (0..<layout.fields.count).allSatisfy { layout.fields[$0].plan.isOptional }
      guard mayBeAllNil else { throw mismatch(node, expected: layout.name) }
    }
    if layout.levels.count > 1, !layout.hasMigrations, keys.contains("super"), slot(forKey: "super", in: layout) == nil
    {
      throw ArchiveError.superEncoded(layout)
    }
    // `Codable` leaves out a key whose value is nil, so a default would bring back what was cleared.
    let wasCodable = isKeyed && !keys.contains(StoredNames.typeName)
    for index in 0..<layout.fields.count where layout.fields[index].plan.isOptional {
      let field = layout.fields[index]
      if slots[start + field.slot].isMissing, wasCodable || !field.hasDefault {
        slots[start + field.slot] = supply(try field.plan.erasedEmptyValue())
      }
    }
  }
}

extension ArchiveError {
  static func superEncoded(_ layout: RecordLayout) -> ArchiveError {
    ArchiveError(
      .typeMismatch, "\(layout.name) was saved as Codable, with its superclass's values under the key super",
      remedy: "Keep its init(from:), or have a migration copy them from that record and remove it.")
  }
}
