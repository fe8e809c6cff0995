/// An `@Archivable` type's fields with their keys and plans, over all its class levels.
///
/// Decoding collects a record's values in slots: one for each field, then one for each level's version, then one
/// for the enum case.
final class RecordLayout {
  struct Field {
    /// Not yet escaped.
    let key: String
    /// Plans are never released.
    let borrowedPlan: Borrowed<AnyPlan>
    /// The field's own index, except for enum payloads, which share a slot where they share a label.
    let slot: Int
    let hold: _ArchiveField.Hold
    let caseIndex: Int?
    let assign: _ArchiveField.Assignment?
    let mayBeObserved: Bool
    /// Set only in a class that has observers.
    let storage: PropertyStorage?
    let isAssignedAfterInit: Bool
    let hasDefault: Bool
    /// Whether it is nil if the archive lacks it.
    let isNilIfMissing: Bool
    /// Whether the object can be created first and get this value afterwards.
    let canWait: Bool
    let holdsUnknownFields: Bool

    var plan: AnyPlan { borrowedPlan.object }
  }

  /// Of the stored keys that lead to one slot, the highest rank wins.
  enum Rank: Comparable {
    case former, current
    /// With the class's name in front, from a time when a superclass had a property of the same name.
    case qualified
  }

  struct Key {
    let name: String
    let slot: Int
    let rank: Rank
  }

  private static let directTypes: [Any.Type] = [
    String.self, Int.self, Bool.self, Double.self, Date.self, [String].self,
  ]

  let id: Int32
  let levels: [_ArchiveSchema.Level]
  private(set) var firstFields = Buffer<Int>()
  private(set) var fields = Buffer<Field>()
  /// The current names of an enum's cases.
  private(set) var caseNames = Buffer<String>()
  /// The highest rank first.
  private(set) var keys: [Key] = []
  /// The slots of properties that have the same name in a class and a superclass.
  private(set) var namesakes: [(own: Int, inherited: Int)] = []
  /// The former keys under which a field is written too, so that a build from before its renaming finds it.
  private(set) var formerKeys: [(field: Int, key: String)] = []
  /// Whether records have keys beyond their fields': versions, or former keys.
  private(set) var hasExtraKeys = false
  private(set) var unknownFieldsSlot: Int?
  /// A bit for each field that is a string, number or the like, which the macro's code handles without its plan.
  private(set) var directFields: UInt64 = 0
  private(set) var problem: ArchiveError?
  let isEnum: Bool
  let hasMigrations: Bool
  let hasVersions: Bool
  let hasLevelsAssignedAfterInit: Bool

  var name: String { levels[levels.count - 1].names.current }
  /// A value under one of these is not unknown, but unwanted.
  var ignoredKeys: [String] { levels.flatMap(\.ignoredKeys) }
  var cases: [[String]] { levels[0].cases }
  var caseSlot: Int { fields.count + firstFields.count }

