/// The plist objects for the class and keys of each type in an archive. They are written once, and shared by all stored
/// values of that type.
struct RecordNames: ~Copyable {
  /// The names of all types, one type after the other. Each type has the reference to its class (zero until first
  /// used), then the class's description, then the keys of its fields.
  fileprivate var leaves = Buffer<Leaf>()
  /// The `AnyPlan.id` of the type whose names start at `leaves[0]`. Most archives have one type, so this saves a lookup
  /// in `laterStarts`.
  private var firstPlanID: Int32 = 0
  private var laterStarts = SmallCache()
  /// The index and stored name of the enum case that was begun last.
  var latestCase = (index: 0, name: Reference(uid: 0, leaf: 0))

  /// Returns where a type's names start in `leaves`, or nil if they have not been written.
  @inline(__always)
  func start(of planID: Int32) -> Int? {
    planID == firstPlanID ? 0 : laterStarts.value(for: SmallCache.key(planID))
  }

  @inline(__always)
  func key(ofField index: Int, from start: Int) -> Leaf { leaves[start &+ 2 &+ index] }

  @inline(__always)
  mutating func reset(to other: borrowing RecordNames) {
    leaves.replaceAll(with: other.leaves)
    firstPlanID = other.firstPlanID
    laterStarts.reset(to: other.laterStarts)
  }

  /// Begins a type's names in `leaves`, and returns where they start. The caller must append the keys next.
  fileprivate mutating func add(_ planID: Int32, description: Leaf) -> Int {
    let start = leaves.count
    if start == 0 { firstPlanID = planID } else { laterStarts.insert(start, for: SmallCache.key(planID)) }
    leaves.append(0)
    leaves.append(description)
    return start
  }
}

// Methods that write a record (the stored form of an `@Archivable` value), apart from its field values: its class,
// keys, versions and former keys.
extension ArchiveWriter {
  /// Returns where a type's names start in `records`. If the archive does not have them yet, this writes them first.
  @inline(__always)
  func namesStart(of plan: AnyPlan) throws -> Int { try records.start(of: plan.id) ?? writeNames(of: plan) }

  func classReference(of plan: AnyPlan) throws -> Leaf { try classReference(from: namesStart(of: plan)) }

  /// Ends the object for an `@Archivable` value whose fields are on the stack, and returns the reference to it. An enum
  /// case without payload is usually written as just its name instead.
  @inline(__always)
  func endRecord(
    _ record: _FieldWriter, of plan: AnyPlan, layout: RecordLayout, at place: Reference? = nil,
    caseHasUnknownValues: @autoclosure () -> Bool = false
  ) throws -> Reference {
    if layout.isEnum {
      // A fallback case has pushed nothing, and `latestCase` holds its stored form. A case without payload is stored as
      // its bare name, unless an object is needed to hold a version, or values that only a later build knows.
      let isBareName = stack.count == record.start + 2 && !layout.hasVersions && !caseHasUnknownValues()
      if stack.count == record.start || isBareName {
        stack.truncate(to: record.start)
        return records.latestCase.name
      }
    }
    if layout.hasExtraKeys {
      try putVersions(of: layout)
      try putFormerKeys(of: record, layout: layout)
    }
    return try closeObject(from: record.start, class: classReference(from: namesStart(of: plan)), at: place)
  }

  func writeNames(of plan: AnyPlan, ancestry: [String]) -> Int {
    let start = records.add(plan.id, description: classDescription(ancestry))
    guard let layout = plan.layout else { return start }
    for index in 0..<layout.fields.count {
      records.leaves.append(plist.string(StoredNames.escaped(layout.fields[index].key)))
    }
    return start
  }

  func alias(for type: Any.Type) throws -> String? {
    guard !options.aliases.isEmpty else { return nil }
    let names = options.aliases.filter { $0.value == type }.keys
    guard names.count <= 1 else {
      throw ArchiveError(.configuration, "\(type) has several aliases", remedy: "Give the archiver one name to write.")
    }
    return names.first
  }

  /// The reference to the class whose names begin at `start`. The class gets its entry in `$objects` on first use.
  @inline(__always)
  func classReference(from start: Int) throws -> Leaf {
    if records.leaves[start] == 0 { records.leaves[start] = try fill(nil, with: records.leaves[start + 1]).leaf }
    return records.leaves[start]
  }

  private func writeNames(of plan: AnyPlan) throws -> Int {
    var ancestry = plan.storedAncestry
    if let alias = try alias(for: plan.type) {
      ancestry[0] = alias
      audit?.note(plan, where: plan)
    }
    return writeNames(of: plan, ancestry: ancestry)
  }

  private func putFormerKeys(of record: _FieldWriter, layout: RecordLayout) throws {
    let pairs = stride(from: record.start, to: stack.count, by: 2)
    for (field, former) in layout.formerKeys {
      let key = records.key(ofField: field, from: record.names)
      guard let pair = pairs.first(where: { stack[$0] == key }) else { continue }
      put(StoredNames.escaped(former), stack[pair + 1])
      put(StoredNames.formerKeyPrefix + former, try string(layout.fields[field].key).leaf)
    }
  }

  private func putVersions(of layout: RecordLayout) throws {
    for level in layout.levels where level.version > 1 {
      let name = try alias(for: level.type) ?? level.names.current
      put(StoredNames.versionPrefix + name, try integer(level.version))
    }
  }
}
