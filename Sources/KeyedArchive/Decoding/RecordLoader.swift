/// Where the value of one field comes from, while an `@Archivable` value is being decoded.
enum Slot {
  case missing
  /// In the archive, as the plist object with this index.
  case stored(index: Int32)
  /// Among the values that ``RecordLoader`` holds outside the archive, such as those that a migration set.
  case supplied(index: Int32)

  var isMissing: Bool { if case .missing = self { true } else { false } }
}

/// Matches the keys of stored records to the fields of their types, for ``_FieldReader`` to read by position.
///
/// A record is the stored form of an `@Archivable` value. While it is being read it has consecutive ``Slot``s: one for
/// each field, one for each class level's version, and one for the enum case.
final class RecordLoader {
  private let reader: ArchiveReader
  private let classes: ClassSelector
  /// The slots of all records that are being read, as a stack with the innermost record last.
  private var slots = Buffer<Slot>()
  /// The values that `Slot.supplied` refers to.
  private var supplied = Buffer<Any>()
  private var shapes = RecordShapes()
  /// Caches the results of ``target(ofKey:at:in:)``, by `RecordLayout.id` and the key's object index.
  private var targets = SmallCache()
  /// Readers for the objects that are being created and whose migrations have already run. One is reused if a cycle
  /// makes its object's creation start again (see ``ObjectTable``).
  private var migrated = Buffer<_FieldReader>()

  init(_ reader: ArchiveReader, classes: ClassSelector) {
    self.reader = reader
    self.classes = classes
  }

  func reset() {
    slots.truncate(to: 0)
    dropSuppliedValues()
    shapes.removeAll()
    targets.removeAll()
  }

  /// Accesses one `Slot` of the value that `record` is reading.
  @inline(__always)
  subscript(slot: Int, of record: _FieldReader) -> Slot {
    get { slots[record.start &+ slot] }
    set { slots[record.start &+ slot] = newValue }
  }

  /// Keeps a value that does not come from the archive, and returns a slot that refers to it.
  func supply(_ value: Any) -> Slot {
    supplied.append(value)
    return .supplied(index: Int32(truncatingIfNeeded: supplied.count - 1))
  }

  func suppliedValue(at index: Int32) -> Any { supplied[Int(index)] }

  func dropSuppliedValues() { supplied.truncate(to: 0) }

  /// Like ``withRecord(_:layout:in:_:)``, for a class with migrations. If the object's creation starts again while
  /// `make` runs, the record is reused, so that the migrations run only once.
  func withMigratedRecord(
    _ node: Node, layout: RecordLayout, in session: DecodingSession, _ make: (_FieldReader) throws -> AnyObject
  ) throws -> AnyObject {
    for position in (0..<migrated.count).reversed() {
      let begun = migrated[position]
      if begun.owner == node.object.index, begun.layout === layout { return try make(begun) }
    }
    return try withRecord(node, layout: layout, in: session) { record in
      migrated.append(record)
      defer { migrated.truncate(to: migrated.count - 1) }
      return try make(record)
    }
  }

  /// Finds the stored value of each field of `layout`, runs any migrations, and passes `body` a reader that is valid
  /// only during the call.
  @inline(__always)
  func withRecord<Value>(
    _ node: Node, layout: RecordLayout, in session: DecodingSession, _ body: (_FieldReader) throws -> Value
  ) throws -> Value {
    let start = slots.count
    defer { slots.truncate(to: start) }
    return try body(openRecord(node, layout: layout, in: session))
  }

  func openRecord(_ node: Node, layout: RecordLayout, in session: DecodingSession) throws -> _FieldReader {
    classes.options.layoutLog?.add(layout)
    let start = slots.count
    slots.append(.missing, times: layout.caseSlot + 1)
    var record = _FieldReader(session: session, layout: layout, start: start, owner: node.object.index)
    guard try reader.isModelObject(node) else {
      try EarlierFormLoader(session: session).load(node, into: &record)
      return record
    }
    if let shape = shapes.shape(of: layout, withKeys: reader.plist.keyReferences(of: node.object)) {
      try load(shape, of: node, into: &record)
      return record
    }
    let isUsual = try load(reader.pairs(of: node), of: node, into: &record, in: session)
    if isUsual, !reader.isSmall { try noteShape(of: node, in: record) }
    return record
  }