  init(_ schema: _ArchiveSchema, of type: Any.Type, id: Int32) {
    self.id = id
    levels = schema.levels
    isEnum = !levels[0].cases.isEmpty
    hasMigrations = levels.contains { !$0.migrations.isEmpty }
    hasVersions = levels.contains { $0.version > 1 }
    hasLevelsAssignedAfterInit = levels.contains(where: \.isAssignedAfterInit)
    for names in levels[0].cases { caseNames.append(names[0]) }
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
    } else if let repeated = levels.lazy.compactMap(\.repetition).first {
      problem = ArchiveError(.configuration, "\(type) has \(repeated) twice")
    }
  }

  func link(_ builder: inout PlanBuilder) -> [AnyPlan] {
    var slots: [String: Int] = [:]
    let observesInherited = levels.contains(where: \.observesInherited)
    let hasObservers = observesInherited || levels.contains { $0.fields.contains(where: \.declaration.isObserved) }
    for (depth, level) in levels.enumerated() {
      firstFields.append(fields.count)
      let owners = depth == 0 ? [] : ([level.names.current] + level.names.former).map { $0.prefix { $0 != "<" } }
      for field in level.fields {
        let qualified = owners.flatMap { owner in field.names.map { "\(owner).\($0)" } }
        var names = field.names
        if let inherited = slots[names[0]], depth > 0 {
          names = qualified + names.dropFirst()
          if field.type != UnknownFields.self { namesakes.append((fields.count, inherited)) }
        } else if field.type != UnknownFields.self {
          keys += qualified.map { Key(name: $0, slot: fields.count, rank: .qualified) }
        }
        if depth > 0,
          keys.contains(where: { $0.name == names[0] && $0.rank == .former && $0.slot < firstFields[depth] })
        {
          problem = ArchiveError(
            .configuration, "the key \(names[0]) of \(level.type) is a former name in a superclass",
            remedy: "Give it the key \"\(qualified[0])\", which it had while both had that name.")
        }
        let slot = slots[names[0]] ?? fields.count
        slots[names[0]] = slot
        let plan = builder.plan(for: field.type)
        let holdsUnknownFields = field.type == UnknownFields.self
        if field.hold == .strong, slot == fields.count, Self.directTypes.contains(where: { $0 == field.type }) {
          directFields |= 1 << slot
        }
        if holdsUnknownFields { unknownFieldsSlot = slot } else { add(names + field.readOnlyNames, slot: slot) }
        fields.append(
          Field(
            key: names[0], borrowedPlan: Borrowed(plan), slot: slot, hold: field.hold,
            caseIndex: field.caseIndex, assign: field.assign,
            mayBeObserved: observesInherited || field.declaration.isObserved,
            storage: hasObservers ? PropertyStorage(of: field, in: level.type) : nil,
            isAssignedAfterInit: level.isAssignedAfterInit,
            hasDefault: field.hasDefault, isNilIfMissing: field.startsEmpty && plan.isOptional,
            canWait: field.assign != nil && (field.hasDefault || plan.hasEmptyValue),
            holdsUnknownFields: holdsUnknownFields))
      }
    }
    if isEnum { add([StoredNames.enumCase], slot: caseSlot) }
    keys.sort { $0.rank > $1.rank }
    // A key that was split into several properties can hold the value of none of them.
    let readOnlyNames = levels.flatMap(\.fields).flatMap(\.readOnlyNames)
    formerKeys = keys.filter { key in
      key.rank == .former && keys.count { $0.name == key.name } == 1 && !readOnlyNames.contains(key.name)
    }.map { ($0.slot, $0.name) }
    hasExtraKeys = hasVersions || !formerKeys.isEmpty
    return (0..<fields.count).map { fields[$0].plan }
  }

  /// The slot of the field whose current key matches. Keys mostly come in the fields' order, so `guess` is tried first.
  @inline(__always)
  func field(guess: Int, where matches: (String) -> Bool) -> Int? {
    if guess < fields.count, !fields[guess].holdsUnknownFields, matches(fields[guess].key) { return fields[guess].slot }
    for index in 0..<fields.count where !fields[index].holdsUnknownFields && matches(fields[index].key) {
      return fields[index].slot
    }
    return nil
  }

  /// Sets a property of an object that exists, so that no observer changes what is restored.
  func set(field index: Int, to value: Any, on object: AnyObject) throws {
    let field = fields[index]
    if field.mayBeObserved, field.storage?.write(value, to: object) == true { return }
    // A property wrapper can only be set through its observers, so their changes are taken back.
    let others = field.mayBeObserved ? (0..<fields.count).compactMap { fields[$0].storage } : []
    let values = others.map { $0.read(from: object) }
    guard field.assign?(object, value) == true else { throw ArchiveError.inside(field.key, field.plan.unsupported) }
    for case (let storage, let value?) in zip(others, values) { _ = storage.write(value, to: object) }
  }

  /// Makes a strong property nil or empty, if it can be and no observer would notice. Returns whether it has.
  @discardableResult
  func empty(field index: Int, of object: AnyObject) throws -> Bool {
    let field = fields[index]
    guard field.hold == .strong, field.plan.hasEmptyValue else { return false }
    let value = try field.plan.erasedEmptyValue()
    return (field.mayBeObserved ? field.storage?.write(value, to: object) : field.assign?(object, value)) == true
  }

  /// Whether an enum's case has a value in this slot. For any other type the case is nil.
  func uses(slot: Int, inCase caseIndex: Int?) -> Bool {
    (0..<fields.count).contains { fields[$0].slot == slot && fields[$0].caseIndex == caseIndex }
  }

  func caseIndex(named name: String) -> Int? {
    cases.firstIndex { $0[0] == name } ?? cases.firstIndex { $0.contains(name) }
  }

  func versionKey(ofLevel level: Int) -> String { StoredNames.versionPrefix + levels[level].names.current }

  private func add(_ names: [String], slot: Int) {
    keys += names.enumerated().map { Key(name: $1, slot: slot, rank: $0 > 0 ? .former : .current) }
  }
}

extension _ArchiveSchema.Level {
  /// A key, case or migration that is there twice. The macro sees that only if both are written alike.
  fileprivate var repetition: String? {
    var seen: Set<[String]> = []
    let parts =
      fields.map { ["the key \($0.names[0])", "\($0.caseIndex ?? -1)"] } + cases.map { ["the case \($0[0])"] }
      + migrations.map { ["a migration from version \($0.version)"] }
    return parts.first { !seen.insert($0).inserted }?[0]
  }
}
