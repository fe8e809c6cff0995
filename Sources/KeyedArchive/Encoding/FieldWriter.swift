/// Writes the properties that one type declares, or the payload of an enum case. Only the macro's code should use it.
///
/// Its methods throw an `ArchiveError` for a value that cannot be archived. On the fast path they also throw to make
/// the archiver start again on the general path, so callers must let every error pass.
public struct _FieldWriter {
  enum Destination {
    case fast(Borrowed<FastWriter>)
    case general(Borrowed<EncodingSession>)
  }

  private let destination: Destination
  /// The object in `destination`, as its base class.
  private let archive: Borrowed<ArchiveWriter>
  private let borrowedLayout: Borrowed<RecordLayout>
  @usableFromInline let directFields: UInt64
  /// Where this type's class and keys start in the archive's `RecordNames`.
  let names: Int
  /// Where this value's keys and values start on the archive's stack.
  let start: Int
  private var level: Int
  @usableFromInline var firstField: Int

  private var layout: RecordLayout { borrowedLayout.object }

  /// The session, for values that only the general path can write. On the fast path it throws `FastPath.Declined`.
  private var session: EncodingSession {
    get throws {
      guard case .general(let session) = destination else { throw FastPath.Declined() }
      return session.object
    }
  }

  /// Begins writing one value of the `@Archivable` type that `plan` is for. `archive` must be the same object as the
  /// one in `destination`.
  @inline(__always)
  init(_ plan: AnyPlan, layout: RecordLayout, in archive: ArchiveWriter, as destination: Destination) throws {
    self.destination = destination
    self.archive = Borrowed(archive)
    borrowedLayout = Borrowed(layout)
    directFields = layout.directFields
    // An enum without payloads has no keys, and is usually stored as a bare name, so its class is not written yet.
    names = layout.isEnum && layout.fields.count == 0 ? 0 : try archive.namesStart(of: plan)
    if !layout.isEnum { _ = try archive.classReference(from: names) }
    start = archive.stack.count
    level = layout.firstFields.count - 1
    firstField = layout.firstFields[level]
  }

  /// The writer for the properties of the superclass.
  public var above: _FieldWriter {
    var writer = self
    writer.level -= 1
    writer.firstField = layout.firstFields[writer.level]
    return writer
  }

  /// Writes one property or payload value. `index` is its position among the fields that this type declares.
  @inlinable @inline(__always)
  public func write<Value>(_ value: Value, _ index: Int) throws {
    let index = firstField &+ index
    if directFields >> index & 1 == 1 {
      if Value.self == String.self { return try put(string: same(value), index) }
      if Value.self == Int.self { return try put(integer: same(value), index) }
      if Value.self == Bool.self { return try put(bool: same(value), index) }
      if Value.self == Double.self { return try put(double: same(value), index) }
      if Value.self == [String].self { return try put(strings: same(value), index) }
    }
    try put(planned: value, index)
  }

  @usableFromInline func put(string: String, _ index: Int) throws { try direct(index) { try $0.string(string).leaf } }
  @usableFromInline func put(integer: Int, _ index: Int) throws { try direct(index) { try $0.integer(integer) } }
  @usableFromInline func put(bool: Bool, _ index: Int) throws { try direct(index) { $0.bool(bool) } }
  @usableFromInline func put(double: Double, _ index: Int) throws { try direct(index) { $0.plist.real(double) } }
  @usableFromInline func put(strings: [String], _ index: Int) throws {
    try direct(index) { try $0.strings(strings).leaf }
  }

  @inline(__always)
  private func direct(_ index: Int, _ encode: (ArchiveWriter) throws -> Leaf) throws {
    do {
      put(try archive.use(encode), forField: index)
    } catch {
      throw ArchiveError.inside(layout.fields[index].key, error)
    }
  }

  @inline(__always)
  private func put(_ leaf: Leaf, forField index: Int) {
    archive.use { $0.put($0.records.key(ofField: index, from: names), leaf) }
  }

  @usableFromInline
  func put<Value>(planned value: Value, _ index: Int) throws {
    switch destination {
    case .fast(let writer): try writer.use { try put(value, index, to: $0) }
    case .general(let session): try session.use { try put(value, index, to: $0) }
    }
  }

  @inline(__always)
  private func put<Value>(_ value: Value, _ index: Int, to writer: FastWriter) throws {
    let plan = borrowedLayout.use { $0.fields[index].borrowedPlan }
    if Value.self == UnknownFields.self, same(value, as: UnknownFields.self).source == nil { return }
    put(try plan.use(as: Value.self) { try $0.write(value, as: .field, to: writer) }, forField: index)
  }