  /// Fills the `Slot` of each field from an object's keys and values, and runs any migrations. Throws `tooNew` if a
  /// stored version is newer than the code.
  ///
  /// Returns true if there were no unknown keys and the keys alone decided the slots. Any object of this type with the
  /// same keys then fills its slots in the same way, so the result can be cached in ``RecordShapes``.
  @inline(__always)
  func load(
    _ entries: ArchiveReader.Entries, of node: Node, into record: inout _FieldReader, in session: DecodingSession
  ) throws -> Bool {
    let layout = record.layout
    let start = record.start
    var hasQualifiedKeys = false
    var hasUnknownKeys = false
    // Go backwards, so that the first of two equal keys wins.
    for position in (0..<entries.keys.count).reversed() {
      let keyIndex = try reader.elementIndex(position, of: entries.keys)
      let target = try target(ofKey: keyIndex, at: position, in: layout)
      guard target >= 0 else {
        if target == Self.qualifiedKey { hasQualifiedKeys = true }
        if target == Self.unknownKey { hasUnknownKeys = true }
        continue
      }
      record.directFields |= 1 << (target / 2) & layout.directFields
      // An odd `target` means that the key is a former name. Its value must not replace a value that is stored under
      // the current name.
      if target & 1 == 1, case .stored = slots[start + target / 2] { continue }
      slots[start + target / 2] = .stored(
        index: Int32(truncatingIfNeeded: try reader.elementIndex(position, of: entries.values)))
    }
    try checkVersions(in: record)
    if hasUnknownKeys { try session.readings.note(node, readBy: record) }
    let needsRecord = hasQualifiedKeys || layout.hasMigrations || layout.unknownFieldsSlot != nil
    if needsRecord {
      try Migration(session: session).evolve(&record, hasQualifiedKeys: hasQualifiedKeys) {
        try ArchiveRecord(entries, layout: layout, in: session)
      }
    }
    if !layout.namesakes.isEmpty { try checkNamesakes(in: record) }
    return !needsRecord && !hasUnknownKeys
  }

  @inline(__always)
  private func checkVersions(in record: _FieldReader) throws {
    let layout = record.layout
    for level in 0..<layout.firstFields.count {
      if case .stored = slots[record.start + layout.fields.count + level] {
        _ = try version(ofLevel: level, in: record)
      }
    }
  }

  /// Returns the `Slot` number for a field's key, the enum case's key or a version key. Returns nil for any other key.
  func slot(forKey key: String, in layout: RecordLayout) -> (slot: Int, rank: RecordLayout.Rank)? {
    if let known = layout.keys.first(where: { $0.name == key }) { return (known.slot, known.rank) }
    guard key.hasPrefix(StoredNames.versionPrefix) else { return nil }
    let name = String(key.dropFirst(StoredNames.versionPrefix.count))
    let fits = layout.levels.map { classes.options.aliases[name] == $0.type ? .exact : $0.names.fit(of: name) }
    guard let best = fits.compactMap({ $0 }).max(),
      // Prefer the class with exactly this name, since a class that was split off from its superclass lists the
      // superclass's name among its former names.
      let level = layout.levels.firstIndex(where: { $0.names.current == name }) ?? fits.lastIndex(of: best)
    else { return nil }
    return (layout.fields.count + level, .current)
  }

  /// Returns the stored version of one class in `RecordLayout.levels`, which is 1 if none is stored. Throws if it is
  /// newer than the code.
  func version(ofLevel level: Int, in record: _FieldReader) throws -> Int {
    guard case .stored(let index) = slots[record.start + record.layout.fields.count + level] else { return 1 }
    let stored: Int = try reader.integer(reader.node(Int(index)))
    let current = record.layout.levels[level]
    guard stored >= 1 else { throw ArchiveError.malformed("the version of \(current.type) is not positive") }
    guard stored <= current.version else {
      throw ArchiveError(
        .tooNew, "the archive has version \(stored) of \(current.type), and this code knows version \(current.version)",
        remedy: "Update the program.")
    }
    return stored
  }

