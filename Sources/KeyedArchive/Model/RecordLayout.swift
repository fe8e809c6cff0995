/// An `@Archivable` type's fields with their keys and plans, over all its class levels.
///
/// Decoding collects a record's values in slots: one for each field, then one for each level's version, then one
/// for the enum case.
final class RecordLayout {
  struct Field {
    /// Not yet escaped.
    let key: String
    /// Plans are never released.
    unowned(unsafe) let plan: AnyPlan
    /// The field's own index, except for enum payloads, which share a slot where they share a label.
    let slot: Int
    let hold: _ArchiveField.Hold
    let caseIndex: Int?
    let assign: _ArchiveField.Assignment?
    let isAssignedAfterInit: Bool
    /// Whether the object can be created first and get this value afterwards.
    let canWait: Bool
    let holdsUnknownFields: Bool
  }

  struct Key {
    let name: String
    let slot: Int
    let isFormer: Bool
  }

  private static let directTypes: [Any.Type] = [String.self, Int.self, Bool.self, Double.self, [String].self]

  let id: Int32
  let levels: [_ArchiveSchema.Level]
  private(set) var firstFields = Buffer<Int>()
  private(set) var fields = Buffer<Field>()
  /// Current names before former ones.
  private(set) var keys: [Key] = []
  private(set) var unknownFieldsSlot: Int?
  /// A bit for each field that is a string, number or the like, which the macro's code handles without its plan.
  private(set) var directFields: UInt64 = 0
  private(set) var problem: ArchiveError?
  let isEnum: Bool
  let hasMigrations: Bool
  let hasVersions: Bool
  let hasLevelsAssignedAfterInit: Bool

  var name: String { levels[levels.count - 1].names.current }
  var cases: [[String]] { levels[0].cases }
  var caseSlot: Int { fields.count + firstFields.count }

  init(_ schema: _ArchiveSchema, of type: Any.Type, id: Int32) {
    self.id = id
    levels = schema.levels
    isEnum = !levels[0].cases.isEmpty
    hasMigrations = levels.contains { !$0.migrations.isEmpty }
    hasVersions = levels.contains { $0.version > 1 }
    hasLevelsAssignedAfterInit = levels.contains(where: \.isAssignedAfterInit)
    let annotated = levels.map { ObjectIdentifier($0.type) }
    let below = (type as? AnyClass).map(ancestry)?.prefix { ObjectIdentifier($0) != annotated[0] }
    if let skipped = below?.first(where: { !annotated.contains(ObjectIdentifier($0)) }) {
      problem = ArchiveError(
        .unsupported, "\(skipped) inherits from an @Archivable class, but its own properties would be lost",
        remedy: "Add @Archivable to \(skipped).")
    } else if Set(levels.map(\.names.current)).count < levels.count {
      problem = ArchiveError(
        .configuration, "\(type) has the same name in archives as a superclass",
        remedy: "Give one another name with @Archivable(name:).")
    }
  }

  func link(_ builder: inout PlanBuilder) -> [AnyPlan] {
    var slots: [String: Int] = [:]
    for level in levels {
      firstFields.append(fields.count)
      for field in level.fields {
        let isShadowing = level.cases.isEmpty && slots[field.names[0]] != nil
        let names =
          isShadowing
          ? ([level.names.current] + level.names.former).flatMap { owner in field.names.map { "\(owner).\($0)" } }
          : field.names
        let slot = slots[names[0]] ?? fields.count
        slots[names[0]] = slot
        let plan = builder.plan(for: field.type)
        let holdsUnknownFields = field.type == UnknownFields.self
        if field.hold == .strong, slot == fields.count, Self.directTypes.contains(where: { $0 == field.type }) {
          directFields |= 1 << slot
        }
        if holdsUnknownFields { unknownFieldsSlot = slot } else { add(names, slot: slot) }
        fields.append(
          Field(
            key: names[0], plan: plan, slot: slot, hold: field.hold,
            caseIndex: field.caseIndex, assign: field.assign, isAssignedAfterInit: level.isAssignedAfterInit,
            canWait: field.assign != nil && (field.hasDefault || plan.hasEmptyValue),
            holdsUnknownFields: holdsUnknownFields))
      }
    }
    if isEnum { add([StoredNames.enumCase], slot: caseSlot) }
    keys = keys.filter { !$0.isFormer } + keys.filter(\.isFormer)
    return (0..<fields.count).map { fields[$0].plan }
  }

  /// The slot of the first field whose current key matches.
  @inline(__always)
  func field(where matches: (String) -> Bool) -> Int? {
    for index in 0..<fields.count where !fields[index].holdsUnknownFields && matches(fields[index].key) {
      return fields[index].slot
    }
    return nil
  }

  func versionKey(ofLevel level: Int) -> String { StoredNames.versionPrefix + levels[level].names.current }

  private func add(_ names: [String], slot: Int) {
    keys += names.enumerated().map { Key(name: $1, slot: slot, isFormer: $0 > 0) }
  }
}
