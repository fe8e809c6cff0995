/// The fields of an `@Archivable` type and of its superclasses, each with its key and the `Plan` of its type.
///
/// A "record" is the stored form of one value of such a type, and a "level" is one class in its hierarchy. Decoding
/// collects a record's values in numbered ``Slot``s: one for each field, then one for each level's version, then one
/// for the enum case.
final class RecordLayout {
  struct Field {
    /// The field's current key, before `StoredNames.escaped` is applied.
    let key: String
    /// The plan of the field's type. It need not be retained, because plans are never released.
    let borrowedPlan: Borrowed<AnyPlan>
    /// The number of the `Slot` that receives the field's value in a decode. It is the field's index, except that enum
    /// payloads with the same label share a slot.
    let slot: Int
    let hold: _ArchiveField.Hold
    let caseIndex: Int?
    let assign: _ArchiveField.Assignment?
    let mayBeObserved: Bool
    /// Direct access to the property's memory. It is looked up only for a class that has property observers.
    let storage: PropertyStorage?
    let isAssignedAfterInit: Bool
    let hasDefault: Bool
    /// Whether the field is an optional without another default, so that a missing key means nil.
    let isNilIfMissing: Bool
    /// Whether the object can be created first and be given this value afterwards, which is how cycles are closed.
    let canWait: Bool
    let holdsUnknownFields: Bool

    var plan: AnyPlan { borrowedPlan.object }
  }

  /// The priority of a stored key. If a stored object has several keys for one property, the highest rank wins.
  enum Rank: Comparable {
    case former, current
    /// A key of the form `Class.name`, written when a superclass had a property of the same name.
    case qualified
  }

  /// A stored key that the type accepts, and the number of the `Slot` that its value goes in.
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
  /// The index in `fields` of the first field of each class in `levels`.
  private(set) var firstFields = Buffer<Int>()
  private(set) var fields = Buffer<Field>()
  /// The current names of an enum's cases.
  private(set) var caseNames = Buffer<String>()
  /// All keys that the type accepts, the highest rank first.
  private(set) var keys: [Key] = []
  /// The `Slot` numbers of each pair of properties that have the same name in a class and a superclass.
  private(set) var namesakes: [(own: Int, inherited: Int)] = []
  /// The former keys under which a field is also written, so that a build from before the renaming can still read it.
  private(set) var formerKeys: [(field: Int, key: String)] = []
  /// Whether values of this type are written with additional keys, for versions or for former names.
  private(set) var hasExtraKeys = false
  private(set) var unknownFieldsSlot: Int?
  /// A bit mask of the fields, among the first 64, whose type is one of `directTypes`. The macro's code reads and
  /// writes these without going through a `Plan`.
  private(set) var directFields: UInt64 = 0
  /// The reason why the type's declaration cannot be archived, if there is one.
  private(set) var problem: ArchiveError?
  let isEnum: Bool
  let hasMigrations: Bool
  let hasVersions: Bool
  let hasLevelsAssignedAfterInit: Bool

  var name: String { levels[levels.count - 1].names.current }
  /// The keys of `@ArchiveIgnored` properties. A stored value under one is dropped, and not kept as an unknown field.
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

  /// Fills in `fields` and `keys`, and returns the fields' plans. If keys clash, it sets `problem`. It is separate from
  /// `init` because a field's type can refer back to this type.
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
    // A former key that several properties share is not written, because it could hold only one of their values.
    let readOnlyNames = levels.flatMap(\.fields).flatMap(\.readOnlyNames)
    formerKeys = keys.filter { key in
      key.rank == .former && keys.count { $0.name == key.name } == 1 && !readOnlyNames.contains(key.name)
    }.map { ($0.slot, $0.name) }
    hasExtraKeys = hasVersions || !formerKeys.isEmpty
    return (0..<fields.count).map { fields[$0].plan }
  }

  /// Returns the `Slot` number of the field whose current key matches. Keys mostly come in the fields' order, so
  /// `guess` is tried first.
  @inline(__always)
  func field(guess: Int, where matches: (String) -> Bool) -> Int? {
    if guess < fields.count, !fields[guess].holdsUnknownFields, matches(fields[guess].key) { return fields[guess].slot }
    for index in 0..<fields.count where !fields[index].holdsUnknownFields && matches(fields[index].key) {
      return fields[index].slot
    }
    return nil
  }

  /// Sets a property of an existing object, in such a way that property observers do not change the decoded state.
  func set(field index: Int, to value: Any, on object: AnyObject) throws {
    let field = fields[index]
    if field.mayBeObserved, let storage = field.storage {
      let isWritten = storage.write(value, to: object)
      if isWritten { return }
    }
    // A wrapped property cannot be set without running its observers. So save the other properties, and restore them
    // afterwards.
    let others = field.mayBeObserved ? (0..<fields.count).compactMap { fields[$0].storage } : []
    let values = others.map { $0.read(from: object) }
    let isAssigned = field.assign?(object, value)
    guard isAssigned == true else { throw ArchiveError.inside(field.key, field.plan.unsupported) }
    for case (let storage, let value?) in zip(others, values) { _ = storage.write(value, to: object) }
  }

  /// Sets a strong property to nil or empty, if its type has such a value and no observer would run. Returns whether it
  /// did.
  @discardableResult
  func empty(field index: Int, of object: AnyObject) throws -> Bool {
    let field = fields[index]
    guard field.hold == .strong, field.plan.hasEmptyValue else { return false }
    let value = try field.plan.erasedEmptyValue()
    let isSet = field.mayBeObserved ? field.storage?.write(value, to: object) : field.assign?(object, value)
    return isSet == true
  }

  /// Whether the enum case `caseIndex` has a value in the `Slot` with this number. For a struct or class, pass nil as
  /// the case.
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
  /// A description of the first key, case or migration that is declared twice, or nil. The macro catches a duplicate
  /// only if both are spelt the same in the source.
  fileprivate var repetition: String? {
    var seen: Set<[String]> = []
    let parts =
      fields.map { ["the key \($0.names[0])", "\($0.caseIndex ?? -1)"] } + cases.map { ["the case \($0[0])"] }
      + migrations.map { ["a migration from version \($0.version)"] }
    return parts.first { !seen.insert($0).inserted }?[0]
  }
}
