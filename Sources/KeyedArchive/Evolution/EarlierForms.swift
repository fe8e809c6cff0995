/// Fills the `Slot` of each field, for ``RecordLoader``, from a stored value that is not an object of the model's
/// class: an enum case's name, a plain plist dictionary, or what the type stored before it became `@Archivable`.
struct EarlierFormLoader {
  let session: DecodingSession
  private var reader: ArchiveReader { session.reader }
  private var records: RecordLoader { session.records }

  func load(_ node: Node, into record: inout _FieldReader) throws {
    let layout = record.layout
    if try reader.isDictionary(node) {
      try loadDictionary(node, into: &record)
    } else if layout.isEnum, node.isString {
      records[layout.caseSlot, of: record] = records.supply(try reader.string(node))
      if layout.hasMigrations { try Migration(session: session).evolve(&record) { ArchiveRecord([:], in: session) } }
    } else if layout.hasMigrations, try !reader.isNil(node) {
      try Migration(session: session).evolve(&record) {
        ArchiveRecord([StoredNames.wrappedValue: .stored(index: node.object.index)], in: session)
      }
    } else {
      throw reader.mismatch(node, expected: layout.name)
    }
  }

  private func loadDictionary(_ node: Node, into record: inout _FieldReader) throws {
    let layout = record.layout
    var fields = node
    if layout.isEnum, let (name, payload) = try reader.codableCase(in: node) {
      records[layout.caseSlot, of: record] = records.supply(name)
      fields = payload
    }
    let entries = try reader.entries(of: fields)
    // Tell `Readings` about this read even though no key is unknown. The type's `init(from:)` may have been tried
    // first, and the keys that it left unread must not count as unknown fields.
    let knowsAllKeys = try records.load(entries, of: fields, into: &record, in: session)
    if knowsAllKeys { try session.readings.note(fields, readBy: record) }
    let keys = try reader.texts(of: entries.keys)
    // A dictionary with none of the type's keys is probably another type, and must not load as all defaults.
    if !keys.isEmpty, layout.fields.count > 0, (0...layout.caseSlot).allSatisfy({ records[$0, of: record].isMissing }) {
      let mayBeAllNil =
        reader.isKeyed && !layout.isEnum && (0..<layout.fields.count).allSatisfy { layout.fields[$0].plan.isOptional }
      guard mayBeAllNil else { throw reader.mismatch(node, expected: layout.name) }
    }
    if layout.levels.count > 1, !layout.hasMigrations, keys.contains("super"),
      records.slot(forKey: "super", in: layout) == nil
    {
      throw ArchiveError.superEncoded(layout)
    }
    // `Codable` leaves out a key whose value is nil. So a missing optional is nil here: its default would bring back a
    // value that was cleared.
    let wasCodable = reader.isKeyed && !keys.contains(StoredNames.typeName)
    for index in 0..<layout.fields.count where layout.fields[index].plan.isOptional {
      let field = layout.fields[index]
      if records[field.slot, of: record].isMissing, wasCodable || !field.hasDefault {
        records[field.slot, of: record] = records.supply(try field.plan.erasedEmptyValue())
      }
    }
  }
}

extension ArchiveReader {
  /// Returns the name and payload of an enum case in the form that `Codable` synthesises, a dictionary with one key.
  /// Returns nil for any other value.
  func codableCase(in node: Node) throws -> (name: String, payload: Node)? {
    guard try isDictionary(node), case let entries = try entries(of: node), entries.keys.count == 1,
      case let name = try keyText(element(0, of: entries.keys)), name != StoredNames.enumCase
    else { return nil }
    return (name, try element(0, of: entries.values))
  }

  /// Whether a stored value is an enum case that the macro's code has to read: a case's bare name, as the macro writes
  /// it, or the synthesised `Codable` form of a case that has since been renamed.
  func namesOwnCase(_ node: Node, of layout: RecordLayout) throws -> Bool {
    if node.isString, case let name = try string(node) { return layout.cases.contains { $0.contains(name) } }
    guard let name = try codableCase(in: node)?.name else { return false }
    return layout.cases.contains { $0.dropFirst().contains(name) }
  }
}

extension ArchiveError {
  static func superEncoded(_ layout: RecordLayout) -> ArchiveError {
    ArchiveError(
      .typeMismatch, "\(layout.name) was saved as Codable, with its superclass's values under the key super",
      remedy: "Keep its init(from:), or have a migration copy them from that record and remove it.")
  }
}
