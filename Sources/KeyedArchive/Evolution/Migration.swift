/// Runs a type's `@ArchiveMigration` methods on a value's stored fields, before the generated initialiser reads it.
///
/// It also handles the other cases in which ``RecordLoader`` needs all keys by name: keys qualified with a class name,
/// and an ``UnknownFields`` property.
struct Migration {
  let session: DecodingSession
  private var records: RecordLoader { session.records }

  /// Runs the migrations that a stored value needs, and then refills each field's `Slot` from the resulting
  /// ``ArchiveRecord``. It also resolves keys that are qualified with a class name, and fills any ``UnknownFields``
  /// property.
  func evolve(
    _ fields: inout _FieldReader, hasQualifiedKeys: Bool = false, record makeRecord: () throws -> ArchiveRecord
  ) throws {
    let layout = fields.layout
    let steps = try layout.levels.enumerated().flatMap { index, level in
      let stored = try records.version(ofLevel: index, in: fields)
      return level.migrations.filter { $0.version >= stored }.map(\.migrate)
    }
    guard !steps.isEmpty || layout.unknownFieldsSlot != nil || hasQualifiedKeys else { return }
    fields.directFields = 0
    var record = try makeRecord()
    record.layout = layout
    if case .supplied = records[layout.caseSlot, of: fields] {
      record.slots[StoredNames.enumCase] = records[layout.caseSlot, of: fields]
    }
    if !steps.isEmpty {
      try checkSuperclassNames(in: record, for: fields)
      session.readings.noteMigration(of: fields.owner)
    }
    for step in steps { try session.cycles.runningMigration(of: fields.owner) { try step(&record) } }
    guard record.slots[StoredNames.wrappedValue] == nil else {
      throw ArchiveError(
        .typeMismatch, "\(layout.name) was saved as a single value, and no migration took it",
        remedy: "In the migration from version 1, remove it from the key \(StoredNames.wrappedValue).")
    }
    for slot in 0..<layout.fields.count { records[slot, of: fields] = .missing }
    var known: [(slot: Int, rank: RecordLayout.Rank, value: Slot)] = []
    var unknown: [String: Slot] = [:]
    for (key, value) in record.slots.sorted(by: { $0.key > $1.key }) {
      if let (slot, rank) = records.slot(forKey: key, in: layout) {
        known.append((slot, rank, value))
      } else if key != StoredNames.typeName, key != StoredNames.writtenByMacro {
        unknown[key] = value
      }
    }
    if !steps.isEmpty, layout.levels.count > 1, unknown["super"] != nil { throw ArchiveError.superEncoded(layout) }
    for (slot, _, value) in known.sorted(by: { $0.rank < $1.rank }) {
      records[slot, of: fields] = value
      guard slot < layout.fields.count, case .stored(let index) = value,
        let decoded = record.reads.take(index, as: layout.fields[slot].plan)
      else { continue }
      records[slot, of: fields] = records.supply(decoded)
    }
    guard let slot = layout.unknownFieldsSlot else { return }
    let kept = try UnknownFields(unknown, in: session)
    if !kept.isEmpty { session.readings.noteKeptFields() }
    records[slot, of: fields] = records.supply(kept)
  }

  /// Throws if a superclass with migrations has no stored version, while the record has a version for an unknown class.
  /// The superclass was then probably renamed, and would run its migrations a second time.
  private func checkSuperclassNames(in record: ArchiveRecord, for fields: _FieldReader) throws {
    let layout = fields.layout
    guard
      let level = layout.levels.indices.dropLast().first(where: {
        !layout.levels[$0].migrations.isEmpty && records[layout.fields.count + $0, of: fields].isMissing
      }),
      let stray = record.slots.keys.sorted().first(where: {
        $0.hasPrefix(StoredNames.versionPrefix) && records.slot(forKey: $0, in: layout) == nil
      })
    else { return }
    throw ArchiveError(
      .typeMismatch,
      "the archive has no version of \(layout.levels[level].type), but one of \(stray.dropFirst(StoredNames.versionPrefix.count).prefix(100))",
      remedy: "If the class was renamed, give it that former name.")
  }
}
