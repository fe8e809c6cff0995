/// Where a field's value is: nowhere, in the archive, or among the values that a migration supplied.
enum Slot {
  case missing
  case stored(index: Int32)
  case supplied(index: Int32)

  var isMissing: Bool { if case .missing = self { true } else { false } }
}

// Sorting a record's stored keys into the slots of its layout.
extension DecodingSession {
  @inline(__always)
  func withRecord<Value>(_ node: Node, layout: RecordLayout, _ body: (_FieldReader) throws -> Value) throws -> Value {
    let start = slots.count
    defer { slots.truncate(to: start) }
    return try body(openRecord(node, layout: layout))
  }

  func openRecord(_ node: Node, layout: RecordLayout) throws -> _FieldReader {
    options.layoutLog?.add(layout)
    let start = slots.count
    slots.append(.missing, times: layout.caseSlot + 1)
    var reader = _FieldReader(session: self, layout: layout, start: start, owner: node.object.index)
    guard try isModelObject(node) else {
      try loadEarlierForm(node, into: &reader)
      return reader
    }
    if try loadKnownShape(node, into: &reader, layout: layout) { return reader }
    let isUsual = try load(pairs(of: node), of: node, into: &reader)
    if isUsual, !isSmall { try noteShape(of: node, reader: reader, layout: layout) }
    return reader
  }

  /// Returns whether the keys alone decided the slots and were all known, as they then are in any record with the same.
  @inline(__always)
  func load(_ entries: Entries, of node: Node, into reader: inout _FieldReader) throws -> Bool {
    let (layout, start) = (reader.layout, reader.start)
    var hasQualifiedKeys = false
    var hasUnknownKeys = false
    // Backwards, so that of two equal keys the first wins.
    for position in (0..<entries.keys.count).reversed() {
      let keyIndex = try elementIndex(position, of: entries.keys)
      let target = try target(ofKey: keyIndex, at: position, in: layout)
      guard target >= 0 else {
        if target == Self.qualifiedKey { hasQualifiedKeys = true }
        if target == Self.unknownKey { hasUnknownKeys = true }
        continue
      }
      reader.directFields |= 1 << (target / 2) & layout.directFields
      // Odd targets are former names, which give way to the current one.
      if target & 1 == 1, case .stored = slots[start + target / 2] { continue }
      slots[start + target / 2] = .stored(
        index: Int32(truncatingIfNeeded: try elementIndex(position, of: entries.values)))
    }
    try checkVersions(in: reader)
    if hasUnknownKeys { try noteReading(of: node, by: reader) }
    let needsRecord = hasQualifiedKeys || layout.hasMigrations || layout.unknownFieldsSlot != nil
    if needsRecord {
      try evolve(&reader, hasQualifiedKeys: hasQualifiedKeys) { try ArchiveRecord(entries, layout: layout, in: self) }
    }
    if !layout.namesakes.isEmpty { try checkNamesakes(in: reader) }
    return !needsRecord && !hasUnknownKeys
  }

  @inline(__always)
  func checkVersions(in reader: _FieldReader) throws {
    let layout = reader.layout
    for level in 0..<layout.firstFields.count {
      if case .stored = slots[reader.start + layout.fields.count + level] {
        _ = try version(ofLevel: level, in: reader)
      }
    }
  }

  func slot(forKey key: String, in layout: RecordLayout) -> (slot: Int, rank: RecordLayout.Rank)? {
    if let known = layout.keys.first(where: { $0.name == key }) { return (known.slot, known.rank) }
    guard key.hasPrefix(StoredNames.versionPrefix) else { return nil }
    let name = String(key.dropFirst(StoredNames.versionPrefix.count))
    let fits = layout.levels.map { options.aliases[name] == $0.type ? .exact : $0.names.fit(of: name) }
    guard let best = fits.compactMap({ $0 }).max(),
      // A class that was split off its superclass has that one's name as a former name.
      let level = layout.levels.firstIndex(where: { $0.names.current == name }) ?? fits.lastIndex(of: best)
    else { return nil }
    return (layout.fields.count + level, .current)
  }

  /// The stored version of a class level. Throws if it is newer than the code.
  func version(ofLevel level: Int, in reader: _FieldReader) throws -> Int {
    guard case .stored(let index) = slots[reader.start + reader.layout.fields.count + level] else { return 1 }
    let (stored, current): (Int, _) = (try integer(node(Int(index))), reader.layout.levels[level])
    guard stored >= 1 else { throw ArchiveError.malformed("the version of \(current.type) is not positive") }
    guard stored <= current.version else {
      throw ArchiveError(
        .tooNew, "the archive has version \(stored) of \(current.type), and this code knows version \(current.version)",
        remedy: "Update the program.")
    }
    return stored
  }

  /// Twice the slot that a key leads to, plus one for a former name. Negative for any other key.
  @inline(__always)
  func target(ofKey index: Int, at position: Int, in layout: RecordLayout) throws -> Int {
    if isSmall, let slot = template?.use({ $0.slot(ofKey: index, in: layout) }) { return 2 * slot }
    return try cache.value(for: SmallCache.key(layout.id, index)) ?? resolveKey(index, at: position, layout: layout)
  }

  /// The target of a key that outranks a current one.
  static var qualifiedKey: Int { -2 }
  /// The target of a key that another build has written.
  static var unknownKey: Int { -3 }

  /// An archive from before one of two namesakes existed does not say which of them its value belongs to.
  private func checkNamesakes(in reader: _FieldReader) throws {
    for (own, inherited) in reader.layout.namesakes {
      guard slots[reader.start + own].isMissing, case .stored = slots[reader.start + inherited] else { continue }
      throw ArchiveError.inside(
        reader.layout.fields[inherited].key,
        ArchiveError(
          .typeMismatch, "\(reader.layout.name) has two properties of this name, and the archive has one value",
          remedy: "Give the newer property another key with @ArchiveKey."))
    }
  }

  private func resolveKey(_ index: Int, at position: Int, layout: RecordLayout) throws -> Int {
    if index == classKeyIndex { return -1 }
    let key = try inlineNode(index)
    var target = -1
    if plist.bytes.peek(Int(key.object.start)) != UInt8(ascii: "$"),
      let field = layout.field(guess: position, where: { plist.isASCII(key.object, equalTo: $0) })
    {
      // In a small archive, looking again costs less than keeping the answer.
      if isSmall { return 2 * field }
      target = 2 * field
    } else if key.object.count > 4096 {
      target = Self.unknownKey
    } else if case let name = StoredNames.unescaped(try keyText(key)), !layout.isOwnMark(name) {
      target =
        slot(forKey: name, in: layout).map { $1 == .qualified ? Self.qualifiedKey : 2 * $0 + ($1 == .former ? 1 : 0) }
        ?? Self.unknownKey
    }
    cache.insert(target, for: SmallCache.key(layout.id, index))
    return target
  }
}

extension RecordLayout {
  /// Whether a key that leads to no slot is one that this type's own records can have.
  fileprivate func isOwnMark(_ key: String) -> Bool {
    key == "$class" || key == StoredNames.typeName
      || key == StoredNames.writtenByMacro && levels.contains(where: \.hasOwnCoder)
      || formerKeys.contains { StoredNames.formerKeyPrefix + $0.key == key }
  }
}