  private func put<Value>(_ value: Value, _ index: Int, to session: EncodingSession) throws {
    let layout = layout
    let outerDependent = session.instances.dependent
    let outerLink = session.instances.link
    if layout.fields[index].canWait {
      session.instances.dependent = nil
      session.instances.link = .waiting
    }
    defer {
      session.instances.dependent = outerDependent
      session.instances.link = outerLink
    }
    do {
      if layout.fields[index].hold == .strong, !layout.fields[index].holdsUnknownFields,
        layout.fields[index].plan.type == Value.self
      {
        put(try layout.fields[index].plan.typed(as: Value.self).encodeField(value, to: session), forField: index)
      } else if let leaf = try writeSpecial(value, layout.fields[index], to: session) {
        put(leaf, forField: index)
      }
    } catch {
      throw ArchiveError.inside(layout.fields[index].key, error)
    }
  }

  /// Writes the name of the enum case at `index`. Call it before writing the case's payload.
  public func select(case index: Int) throws {
    try archive.use { archive in
      let name = try archive.string(borrowedLayout.use { $0.caseNames[index] })
      archive.records.latestCase = (index, name)
      archive.put(StoredNames.enumCase, name.leaf)
    }
  }

  /// Writes the stored case that an `@ArchiveFallback` case holds, in place of the whole enum value.
  public func write(unknownCase stored: ArchivedValue) throws {
    let session = try session
    session.records.latestCase.name = try PlanCache.plan(for: ArchivedValue.self).encode(stored, to: session)
  }

  /// Writes an enum case that shares its base name with another. A pattern cannot tell such cases apart, so this uses
  /// `Mirror`.
  ///
  /// Each element of `signatures` pairs a case's index with its name and payload keys, separated by spaces. Nil
  /// elements are skipped.
  public func write(overloadedCase value: some Any, signatures: [(String, Int)?]) throws {
    let child = Mirror(reflecting: value).children.first
    var payload = child.map { [(key: "_0", value: $0.value)] } ?? []
    if let tuple = child.map({ Mirror(reflecting: $0.value) }), tuple.displayStyle == .tuple {
      payload = tuple.children.map { (($0.label ?? "").replacing(".", with: "_"), $0.value) }
    }
    let signature = ([child?.label ?? ""] + payload.map(\.key)).joined(separator: " ").asInSource
    guard let index = signatures.compactMap(\.self).first(where: { $0.0 == signature })?.1 else {
      throw ArchiveError(.unsupported, "\(layout.name) hides its case behind a custom mirror")
    }
    if index == layout.levels[0].fallbackCase, let stored = payload.first?.value as? ArchivedValue {
      try write(unknownCase: stored)
      return
    }
    try select(case: index)
    for (field, part) in zip((0..<layout.fields.count).filter { layout.fields[$0].caseIndex == index }, payload) {
      try put(planned: part.value, field)
    }
  }

  @inline(never)
  private func writeSpecial<Value>(_ value: Value, _ field: RecordLayout.Field, to session: EncodingSession) throws
    -> Leaf?
  {
    if field.holdsUnknownFields, let unknown = value as? UnknownFields {
      try session.put(unknown, besides: layout)
      return nil
    }
    // Swift opens an existential that is passed to a generic function, so `Value` can be the value's dynamic type and
    // not the field's declared type.
    guard field.hold != .strong else { return try field.plan.encodeErasedField(value, to: session) }
    let object = try PlanCache.plan(for: Value.self).object(of: value)
    let declared = field.plan.unwrapped
    if let actual = object.map({ type(of: $0) }), actual != declared.type,
      !PlanCache.plan(forErased: actual).isSelfNaming
    {
      throw ArchiveError(
        .unsupported, "a reference that is not strong cannot name the Codable class \(actual)",
        remedy: "Make \(actual) @Archivable.")
    }
    if let actual = object.map({ type(of: $0) }), actual != declared.type {
      try session.noteChoice(of: PlanCache.plan(forErased: actual), for: declared)
    }
    if field.hold == .unowned { return try session.unowned(object, key: field.key).leaf }
    guard field.plan.isOptional else {
      throw ArchiveError(.unsupported, "a conditional reference can come back as nil", remedy: "Make it optional.")
    }
    return try session.conditional(object).leaf
  }
}

extension EncodingSession {
  /// Writes one value of the `@Archivable` type that `plan` is for, calling `write` for its fields.
  @inline(__always)
  func record(
    of plan: AnyPlan, layout: RecordLayout, at place: Reference? = nil, _ write: (_FieldWriter) throws -> Void
  )
    throws -> Reference
  {
    let fields = try _FieldWriter(plan, layout: layout, in: self, as: .general(Borrowed(self)))
    try write(fields)
    return try endRecord(
      fields, of: plan, layout: layout, at: place,
      caseHasUnknownValues: extras.restorer?.extends(case: records.latestCase.index, of: layout) == true)
  }
}