  /// Returns the "target" of the stored key whose plist object is `index`: twice the number of the `Slot` that the key
  /// fills, plus one if the key is a former name.
  ///
  /// A negative result is `qualifiedKey`, `unknownKey`, or -1 for a metadata key such as `$class`.
  @inline(__always)
  func target(ofKey index: Int, at position: Int, in layout: RecordLayout) throws -> Int {
    if reader.isSmall, let slot = reader.template?.use({ $0.slot(ofKey: index, in: layout) }) { return 2 * slot }
    return try targets.value(for: SmallCache.key(layout.id, index)) ?? resolveKey(index, at: position, layout: layout)
  }

  /// What `target(ofKey:at:in:)` returns for a key such as `Subclass.name`. ``Migration`` gives such a key priority
  /// over the plain `name`.
  static var qualifiedKey: Int { -2 }
  /// What `target(ofKey:at:in:)` returns for a key that the type does not know, usually because another build wrote it.
  private static var unknownKey: Int { -3 }

  /// Fills each field's `Slot` from the cache in `RecordShapes`, for an object that has the same keys as an earlier
  /// one.
  @inline(__always)
  private func load(_ shape: RecordShapes.Shape, of node: Node, into record: inout _FieldReader) throws {
    try reader.charge(values: node.object.count)
    for index in shape.pairs {
      let (pair, slot) = shapes[pair: index]
      slots[record.start &+ slot] = .stored(index: Int32(truncatingIfNeeded: try reader.valueIndex(pair, of: node)))
    }
    record.directFields = shape.directFields
    if shape.hasVersions { try checkVersions(in: record) }
  }

  private func noteShape(of node: Node, in record: _FieldReader) throws {
    let layout = record.layout
    guard !shapes.hasShape(of: layout) else { return }
    let found = try (0..<node.object.count).map {
      targets.value(for: SmallCache.key(layout.id, try reader.plist.reference(in: node.object, at: $0))) ?? -1
    }
    shapes.add(
      layout, keys: reader.plist.keyReferences(of: node.object), targets: found, directFields: record.directFields)
  }

  /// Throws if a class and its superclass each have a property of one name, and the archive has only one value. Such an
  /// archive is older than one of the properties, and does not say which property the value belongs to.
  private func checkNamesakes(in record: _FieldReader) throws {
    for (own, inherited) in record.layout.namesakes {
      guard slots[record.start + own].isMissing, case .stored = slots[record.start + inherited] else { continue }
      throw ArchiveError.inside(
        record.layout.fields[inherited].key,
        ArchiveError(
          .typeMismatch, "\(record.layout.name) has two properties of this name, and the archive has one value",
          remedy: "Give the newer property another key with @ArchiveKey."))
    }
  }

  private func resolveKey(_ index: Int, at position: Int, layout: RecordLayout) throws -> Int {
    if reader.isClassKey(index) { return -1 }
    let key = try reader.inlineNode(index)
    var target = -1
    if reader.plist.bytes.peek(Int(key.object.start)) != UInt8(ascii: "$"),
      let field = layout.field(guess: position, where: { reader.plist.isASCII(key.object, equalTo: $0) })
    {
      // In a small archive, repeating this lookup costs less than caching its result.
      if reader.isSmall { return 2 * field }
      target = 2 * field
    } else if key.object.count > 4096 {
      target = Self.unknownKey
    } else if case let storedKey = try reader.keyText(key), !layout.isOwnMetadataKey(storedKey) {
      target =
        slot(forKey: StoredNames.unescaped(storedKey), in: layout).map {
          $1 == .qualified ? Self.qualifiedKey : 2 * $0 + ($1 == .former ? 1 : 0)
        }
        ?? Self.unknownKey
    }
    targets.insert(target, for: SmallCache.key(layout.id, index))
    return target
  }
}

extension RecordLayout {
  /// Whether a stored key that matches no field is metadata that this type itself can write, and so is not an unknown
  /// field.
  fileprivate func isOwnMetadataKey(_ key: String) -> Bool {
    key == "$class" || key == StoredNames.typeName
      || key == StoredNames.writtenByMacro && levels.contains(where: \.hasOwnCoder)
      || formerKeys.contains { StoredNames.formerKeyPrefix + $0.key == key }
  }
}
