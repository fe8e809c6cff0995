extension DecodingSession {
  /// A slot for a value that does not come from the archive.
  func supply(_ value: Any) -> Slot {
    extras.migratedValues.append(value)
    return .supplied(index: Int32(truncatingIfNeeded: extras.migratedValues.count - 1))
  }

  /// Runs the migrations that a record needs, and sorts its fields into the reader's slots again.
  func evolve(
    _ reader: inout _FieldReader, hasQualifiedKeys: Bool = false, record makeRecord: () throws -> ArchiveRecord
  ) throws {
    let (layout, start) = (reader.layout, reader.start)
    let steps = try layout.levels.enumerated().flatMap { index, level in
      let stored = try version(ofLevel: index, in: reader)
      return level.migrations.filter { $0.version >= stored }.map(\.migrate)
    }
    guard !steps.isEmpty || layout.unknownFieldsSlot != nil || hasQualifiedKeys else { return }
    reader.directFields = 0
    var record = try makeRecord()
    record.layout = layout
    if case .supplied = slots[start + layout.caseSlot] {
      record.slots[StoredNames.enumCase] = slots[start + layout.caseSlot]
    }
    if !steps.isEmpty {
      try checkSuperclassNames(in: record, for: reader)
      if notesReadings { readings.migrated.insert(reader.owner) }
    }
    for step in steps {
      let outer = exchange(&instances.migrating, with: reader.owner)
      defer { instances.migrating = outer }
      try step(&record)
    }
    guard record.slots[StoredNames.wrappedValue] == nil else {
      throw ArchiveError(
        .typeMismatch, "\(layout.name) was saved as a single value, and no migration took it",
        remedy: "In the migration from version 1, remove it from the key \(StoredNames.wrappedValue).")
    }
    for slot in 0..<layout.fields.count { slots[start + slot] = .missing }
    var known: [(slot: Int, rank: RecordLayout.Rank, value: Slot)] = []
    var unknown: [String: Slot] = [:]
    for (key, value) in record.slots.sorted(by: { $0.key > $1.key }) {
      if let (slot, rank) = slot(forKey: key, in: layout) {
        known.append((slot, rank, value))
      } else if key != StoredNames.typeName, key != StoredNames.writtenByMacro {
        unknown[key] = value
      }
    }
    if !steps.isEmpty, layout.levels.count > 1, unknown["super"] != nil { throw ArchiveError.superEncoded(layout) }
    for (slot, _, value) in known.sorted(by: { $0.rank < $1.rank }) {
      slots[start + slot] = value
      guard slot < layout.fields.count, case .stored(let index) = value,
        let decoded = record.reads.take(index, as: layout.fields[slot].plan)
      else { continue }
      slots[start + slot] = supply(decoded)
    }
    guard let slot = layout.unknownFieldsSlot else { return }
    let fields = try UnknownFields(unknown, in: self)
    if !fields.isEmpty { extras.unknownFieldCount += 1 }
    slots[start + slot] = supply(fields)
  }

  /// A superclass that was renamed would find no version, and run its migrations a second time.
  private func checkSuperclassNames(in record: ArchiveRecord, for reader: _FieldReader) throws {
    let layout = reader.layout
    guard
      let level = layout.levels.indices.dropLast().first(where: {
        !layout.levels[$0].migrations.isEmpty && slots[reader.start + layout.fields.count + $0].isMissing
      }),
      let stray = record.slots.keys.sorted().first(where: {
        $0.hasPrefix(StoredNames.versionPrefix) && slot(forKey: $0, in: layout) == nil
      })
    else { return }
    throw ArchiveError(
      .typeMismatch,
      "the archive has no version of \(layout.levels[level].type), but one of \(stray.dropFirst(StoredNames.versionPrefix.count).prefix(100))",
      remedy: "If the class was renamed, give it that former name.")
  }
}
